"""A logistic regression whose weights may each take one sign only.

With a few hundred reports, a free fit gives some of the correlated features the wrong sign, and
then a closer record can score lower. scikit-learn has no such bounds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from oncall_memory.matching.failures.probability import CONFLICTS
from training.same_failure.examples import INVENTED, Example

_OF_WORDS = ("words", "coverage", "title_grams")
_OF_MEANING = ("best_passage", "best_three", "opening", "whole")
_FOR = ("same_service", "same_signature", "same_error", "recency")
_AGAINST = (
    "other_service",
    "rivals",
    "peers",
    "same_service_whole_z",
    "same_service_words_z",
    *CONFLICTS,
)
# Not fitted: the weight that age had in release 0.1, on this scale. Of 0, 0.8, 1.2 and 1.6, it also
# ranks best in cross-validation on the earlier half of Hadoop, the only dated reports here.
_BOUNDS = {"recency": (1.2, None)}
# Only two invented pairs bear on this, too few to let frames overrule an error's message.
_BOUNDS["other_frames"] = (-0.6, 0)
_PENALTY = 0.1
_Z_PENALTY = 64 * _PENALTY  # z-scores spread about eight times as far as the other features


def features(kind: str) -> list[str]:
    graded = (*_OF_WORDS, *_OF_MEANING) if kind == "meaning" else _OF_WORDS
    against = [name for name in _AGAINST if kind == "meaning" or name != "same_service_whole_z"]
    return [*graded, *(f"{name}_z" for name in graded), *_FOR, *against]


def fit_both(examples: Sequence[Example]) -> dict[str, dict[str, float]]:
    """With embeddings, and by words alone."""
    return {kind: fit(examples, features(kind)) for kind in ("meaning", "words")}


def fit(examples: Sequence[Example], names: Sequence[str]) -> dict[str, float]:
    labels = np.concatenate([example.labels for example in examples])
    counts = np.concatenate([np.full(len(e.labels), _importance(e)) for e in examples])
    columns = [np.concatenate([example.table[name] for example in examples]) for name in names]
    table = np.column_stack([*columns, np.ones(len(labels))])
    penalties = np.array([*(_Z_PENALTY if n.endswith("_z") else _PENALTY for n in names), 0])

    is_conflict = np.array([*(name in CONFLICTS for name in names), False])
    alike, conflicts = table * ~is_conflict, table * is_conflict

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        likeness = expit(alike @ weights)
        chances = np.clip(likeness * np.exp(conflicts @ weights), 1e-12, 1 - 1e-12)
        value = -counts @ np.log(np.where(labels, chances, 1 - chances))
        slopes = counts * np.where(labels, -1, chances / (1 - chances))  # by the log of a chance
        gradient = alike.T @ (slopes * (1 - likeness)) + conflicts.T @ slopes
        return value + penalties @ weights**2 / 2, gradient + penalties * weights

    bounds = [_BOUNDS.get(name, (None, 0) if name in _AGAINST else (0, None)) for name in names]
    bounds.append((None, None))
    found = minimize(loss, np.zeros(table.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds)
    return dict(zip([*names, "intercept"], found.x.round(3).tolist(), strict=True))


def _importance(example: Example) -> float:
    """Samples repeat a report several times, and invented histories are easier than real ones."""
    return (1 if example.whole else 0.5) * (0.4 if example.organisation in INVENTED else 1)
