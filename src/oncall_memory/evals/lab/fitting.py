"""Trains and scores one configuration. Run as a program, it is the `Trainer`'s process."""

import os
import pickle
import signal
import sys
import warnings
from statistics import fmean, stdev
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from oncall_memory.evals.lab.dataset import SEED, Column, Dataset, RowNumbers, RowSplit, is_numeric
from oncall_memory.evals.lab.experiment import Config, Scores

# Trees take a wider category as one column of codes: thousands of columns would slow them tenfold.
_MOST_LEVELS_FOR_TREES = 50


def fit(dataset: Dataset, config: Config) -> Scores:
    """Train and score a classifier. With cross-validation, an extra fit scores the hold-out."""
    figures = {}
    if not dataset.folds or dataset.split.holdout is not None:
        figures = _fit_split(dataset, dataset.split, config)
    if folds := [_fit_split(dataset, fold, config) for fold in dataset.folds]:
        figures |= {name: fmean(fold[name] for fold in folds) for name in folds[0]}
        figures["spread"] = stdev(fold["test"] for fold in folds)
    return Scores.of(dataset.metric, **figures)


def _fit_split(dataset: Dataset, split: RowSplit, config: Config) -> dict[str, float]:
    """Train on a split's training rows, and return the score on each of its parts."""
    kept = [column for name, column in dataset.columns.items() if name not in config.drop_columns]
    if not kept:
        raise ValueError("every column was dropped")
    features = sparse.hstack([_encode(one, split.train, config) for one in kept], format="csr")
    if config.model != "logreg":
        features = features.toarray()
    model = _estimator(config).fit(features[split.train], dataset.labels[split.train])
    return {
        part: float(get_scorer(dataset.metric)(model, features[rows], dataset.labels[rows]))
        for part, rows in split._asdict().items()
        if rows is not None and len(rows)
    }


def _encode(column: Column, train: RowNumbers, config: Config) -> Any:
    """Turn a column into a sparse block of features, learning only from the training rows."""
    if is_numeric(column):
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        encoder = make_pipeline(imputer, StandardScaler()) if config.scale else imputer
    elif config.model == "logreg" or len(np.unique(column[train])) <= _MOST_LEVELS_FOR_TREES:
        encoder = OneHotEncoder(handle_unknown="ignore")
    else:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    values = column.reshape(-1, 1)
    return sparse.csr_matrix(encoder.fit(values[train]).transform(values))


def _estimator(config: Config) -> Any:
    params = config.params | {"class_weight": config.class_weight}
    if config.model == "logreg":
        return LogisticRegression(**params, max_iter=1000)
    if config.model == "random_forest":
        return RandomForestClassifier(**params, random_state=SEED)
    params["max_iter"] = params.pop("n_estimators")
    return HistGradientBoostingClassifier(**params, early_stopping=False, random_state=SEED)


def _serve() -> None:
    """Read pickled (data set, configuration) pairs from stdin, and write their scores to stdout.

    It first writes None, to tell the parent process that it is ready.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not garble a reply
    pickle.dump(None, replies)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        dataset, config = pickle.load(sys.stdin.buffer)
        try:
            scores = fit(dataset, config)
        except Exception as error:
            scores = Scores.crashed(str(error) or type(error).__name__)
        pickle.dump(scores, replies)


if __name__ == "__main__":
    _serve()
