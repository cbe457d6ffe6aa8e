"""Fit and score one configuration. Run as a program, it is the trainer's process."""

import os
import pickle
import signal
import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from oncall_memory.evaluation.lab.config import Config
from oncall_memory.evaluation.lab.dataset import SPLIT_SEED, Dataset, is_numeric
from oncall_memory.evaluation.lab.scores import Scores

# Trees take a wider category as one column of codes: thousands of columns would slow them tenfold.
_MOST_LEVELS_FOR_TREES = 50


class Fitter:
    """Encodes each column once, learning only from the training rows."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._encoded: dict[tuple[str, bool], Any] = {}

    def fit(self, config: Config) -> Scores:
        dataset, split = self._dataset, self._dataset.split
        kept = [name for name in dataset.columns if name not in config.drop_columns]
        if not kept:
            raise ValueError("every column was dropped")
        features = sparse.hstack([self._block(name, config) for name in kept], format="csr")
        if config.model != "logreg":
            features = features.toarray()
        model = _estimator(config).fit(features[split.train], dataset.labels[split.train])
        predicted = model.predict(features)

        def f1(rows: NDArray[np.intp]) -> float:
            return float(f1_score(dataset.labels[rows], predicted[rows], zero_division=0))

        return Scores.of(
            train_f1=f1(split.train),
            test_f1=f1(split.test),
            holdout_f1=None if split.holdout is None else f1(split.holdout),
        )

    def _block(self, name: str, config: Config) -> Any:
        column = self._dataset.columns[name]
        variant = config.scale if is_numeric(column) else config.model == "logreg"
        if (name, variant) not in self._encoded:
            values = column.reshape(-1, 1)
            for step in self._steps(name, config):
                values = step.fit(values[self._dataset.split.train]).transform(values)
            self._encoded[name, variant] = sparse.csr_matrix(values)
        return self._encoded[name, variant]

    def _steps(self, name: str, config: Config) -> list[Any]:
        column = self._dataset.columns[name]
        if is_numeric(column):
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            return [imputer, StandardScaler()] if config.scale else [imputer]
        levels = len(np.unique(column[self._dataset.split.train]))
        if config.model == "logreg" or levels <= _MOST_LEVELS_FOR_TREES:
            return [OneHotEncoder(handle_unknown="ignore")]
        return [OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)]


def _estimator(config: Config) -> Any:
    params = config.params
    if config.model == "logreg":
        return LogisticRegression(C=params["C"], max_iter=1000)
    if config.model == "random_forest":
        return RandomForestClassifier(**params, random_state=SPLIT_SEED)
    return HistGradientBoostingClassifier(
        max_iter=params["n_estimators"],
        max_depth=params["max_depth"],
        learning_rate=params["learning_rate"],
        early_stopping=False,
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
