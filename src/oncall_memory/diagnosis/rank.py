"""Put candidates in order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from oncall_memory.diagnosis.recall import Candidate

# Embeddings of unrelated technical texts already have about the lower cosine.
_UNRELATED, _IDENTICAL = 0.25, 0.95
_UNDATED_DAYS = 365
_OLDEST_DAYS = 3650


@dataclass(frozen=True, kw_only=True)
class Weights:
    words: float = 1.0
    meaning: float = 0.6
    title: float = 0.4
    age: float = 0.2  # the most that being old can cost, so an exact match always wins
    service: float = 0.1
    mark: float = 0.3


WEIGHTS = Weights()


def similarity(candidate: Candidate, weights: Weights = WEIGHTS) -> float:
    """How alike two failures are, from 0 to 1: a weighted mean of the measures at hand."""
    measures = [(weights.words, candidate.words)]
    if candidate.title is not None:
        measures.append((weights.title, candidate.title))
    if candidate.meaning is not None:
        scaled = (candidate.meaning - _UNRELATED) / (_IDENTICAL - _UNRELATED)
        measures.append((weights.meaning, min(1.0, max(0.0, scaled))))
    return sum(w * value for w, value in measures) / sum(w for w, _ in measures)


def rank(
    candidates: Sequence[Candidate],
    *,
    service_key: str | None,
    as_of: datetime | None,
    weights: Weights = WEIGHTS,
) -> list[tuple[Candidate, float]]:
    """Candidates and scores, best first. With no `as_of`, age does not count."""
    scored = []
    for candidate in candidates:
        score = similarity(candidate, weights)
        if as_of is not None:
            score -= weights.age * _staleness(candidate.past.incident.occurred_at, as_of)
        if service_key is not None and candidate.past.service_key == service_key:
            score += weights.service
        if candidate.mark is not None:
            score += weights.mark if candidate.mark else -weights.mark
        scored.append((candidate, round(score, 4)))
    return sorted(scored, key=lambda pair: (-pair[1], pair[0].past.incident.id))


def _staleness(occurred_at: datetime | None, as_of: datetime) -> float:
    """From 0 today to 1 after ten years. Whole dates keep the order steady through a day."""
    days = abs((as_of.date() - occurred_at.date()).days) if occurred_at else _UNDATED_DAYS
    return math.log1p(min(days, _OLDEST_DAYS)) / math.log1p(_OLDEST_DAYS)
