"""The probability that a candidate is the report's failure, and what follows from it."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from oncall_memory.matching.failures.features import Candidate, Column, Report, feature_table
from oncall_memory.matching.fitted import Answer, Judgement

LIKELY = 0.45  # from here it is cited
CERTAIN = 0.85  # and an answer without a model may be `high`
_HIGHEST = 0.98  # a few hundred labelled reports cannot vouch for more
_POSSIBLE = 0.14  # a lead, where it is the only candidate; among more, each has a smaller share
_WORTH_A_DETOUR = 0.2  # a lead from another service, or beside a certain match that is not
_FAR_IN_MEANING = 0.3  # a cosine; the closest of many unrelated records stands out, and is no lead

# Each multiplies the probability by a factor of its own. Were it one more term of the sum, enough
# likeness elsewhere would outweigh it, and a look-alike would be certain.
CONFLICTS = ("other_signature", "other_status", "other_error", "other_frames", "other_word")

Weights = Mapping[str, float]


@cache
def fitted_weights() -> dict[str, Weights]:
    """Two logistic regressions: `meaning`, and `words` for when there are no embeddings."""
    weights: dict[str, Weights] = json.loads((files(__package__) / "weights.json").read_bytes())
    return weights


async def same_failure(report: Report, candidates: Sequence[Candidate]) -> list[Judgement]:
    """Whether each candidate is the report's failure. Pass them all: they are compared.

    A person's feedback decides the answer, and leaves the probability as it is.
    """
    if not candidates:
        return []
    table = feature_table(report, candidates)
    model = fitted_weights()["meaning" if "whole" in table else "words"]
    chances = np.minimum(probabilities(table, model), _HIGHEST)
    return [
        Judgement(_answer(report, candidate, chance, bar), chance)
        for candidate, chance, bar in zip(
            candidates, chances.tolist(), lead_bars(table, chances).tolist(), strict=True
        )
    ]


def probabilities(table: Mapping[str, Column], weights: Weights) -> Column:
    terms = {name: weight * table[name] for name, weight in weights.items() if name != "intercept"}
    conflict = np.sum([terms.pop(name) for name in CONFLICTS], axis=0)
    likeness = weights["intercept"] + np.sum(list(terms.values()), axis=0)
    chances: Column = np.exp(conflict) / (1 + np.exp(-likeness))
    return chances


def lead_bars(table: Mapping[str, Column], chances: Column) -> Column:
    """The probability from which each candidate is a lead."""
    elsewhere = table["other_service"] > 0
    detour = elsewhere | (chances[~elsewhere] >= CERTAIN).any()
    if "best_passage" in table:
        detour |= table["best_passage"] < _FAR_IN_MEANING
    return np.where(detour, _WORTH_A_DETOUR, _POSSIBLE / np.sqrt(len(chances)))


def _answer(report: Report, candidate: Candidate, probability: float, lead_bar: float) -> Answer:
    if candidate.feedback is not None:
        return "yes" if candidate.feedback else "no"
    if report.profile.vague or probability < lead_bar:
        return "no"
    return "yes" if probability >= LIKELY else "maybe"
