"""Failures that came back, by service, with what was tried against them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from pydantic import Field

from oncall_memory.incidents import FrozenModel, Incident, Services, category_key
from oncall_memory.incidents.links import Problems
from oncall_memory.matching import CausePair, RemedyPair, same_cause, same_remedy, telling_terms
from oncall_memory.runtime.background import IndexSync
from oncall_memory.text import WordIndex

_COMPARED = 3  # of the failures so far, those closest in words
_LISTED = 20  # incidents and remedies shown for a failure
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Occurrence(FrozenModel):
    id: str
    title: str
    occurred_at: datetime | None


class RemedyRecord(FrozenModel):
    """How often a remedy had each outcome against one failure."""

    action: str
    worked: int
    failed: int
    made_worse: int
    unverified: int


class RecurringFailure(FrozenModel):
    service: str | None
    title: str = Field(description="Of the latest occurrence.")
    root_cause: str | None = Field(description="The latest that was stated.")
    category: str | None
    count: int = Field(description="Events: records that share a `group` count once.")
    first_at: datetime | None
    last_at: datetime | None
    incidents: list[Occurrence] = Field(description=f"The latest {_LISTED}, newest first.")
    remedies: list[RemedyRecord] = Field(description="The most tried first.")


class RecurringCache:
    """Worked out once for each state of the ledger, off the event loop."""

    def __init__(self, sync: IndexSync, services: Services) -> None:
        self._sync = sync
        self._services = services
        self._lock = asyncio.Lock()
        self._change: int | None = None
        self._found: list[RecurringFailure] = []

    async def find(self) -> list[RecurringFailure]:
        incidents, change = list(await self._sync.current()), self._sync.change
        async with self._lock:
            if change != self._change:
                self._found = await asyncio.to_thread(recurring, incidents, self._services)
                self._change = change
            return self._found


def recurring(incidents: Iterable[Incident], services: Services) -> list[RecurringFailure]:
    """The commonest first."""
    incidents = sorted(incidents, key=_by_time)
    problems, linked, by_service = Problems(incidents), defaultdict(list), defaultdict(list)
    for incident in incidents:
        linked[problems.of(incident.id)].append(incident)
    for members in linked.values():
        by_service[services.key(members[0].service)].append(members)
    found = [
        _describe(members, events)
        for past in by_service.values()
        for members in _failures(past)
        if (events := len({("group", m.group) if m.group else m.id for m in members})) > 1
    ]
    found.sort(key=lambda failure: (failure.count, failure.last_at or _UNDATED), reverse=True)
    return found


def _failures(linked: Sequence[list[Incident]]) -> list[list[Incident]]:
    """Records that people linked join a failure that began with the same cause."""
    by_id = {incident.id: incident for members in linked for incident in members}
    failures: dict[str, list[Incident]] = {}
    causes = WordIndex()
    for members in linked:
        first = next((member for member in members if member.root_cause), members[0])
        words = telling_terms(_cause(first), first.service)
        near = (id for id, _ in causes.search(words, _COMPARED))
        if known := next((id for id in near if _alike(by_id[id], first)), None):
            failures[known] += members
        else:
            failures[first.id] = members
            causes.add(first.id, words)
    return [sorted(members, key=_by_time, reverse=True) for members in failures.values()]


def _cause(incident: Incident) -> str:
    return incident.root_cause or incident.title


def _alike(one: Incident, other: Incident) -> bool:
    if len({category_key(one.category), category_key(other.category)} - {None}) > 1:
        return False
    return asyncio.run(same_cause([CausePair(_cause(one), _cause(other), one.service)]))[0].sure


def _describe(members: Sequence[Incident], events: int) -> RecurringFailure:
    dates = [member.occurred_at for member in members if member.occurred_at]
    return RecurringFailure(
        service=members[0].service,
        title=members[0].title,
        root_cause=next((m.root_cause for m in members if m.root_cause), None),
        category=next((m.category for m in members if m.category), None),
        count=events,
        first_at=min(dates, default=None),
        last_at=max(dates, default=None),
        incidents=[
            Occurrence(id=m.id, title=m.title, occurred_at=m.occurred_at) for m in members[:_LISTED]
        ],
        remedies=_remedies(members),
    )


def _remedies(members: Sequence[Incident]) -> list[RemedyRecord]:
    """Wordings that each repeat the other are one remedy, under its commonest wording."""
    tried: dict[str, Counter[str]] = defaultdict(Counter)
    for member in members:
        for remedy in member.remedies:
            tried[remedy.action][remedy.outcome] += 1
    names = [members[0].service]
    merged: dict[str, Counter[str]] = {}
    for action in sorted(tried, key=lambda action: -tried[action].total()):
        same = (a for a in merged if _one_remedy(action, a, names))
        known = next(same, action)
        if known in merged or len(merged) < _LISTED:
            merged.setdefault(known, Counter()).update(tried[action])
    return [
        RemedyRecord(
            action=action,
            worked=outcomes["WORKED"],
            failed=outcomes["FAILED"],
            made_worse=outcomes["MADE_WORSE"],
            unverified=outcomes["UNVERIFIED"],
        )
        for action, outcomes in sorted(merged.items(), key=lambda item: -item[1].total())
    ]


def _one_remedy(one: str, other: str, names: Sequence[str | None]) -> bool:
    both_ways = [RemedyPair(one, other, names), RemedyPair(other, one, names)]
    return all(judgement.sure for judgement in asyncio.run(same_remedy(both_ways)))


def _by_time(incident: Incident) -> tuple[datetime, str]:
    return incident.occurred_at or _UNDATED, incident.id
