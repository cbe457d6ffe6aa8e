"""Gather candidate precedents, and measure how much each resembles the report."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from oncall_memory.diagnosis.document import query_text
from oncall_memory.diagnosis.history import IncidentIndex, Remembered
from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Observation
from oncall_memory.matching import Profile
from oncall_memory.memory import Hit, Query

_FROM_MEMORY = 160
_FROM_EACH_INDEX = 20
_DEADLINE = 30.0  # seconds; a memory's own timeout is normally shorter


@dataclass(frozen=True, kw_only=True)
class Candidate:
    past: Remembered
    words: float  # TF-IDF cosine with its report or its write-up, whichever is closer
    title: float | None  # None when either title has no telling word
    meaning: float | None  # cosine of embeddings; None when memory cannot say
    mark: bool | None  # what a person said of it for a report like this one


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
            past=past,
            words=max(report, write_up),
            title=title if profile.title_grams and past.incident.id in history.titles else None,
            meaning=(
                None
                if past.incident.id in history.unindexed
                else cosines.get(past.incident.id, floor)
            ),
            mark=marks.get(past.incident.id),
        )
        for past, report, write_up, title in rows
    ]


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
