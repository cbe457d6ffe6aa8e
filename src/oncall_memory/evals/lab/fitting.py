"""Fit and score one configuration. Run as a program, it is the trainer's process."""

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
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from oncall_memory.evals.lab.config import Config
from oncall_memory.evals.lab.dataset import SPLIT_SEED, Dataset, Split, is_numeric
from oncall_memory.evals.lab.scores import Scores

# Trees take a wider category as one column of codes: thousands of columns would slow them tenfold.
_MOST_LEVELS_FOR_TREES = 50


class Fitter:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._whole = _SplitFitter(dataset, dataset.split)
        self._folds = [_SplitFitter(dataset, fold) for fold in dataset.folds]

    def fit(self, config: Config) -> Scores:
        """With folds, the hold-out is scored by one more model, trained on all the other rows."""
        dataset, figures = self._dataset, {}
        if not dataset.folds or dataset.split.holdout is not None:
            figures = self._whole.fit(config)
        if folds := [fold.fit(config) for fold in self._folds]:
            figures |= {name: fmean(fold[name] for fold in folds) for name in folds[0]}
            figures["spread"] = stdev(fold["test"] for fold in folds)
        return Scores.of(dataset.metric, **figures)


class _SplitFitter:
    """Encodes each column once, learning only from the training rows."""

    def __init__(self, dataset: Dataset, split: Split) -> None:
        self._dataset = dataset
        self._split = split
        self._encoded: dict[tuple[str, bool], Any] = {}

    def fit(self, config: Config) -> dict[str, float]:
        dataset, split = self._dataset, self._split
        kept = [name for name in dataset.columns if name not in config.drop_columns]
        if not kept:
            raise ValueError("every column was dropped")
        features = sparse.hstack([self._block(name, config) for name in kept], format="csr")
        if config.model != "logreg":
            features = features.toarray()
        model = _estimator(config).fit(features[split.train], dataset.labels[split.train])
        figures = {}
        for part, rows in vars(split).items():
            if rows is not None and len(rows):
                given = model, features[rows], dataset.labels[rows]
                figures[part] = float(get_scorer(dataset.metric)(*given))
        return figures

    def _block(self, name: str, config: Config) -> Any:
        column = self._dataset.columns[name]
        variant = config.scale if is_numeric(column) else config.model == "logreg"
        if (name, variant) not in self._encoded:
            values = column.reshape(-1, 1)
            for step in self._steps(name, config):
                values = step.fit(values[self._split.train]).transform(values)
            self._encoded[name, variant] = sparse.csr_matrix(values)
        return self._encoded[name, variant]

    def _steps(self, name: str, config: Config) -> list[Any]:
        column = self._dataset.columns[name]
        if is_numeric(column):
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            return [imputer, StandardScaler()] if config.scale else [imputer]
        levels = len(np.unique(column[self._split.train]))
        if config.model == "logreg" or levels <= _MOST_LEVELS_FOR_TREES:
            return [OneHotEncoder(handle_unknown="ignore")]
        return [OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)]


def _estimator(config: Config) -> Any:
    params, weight = config.params, config.class_weight
    if config.model == "logreg":
        return LogisticRegression(C=params["C"], max_iter=1000, class_weight=weight)
    if config.model == "random_forest":
        return RandomForestClassifier(**params, class_weight=weight, random_state=SPLIT_SEED)
    return HistGradientBoostingClassifier(
        max_iter=params["n_estimators"],
        max_depth=params["max_depth"],
        learning_rate=params["learning_rate"],
        early_stopping=False,
        class_weight=weight,
        random_state=SPLIT_SEED,
    )


def _serve() -> None:
    """Answer each data set with None and each configuration with its scores, until input ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not garble a reply
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request = pickle.load(sys.stdin.buffer)
        reply = None
        if isinstance(request, Dataset):
            fitter = Fitter(request)
        else:
            try:
                reply = fitter.fit(request)
            except Exception as error:
                reply = Scores.crashed(str(error) or type(error).__name__)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
