"""Gather candidate precedents, measure how much each resembles the report, and order them."""

import asyncio
import math
from collections.abc import Sequence
from datetime import datetime

from oncall_memory.diagnosis.retrieval.document import query_text
from oncall_memory.diagnosis.retrieval.history import IncidentIndex
from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Observation
from oncall_memory.matching import Candidate, Profile
from oncall_memory.memory import Hit, Query

_FROM_MEMORY = 160
_FROM_EACH_INDEX = 20
_DEADLINE = 30.0  # seconds; a memory's own timeout is normally shorter

_AGE = 0.2  # the most that being old can cost, so an exact match always wins
_SERVICE = 0.1
_FEEDBACK = 0.3
_UNDATED_DAYS = 365
_OLDEST_DAYS = 3650


def memory_query(seen: Observation, profile: Profile) -> Query:
    return Query(text=query_text(seen, profile), limit=_FROM_MEMORY, as_of=seen.occurred_at)


async def ask_memory(seen: Observation, profile: Profile, history: IncidentIndex) -> Sequence[Hit]:
    """Raises `UnavailableError` when there is no memory or it does not answer."""
    if history.memory is None:
        raise UnavailableError("Hindsight is not available.")
    try:
        return await asyncio.wait_for(history.memory.recall(memory_query(seen, profile)), _DEADLINE)
    except TimeoutError as error:
        raise UnavailableError("Hindsight did not answer in time.") from error


def measure(
    seen: Observation, profile: Profile, history: IncidentIndex, hits: Sequence[Hit]
) -> list[Candidate]:
    """Join what memory recalled with what the ledger's words find."""
    marks = history.marks_for(profile)
    found = {hit.id for hit in hits} | _by_words(seen, profile, history) | set(marks)
    pasts = [past for id in sorted(found) if (past := history.remembered(id))]
    ids = [past.incident.id for past in pasts]
    cosines = {hit.id: hit.similarity for hit in hits if hit.similarity is not None}
    # An indexed incident that memory did not return is no closer than the last that it did.
    floor = min(cosines.values(), default=None)
    rows = zip(
        pasts,
        history.reports.cosines(profile.terms, ids),
        history.write_ups.cosines(profile.terms, ids),
        history.titles.cosines(profile.title_grams, ids),
        strict=True,
    )
    return [
        Candidate(
            incident=past.incident,
            signature=past.signature,
            vague=past.vague,
            same_service=(same := history.services.same(seen.service, past.incident.service)),
            peers=history.count_of(past.service_key) if same else len(history),
            words=max(report, write_up),
            title=title if profile.title_grams and past.incident.id in history.titles else None,
            meaning=(
                None
                if past.incident.id in history.unindexed
                else cosines.get(past.incident.id, floor)
            ),
            feedback=marks.get(past.incident.id),
        )
        for past, report, write_up, title in rows
    ]


def rank_score(candidate: Candidate, as_of: datetime | None) -> float:
    """Higher comes first. With no `as_of`, age does not count."""
    score = candidate.similarity
    if as_of is not None:
        score -= _AGE * _staleness(candidate.incident.occurred_at, as_of)
    if candidate.same_service:
        score += _SERVICE
    if candidate.feedback is not None:
        score += _FEEDBACK if candidate.feedback else -_FEEDBACK
    return round(score, 4)


def _staleness(occurred_at: datetime | None, as_of: datetime) -> float:
    """From 0 today to 1 after ten years. Whole dates keep the order steady through a day."""
    days = abs((as_of.date() - occurred_at.date()).days) if occurred_at else _UNDATED_DAYS
    return math.log1p(min(days, _OLDEST_DAYS)) / math.log1p(_OLDEST_DAYS)


def _by_words(seen: Observation, profile: Profile, history: IncidentIndex) -> set[str]:
    service = history.services.key(seen.service)
    searches = [
        history.reports.search(profile.terms, _FROM_EACH_INDEX),
        history.write_ups.search(profile.terms, _FROM_EACH_INDEX),
        history.titles.search(profile.title_grams, _FROM_EACH_INDEX),
    ]
    if service:  # the same failure on many other services must not crowd out this one's
        searches.append(history.reports.search(profile.terms, _FROM_EACH_INDEX, group=service))
    return {id for found in searches for id, _ in found}
