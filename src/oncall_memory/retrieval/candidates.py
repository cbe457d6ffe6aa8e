"""Choose the few incidents that are worth a close look, and measure each against the report."""

import asyncio
import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest

import numpy as np

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import Vectors
from oncall_memory.matching.failures.features import Candidate, Report
from oncall_memory.matching.profile import Profile
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.document import query_text
from oncall_memory.retrieval.history import IncidentIndex, Remembered
from oncall_memory.retrieval.memory import Hit, Query

# Only these are embedded and judged, whatever the size of the history. The weights assume it.
_CANDIDATES = 24
_FROM_EACH = 40
_DEADLINE = 30.0  # seconds; a memory's own timeout is normally shorter


def memory_query(seen: Observation, profile: Profile) -> Query:
    return Query(text=query_text(seen, profile), limit=_FROM_EACH, as_of=seen.occurred_at)


async def ask_memory(seen: Observation, profile: Profile, history: IncidentIndex) -> Sequence[Hit]:
    """Raises `UnavailableError` when there is no memory or it does not answer."""
    if history.memory is None:
        raise UnavailableError("Hindsight is not available.")
    try:
        return await asyncio.wait_for(history.memory.recall(memory_query(seen, profile)), _DEADLINE)
    except TimeoutError as error:
        raise UnavailableError("Hindsight did not answer in time.") from error


def prepare(seen: Observation, profile: Profile, history: IncidentIndex) -> Report:
    """The name of a service that no record has is a word like any other."""
    return Report.of(profile, seen.service if _own_records(seen, history) else None)


def search_words(seen: Observation, report: Report, history: IncidentIndex) -> list[list[str]]:
    """Several rankings of the history by the report's words, each best first."""
    found = [
        history.records.search(report.terms, _FROM_EACH),
        history.titles.search(report.profile.title_grams, _FROM_EACH),
        *(
            history.records.search(view, _FROM_EACH)
            for view in report.views
            if view != report.terms
        ),
    ]
    if 0 < _own_records(seen, history) < len(history):
        # The same failure on many other services must not crowd out this one's.
        service = history.services.key(seen.service)
        found.append(history.records.search(report.terms, _FROM_EACH, group=service))
    return [[id for id, _ in ranking] for ranking in found]


def choose(
    seen: Observation, history: IncidentIndex, rankings: Sequence[Sequence[str]]
) -> tuple[list[str], bool]:
    """The ids of the candidates, and whether any was left out for beginning after the report."""
    listed = {id: past for id in chain(*rankings) if (past := history.get(id))}
    earlier = {id: past for id, past in listed.items() if not began_after(past, seen)}
    rankings = [[id for id in ranking if id in earlier] for ranking in rankings]
    if history.recency:
        rankings.append([past.id for past in _newest(earlier.values())])
    if 0 < _own_records(seen, history) <= _CANDIDATES:
        # A report in other words may share none with its record.
        service = history.services.key(seen.service)
        rankings.append([past.id for past in _newest(history.of_service(service))])
    chosen: dict[str, None] = {}
    in_turn = filter(None, chain.from_iterable(zip_longest(*rankings)))
    for id in chain(in_turn, _any_others(history)):
        if len(chosen) == _CANDIDATES:
            break
        if (past := history.get(id)) and not began_after(past, seen):
            chosen[id] = None
    return list(chosen), len(earlier) < len(listed)


def measure(
    seen: Observation, report: Report, history: IncidentIndex, ids: Sequence[str]
) -> list[Candidate]:
    """These incidents, and any that a person has judged for such a report, by their words."""
    feedback = history.feedback_for(report.profile)
    found = map(history.remembered, sorted({*ids, *feedback}))
    pasts = [past for past in found if past and not began_after(past.incident, seen)]
    ids = [past.incident.id for past in pasts]
    indexes = (history.reports, history.records)
    words = np.max([index.cosines(report.terms, ids) for index in indexes], axis=0)
    coverage = np.max([history.records.coverage(view, ids) for view in report.views], axis=0)
    title_grams = history.titles.cosines(report.profile.title_grams, ids)
    own, service = _own_records(seen, history), history.services.key(seen.service)
    return [
        Candidate(
            incident=past.incident,
            signature=past.signature,
            explained=past.explained,
            errors=past.errors,
            frames=past.frames,
            words=words[row],
            coverage=coverage[row],
            title_grams=title_grams[row],
            same_service=own > 0 and past.service_key == service,
            other_service=service is not None and past.service_key not in (service, None),
            service_rarity=1 - (own - 1) / len(history),
            peers=own if own and past.service_key == service else len(history),
            days_apart=_days_apart(past, seen) if history.recency else None,
            feedback=feedback.get(past.incident.id),
        )
        for row, past in enumerate(pasts)
    ]


async def with_meaning(
    candidates: Sequence[Candidate], views: Vectors, history: IncidentIndex
) -> list[Candidate]:
    """Add how close in meaning each is. Raises `UnavailableError` without the embedding model."""
    measured = []
    vectors = await history.vectors.of([one.incident for one in candidates])
    for candidate, passages in zip(candidates, vectors, strict=True):
        mean = passages.mean(axis=0)
        mean /= max(float(np.linalg.norm(mean)), 1e-9)
        measured.append(replace(candidate, closeness=views @ passages.T, to_mean=views @ mean))
    return measured


def began_after(past: Incident, seen: Observation) -> bool:
    # With no time given it is now, give or take a wrong time zone.
    as_of = seen.occurred_at or datetime.now(UTC) + timedelta(days=1)
    return bool(past.occurred_at and past.occurred_at > as_of)


def by_date(past: Incident) -> tuple[float, str]:
    """A sort key. An incident with no date counts as the oldest."""
    return (past.occurred_at.timestamp() if past.occurred_at else 0, past.id)


def _own_records(seen: Observation, history: IncidentIndex) -> int:
    service = history.services.key(seen.service)
    return history.count_of(service) if service else 0


def _days_apart(past: Remembered, seen: Observation) -> int | None:
    """Whole dates keep the order steady through a day."""
    then, now = past.incident.occurred_at, seen.occurred_at or datetime.now(UTC)
    return abs((now.date() - then.date()).days) if then else None


def _newest(incidents: Iterable[Incident]) -> list[Incident]:
    return heapq.nlargest(_FROM_EACH, incidents, key=by_date)


def _any_others(history: IncidentIndex) -> Iterator[str]:
    """Fills the places that are left, so that a small history is judged whole."""
    yield from (past.id for past in _newest(history))
