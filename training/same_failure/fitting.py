"""Fits the three models of `matching.failures.probability`. Each weight may take one sign only.

With a few hundred reports, a free fit gives some of the correlated features the wrong sign, and
then a closer record can score lower. scikit-learn has no such bounds.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from oncall_memory.matching.failures.features import Table
from oncall_memory.matching.failures.probability import (
    CONFLICTS,
    LIKELY,
    LIKENESS,
    Model,
    Weights,
    familiarity_features,
    with_likeness,
)
from training.same_failure.examples import INVENTED, Example

Bounds = Mapping[str, tuple[float | None, float | None]]
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]

_FOR, _AGAINST, _FREE = (0, None), (None, 0), (None, None)
_OF_MEANING = ("best_passage", "opening", "whole")
_EVIDENCE: Bounds = {
    **dict.fromkeys(("same_service", "same_signature", "same_error", "same_key"), _FOR),
    **dict.fromkeys(("other_service", *CONFLICTS), _AGAINST),
    # Only two invented pairs bear on this, too few to let frames overrule an error's message.
    "other_frames": (-0.6, 0),
}
_SET_BY_HAND: Bounds = {
    # Most reports here have no real date, so a fit would understate what age says of a repeat.
    "recency": (0.55, 0.55),
    # The examples are measured without Hindsight. The `pages` benchmark tries this weight with it.
    "recalled": (0.5, 0.5),
    # Most of these reports avoid their write-up's words on purpose. First reports do not.
    "bm25": (0.4, None),
    # Few of these reports quote a message, and whoever quotes one expects what grep would find.
    "same_key": (2, None),
}
_SAMENESS: Bounds = {
    **_EVIDENCE,
    # "High CPU" and "High disk" are as alike as two titles can be, and must still not be cited.
    "other_word": (None, math.log(LIKELY)),
    **dict.fromkeys(("likeness", "standing_out", "words", "coverage"), _FOR),
    **dict.fromkeys(("standing_out_in_service", "rivals"), _AGAINST),
    "report_length": (-0.65, 0),  # any lower, and adding a few sentences loses a good match
    **dict.fromkeys(("size_up_to_40", "size_past_40"), _AGAINST),
    "intercept": _FREE,
}
_RELATED = 0.5  # what a related incident is worth beside the same failure
_PENALTY = 0.1
_WIDE = ("bm25", "likeness", "standing_out", "rivals", "recency", "size")
_WIDE_PENALTY = 64 * _PENALTY  # those features spread about eight times as far as the others
_FOREIGN_LET_IN = 0.05  # of the reports from other fields that it is fitted on


def fit_both(examples: Sequence[Example]) -> dict[str, Model]:
    """Fit the models with embeddings, and by words alone."""
    by_words = [name for name in LIKENESS if name not in _OF_MEANING]
    return {"meaning": _fit(examples, LIKENESS), "words": _fit(examples, by_words)}


def _fit(examples: Sequence[Example], likeness: Sequence[str]) -> Model:
    ours = [example for example in examples if not example.asked.foreign]
    nearness = _fit_nearness([e for e in ours if e.whole and e.useful.any()], likeness)
    return {
        "nearness": nearness,
        "sameness": _fit_sameness(ours, nearness),
        "familiarity": _fit_familiarity(examples, likeness),
    }


def _fit_nearness(examples: Sequence[Example], likeness: Sequence[str]) -> Weights:
    """A softmax over each report's candidates, so that only their order is learned."""
    bounds = {**dict.fromkeys(likeness, _FOR), **_EVIDENCE, **_SET_BY_HAND}
    # The fit is of a history with no dates, or the other weights would make up for those given.
    tables = [_matrix([e.table | {"recency": 0 * e.table["recency"]}], bounds) for e in examples]
    worths = [np.where(e.same, 1, _RELATED * e.useful) for e in examples]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = 0.0, np.zeros(len(weights))
        for example, table, worth in zip(examples, tables, worths, strict=True):
            logs, wanted = log_softmax(table @ weights), worth / worth.sum()
            value -= _importance(example) * wanted @ logs
            gradient += _importance(example) * table.T @ (np.exp(logs) - wanted)
        return value, gradient

    return _minimise(loss, bounds)


def _fit_sameness(examples: Sequence[Example], nearness: Weights) -> Weights:
    """A logistic regression, whose result each conflict then multiplies."""
    table = _matrix([with_likeness(e.table, nearness) for e in examples], _SAMENESS)
    labels = np.concatenate([example.same for example in examples])
    counts = np.concatenate([np.full(len(e.same), _importance(e)) for e in examples])
    is_conflict = np.isin(list(_SAMENESS), CONFLICTS)
    alike, conflicts = table * ~is_conflict, table * is_conflict

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        agreement = expit(alike @ weights)
        chances = np.clip(agreement * np.exp(conflicts @ weights), 1e-12, 1 - 1e-12)
        value = -counts @ np.log(np.where(labels, chances, 1 - chances))
        slopes = counts * np.where(labels, -1, chances / (1 - chances))  # by the log of a chance
        return value, alike.T @ (slopes * (1 - agreement)) + conflicts.T @ slopes

    return _minimise(loss, _SAMENESS)


def _fit_familiarity(examples: Sequence[Example], likeness: Sequence[str]) -> Weights:
    """Parts reports with a useful precedent from those of other fields, with 0 as the border."""
    examples = [e for e in examples if e.asked.foreign or e.useful.any()]
    names = [name for name in likeness if name != "bm25"] + ["same_service", "known_words"]
    names += ["on_topic"] if "whole" in likeness else []
    bounds = {**dict.fromkeys(names, _FOR), "size": _AGAINST, "intercept": _FREE}
    table = _matrix([familiarity_features(example.table) for example in examples], bounds)
    ours = np.array([not example.asked.foreign for example in examples])
    counts = np.array([_importance(example) for example in examples])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = table @ weights
        value = counts @ np.logaddexp(0, np.where(ours, -scores, scores))
        return value, table.T @ (counts * (expit(scores) - ours))

    weights = _minimise(loss, bounds)
    border = np.quantile(table[~ours] @ list(weights.values()), 1 - _FOREIGN_LET_IN)
    return {**weights, "intercept": round(weights["intercept"] - float(border), 3)}


def _matrix(tables: Sequence[Table], names: Bounds) -> np.ndarray:
    padded = [table | {"intercept": np.ones(len(table["words"]))} for table in tables]
    return np.column_stack([np.concatenate([table[name] for table in padded]) for name in names])


def _minimise(loss: Loss, bounds: Bounds) -> dict[str, float]:
    penalties = np.array([_WIDE_PENALTY if name in _WIDE else _PENALTY for name in bounds])
    penalties *= [name != "intercept" for name in bounds]

    def penalised(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(weights)
        return value + penalties @ weights**2 / 2, gradient + penalties * weights

    start = np.zeros(len(bounds))
    found = minimize(penalised, start, jac=True, method="L-BFGS-B", bounds=list(bounds.values()))
    return dict(zip(bounds, found.x.round(3).tolist(), strict=True))


def _importance(example: Example) -> float:
    """Samples repeat a report several times, and invented histories are easier than real ones."""
    return (1 if example.whole else 0.5) * (0.4 if example.organisation in INVENTED else 1)
