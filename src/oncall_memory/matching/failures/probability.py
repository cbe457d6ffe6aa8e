"""Answers three questions about the past incidents found for a report, with small classifiers.

Which is nearest? Is each the same failure? And is the report about these systems at all?
`python -m training.same_failure` fits the models and writes `weights.json`.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oncall_memory.matching.failures.features import Column, Table
from oncall_memory.matching.fitted import Answer

LIKELY = 0.4  # from here it is cited
CERTAIN = 0.85  # and an answer without a model may be `high`
HIGHEST = 0.98  # a few hundred labelled reports cannot vouch for more
_POSSIBLE = 0.2  # a lead, wherever it ranks and whatever its service
_LEADS = 3  # the nearest few are leads too, if the report is about these systems
_FAINT_LIKENESS = 0.5  # unless they are less alike than this; an unrelated record has 0
_FAINT_COSINE = 0.4  # and also further apart in plain meaning, which keeps their shared topic

# How alike two texts are. The other features are evidence of another kind.
LIKENESS = ("bm25", "words", "coverage", "best_passage", "opening", "whole")
# Each multiplies the probability by a factor of its own. Were it one more term of the sum, enough
# likeness elsewhere would outweigh it, and a look-alike would be certain.
CONFLICTS = ("other_signature", "other_status", "other_error", "other_frames", "other_word")
# What a record with nothing to do with the report measures. These stand in for missing rivals.
_UNRELATED = {"words": 0.03, "coverage": 0.1, "best_passage": 0.15, "opening": 0.05, "whole": 0.07}
_STAND_INS, _STAND_IN_SPREAD = 4, 2.0
_RIVALS = 24
_SPREAD_FLOOR = 0.3  # so that a tiny lead among near-equals does not look large
_SMALL_HISTORY = 40
_MOST_GROWTH = 30  # the weights have seen no history of more than 1,250 records
_LINK_WEIGHT = 3.0

Weights = Mapping[str, float]
Model = Mapping[str, Weights]  # of `nearness`, `same_failure_probability` and `familiarity`


class Verdict(NamedTuple):
    """How well a past incident matches a report: rank score, probability and yes, maybe or no."""

    nearness: float  # orders the candidates of one report
    probability: float  # that it is the same failure
    answer: Answer


@cache
def fitted_weights() -> dict[str, Model]:
    """Load the weights of the classifier that matches reports to past incidents."""
    weights: dict[str, Model] = json.loads((files(__package__) / "weights.json").read_bytes())
    return weights


def judge(table: Table, model: Model | None = None) -> list[Verdict]:
    """Judge whether each past incident in the feature table is the same failure as the report."""
    model = model or fitted_weights()["meaning" if "whole" in table else "words"]
    near = nearness(table, model["nearness"])
    table = with_likeness(table, model["nearness"])
    chances = np.minimum(same_failure_probability(table, model["sameness"]), HIGHEST)
    familiar = _weighted(familiarity_features(table), model["familiarity"]) >= 0
    ranks = np.argsort(np.argsort(-near, kind="stable"))
    worth_a_look = (ranks < _LEADS) & ~_faint(table) & (table["other_service"] == 0)
    leads = (table["same_key"] == 1) | (familiar & (worth_a_look | (chances >= _POSSIBLE)))
    return [
        Verdict(score, chance, "yes" if chance >= LIKELY else "maybe" if lead else "no")
        for score, chance, lead in zip(near.tolist(), chances.tolist(), leads, strict=True)
    ]


def nearness(table: Table, weights: Weights) -> Column:
    """Score each past incident's similarity to a report, boosting those linked to good matches."""
    scores = _weighted(table, weights)
    odds = np.exp(scores - scores.max())
    lifted: Column = scores + _LINK_WEIGHT * table["links"] @ odds / odds.sum()
    return lifted


def with_likeness(table: Table, nearness_weights: Weights) -> Table:
    """Add features for each past incident's text similarity, and how far it exceeds the rest."""
    weights = {name: weight for name, weight in nearness_weights.items() if name in LIKENESS}
    unrelated = sum(weight * _UNRELATED.get(name, 0) for name, weight in weights.items())
    likeness = _weighted(table, weights) - unrelated
    rows = np.argsort(-likeness, kind="stable")[:_RIVALS]
    rivals, shares = likeness[rows], table["share"][rows]
    count = shares.sum() + _STAND_INS
    mean = shares @ rivals / count
    square = (shares @ rivals**2 + _STAND_INS * _STAND_IN_SPREAD**2) / count
    standing_out = (likeness - mean) / (np.sqrt(square - mean**2) + _SPREAD_FLOOR)
    size = table["history"] - (1 - table["share"]).sum()
    return table | {
        "likeness": likeness,
        "standing_out": standing_out,
        # The records of one service share its vocabulary, so there standing out says less.
        "standing_out_in_service": standing_out * table["same_service"],
        "rivals": np.full(len(likeness), mean),
        # The best of many stands out by chance, and among few even a repeat cannot stand out far.
        "size_up_to_40": np.log(np.minimum(size, _SMALL_HISTORY)),
        "size_past_40": np.log(np.clip(size / _SMALL_HISTORY, 1, _MOST_GROWTH)),
    }


def same_failure_probability(table: Table, weights: Weights) -> Column:
    """Return each past incident's probability of being the same failure as the new report."""
    conflicts = {name: weights[name] for name in CONFLICTS}
    agreement = _weighted(table, {n: w for n, w in weights.items() if n not in CONFLICTS})
    chances: Column = np.exp(_weighted(table, conflicts)) / (1 + np.exp(-agreement))
    return chances


def familiarity_features(table: Table) -> Table:
    """Compute features that tell whether any past incident is about the report's systems."""
    best = {
        name: table[name].max(keepdims=True)
        for name in (*LIKENESS, "same_service", "known_words", "on_topic")
        if name in table
    }
    return best | {"size": np.log(table["history"][:1])}


def _faint(table: Table) -> NDArray[np.bool_]:
    """Return a mask of the past incidents that are too unlike the report to be suggested."""
    return (table["likeness"] < _FAINT_LIKENESS) & (table.get("plain_cosine", 0) < _FAINT_COSINE)


def _weighted(table: Table, weights: Weights) -> Column:
    columns = [weight * table[name] for name, weight in weights.items() if name != "intercept"]
    total: Column = np.sum(columns, axis=0) + weights.get("intercept", 0)
    return total
