"""Groups records into recurring failures, and counts their outages and hours."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from itertools import chain, combinations
from typing import Any

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.insights.models import (
    LISTED,
    HistoryReading,
    Occurrence,
    Pairing,
    QuotedRemedy,
    Recurrence,
    RecurringFailure,
    RemedyRecord,
    RepeatMatch,
    ServiceOutages,
)
from oncall_memory.matching.remedies import RemedyPair, same_remedy
from oncall_memory.records.decisions import Edit, NewDecision
from oncall_memory.records.links import Clusters, Problems
from oncall_memory.records.models import Incident, Ruling
from oncall_memory.records.names import Services, category_key

_UNDATED = datetime.min.replace(tzinfo=UTC)
_GRACE = timedelta(minutes=15)  # two tools seldom agree on the times of one outage
# A ticket may stay open for weeks, by when the failure can have come back.
_LONGEST_OUTAGE = timedelta(hours=12)
_ASSUMED_LENGTH = timedelta(hours=1)

Event = list[Incident]

_QUOTED = 6


def by_time(incident: Incident) -> tuple[datetime, str]:
    return incident.occurred_at or _UNDATED, incident.id


def simultaneous(one: Incident, other: Incident) -> bool:
    """Whether the later began while the earlier went on, or on its day if either has no time."""
    first, second = sorted((one, other), key=by_time)
    start, later = first.occurred_at, second.occurred_at
    if start is None or later is None:
        return False
    if time.min in (start.time(), later.time()):
        return start.date() == later.date()
    length = _duration(first) or _ASSUMED_LENGTH
    return later <= start + min(length, _LONGEST_OUTAGE) + _GRACE


def events_of(
    records: Iterable[Incident], one_event: Callable[[Incident, Incident], bool] = simultaneous
) -> list[Event]:
    """Oldest first. Records are one event if they share a `group`, or `one_event` says so."""
    ordered, clusters = sorted(records, key=by_time), Clusters()
    groups: dict[str, str] = {}
    opener = None  # compared with the event's first record, so that overlaps do not chain
    for record in ordered:
        if record.group:
            clusters.join(record.id, groups.setdefault(record.group, record.id))
        told_apart = opener and len({opener.group, record.group} - {None}) > 1
        if opener and not told_apart and one_event(opener, record):
            clusters.join(record.id, opener.id)
        else:
            opener = record
    events: dict[str, Event] = defaultdict(list)
    for record in ordered:
        events[clusters.find(record.id)].append(record)
    return list(events.values())


def hours_of(events: Iterable[Sequence[Incident]]) -> float | None:
    """Each event lasted as long as its longest record. None if no duration is known."""
    known = [
        max(lengths) for event in events if (lengths := [*filter(None, map(_duration, event))])
    ]
    return round(sum(known, timedelta()) / timedelta(hours=1), 2) if known else None


def _duration(incident: Incident) -> timedelta | None:
    start, end = incident.occurred_at, incident.resolved_at
    return end - start if start and end and end > start else None


def outages_by_service(
    records: Iterable[Incident],
    subjects: Mapping[str, Sequence[str]],
    services: Services,
    same_failure: Callable[[str, str], bool],
) -> list[ServiceOutages]:
    """The services with more than one outage. Records that name none are not pooled."""

    def one_outage(first: Incident, second: Incident) -> bool:
        start, later = first.occurred_at, second.occurred_at
        together = start and later and start.time() != time.min and later - start <= _GRACE
        return bool(together) or (same_failure(first.id, second.id) and simultaneous(first, second))

    named: dict[str | None, list[Incident]] = defaultdict(list)
    spellings: dict[str | None, Counter[str]] = defaultdict(Counter)
    for record in records:
        for name in [record.service] if record.service else subjects.get(record.id, ()):
            named[services.key(name)].append(record)
            spellings[services.key(name)][name] += 1
    found = [
        ServiceOutages(
            service=spellings[key].most_common(1)[0][0],
            from_titles=not all(member.service for member in members),
            count=len(events),
            hours=hours_of(events),
            last_at=max(members, key=by_time).occurred_at,
        )
        for key, members in named.items()
        if len(events := events_of(members, one_outage)) > 1
    ]
    return sorted(found, key=lambda one: (-one.count, -(one.hours or 0), one.service))


class Grouping:
    """A history's resolved records, sorted into failures.

    People's links come first. A match never joins two problems that people made, nor records that
    they told apart, and a doubtful match never joins two failures that each recur by themselves.
    """

    def __init__(self, incidents: Iterable[Incident], reading: HistoryReading) -> None:
        everything = sorted(incidents, key=by_time)
        self._records = {one.id: one for one in everything if one.status == "resolved"}
        self.reading = reading
        self._problems = Problems(everything)
        self._linked: dict[str, list[Incident]] = defaultdict(list)  # by problem, oldest first
        for record in self._records.values():
            self._linked[self._problems.of(record.id)].append(record)
        self._made_by_people = {self._problems.of(i.id) for i in everything if i.duplicate_of}
        self._matches = [match for match in reading.matches if self._stands(match)]

        self._sure, self._possible = Clusters(), Clusters()  # of problems
        self._members = {name: list(records) for name, records in self._linked.items()}
        self._join_sure()
        self._join_possible()

    @cached_property
    def failures(self) -> list[tuple[list[Event], list[Event]]]:
        """Each failure's known events and its possible ones. Most failures have one event."""
        return [self._known_and_possible(members) for members in self._members.values()]

    def recurrence(self, services: Services) -> Recurrence:
        """Blocks while remedies are compared, so call it off the event loop."""
        failures = [
            self._describe(known, possible)
            for known, possible in self.failures
            if len(known) + len(possible) > 1
        ]
        failures.sort(key=lambda f: (f.count, f.possible_count, str(f.last_at or "")), reverse=True)
        outages = outages_by_service(
            self._records.values(),
            self.reading.subjects,
            services,
            lambda one, other: self._failure_of(one) == self._failure_of(other),
        )
        return Recurrence(failures=failures, services=outages, pairings=list(self._pairings()))

    def split(self, ids: Collection[str]) -> NewDecision:
        """Return the decision that takes these records, with their groups, out of a failure."""
        if unknown := [id for id in ids if id not in self._records]:
            raise NotFoundError(f"There is no resolved incident {unknown[0]}.")
        failure, *others = {self._failure_of(id) for id in ids}
        members = sorted(self._members[failure], key=by_time)
        groups = {self._records[id].group for id in ids} - {None}
        leaving = [one for one in members if one.id in ids or one.group in groups]
        staying = [one for one in members if one.id not in ids and one.group not in groups]
        if others or not staying:
            raise InputError(
                "Name some members of one recurring failure, but not all.", field="ids"
            )
        changes: dict[str, dict[str, Any]] = defaultdict(dict)
        for side in (leaving, staying):
            firsts: dict[str, str] = {}
            for record in side:  # those that people linked stay linked, on their own side
                first = firsts.setdefault(self._problems.of(record.id), record.id)
                if self._problems.of(record.id) in self._made_by_people:
                    link = None if first == record.id else first
                    changes[record.id] |= (
                        {"duplicate_of": link} if link != record.duplicate_of else {}
                    )
        apart = Ruling(kind="not_the_same", others=[one.id for one in staying])
        for record in leaving:
            changes[record.id]["rulings"] = [*record.rulings, apart]
        edits = [Edit(one, changes[one.id]) for one in members if changes[one.id]]
        summary = (
            f"Split {', '.join(one.id for one in leaving)} off the failure of {staying[0].id}."
        )
        return NewDecision("split", summary, edits)

    def _stands(self, match: RepeatMatch) -> bool:
        later, earlier = self._records.get(match.incident), self._records.get(match.earlier)
        if later is None or earlier is None or self._problems.told_apart(later, earlier):
            return False
        return len({category_key(later.category), category_key(earlier.category)} - {None}) < 2

    def _failure_of(self, id: str) -> str:
        return self._possible.find(self._problems.of(id))

    def _join_sure(self) -> None:
        by_people = set(self._made_by_people)
        for match in self._matches:
            a, b = self._failure_of(match.incident), self._failure_of(match.earlier)
            if match.sure and a != b and not {a, b} <= by_people and not self._told_apart(a, b):
                self._sure.join(a, b)
                root = self._merge(a, b)
                by_people |= {root} if by_people & {a, b} else set()

    def _join_possible(self) -> None:
        """The best first. A lone event joins a failure if it is like its core, or half of it."""
        recurring = {name for name, ones in self._members.items() if len(events_of(ones)) > 1}
        core = {one.id for name in recurring for one in self._members[name]}
        like: dict[str, set[str]] = defaultdict(set)
        for match in self._matches:
            like[match.incident].add(match.earlier)
            like[match.earlier].add(match.incident)
        for match in sorted(self._matches, key=lambda match: -match.score):
            ends = sorted(
                (match.incident, match.earlier), key=lambda id: self._failure_of(id) in recurring
            )
            a, b = map(self._failure_of, ends)
            if a == b or a in recurring or self._told_apart(a, b):
                continue
            support = sum(one.id in like[ends[0]] for one in self._members[b])
            if b not in recurring or ends[1] in core or 2 * support >= len(self._members[b]):
                root = self._merge(a, b)
                if b in recurring or len(events_of(self._members[root])) > 1:
                    recurring.add(root)

    def _merge(self, a: str, b: str) -> str:
        root = self._possible.join(a, b)
        self._members[root] += self._members.pop(b if root == a else a)
        return root

    def _told_apart(self, a: str, b: str) -> bool:
        for one in self._members[a]:
            for other in self._members[b]:
                if (one.rulings or other.rulings) and self._problems.told_apart(
                    *sorted((one, other), key=by_time)[::-1]
                ):
                    return True
        return False

    def _pairings(self) -> Iterator[Pairing]:
        proposals: dict[str, Incident] = {}
        for match in self._matches:
            later, earlier = self._records[match.incident], self._records[match.earlier]
            if not simultaneous(later, earlier) and not self._problems.same(later.id, earlier.id):
                proposals.setdefault(later.id, earlier)
        for members in self._members.values():  # an outage that two tools logged is one repeat
            for event in events_of(members):
                for extra in [one for one in event if one.id in proposals][1:]:
                    del proposals[extra.id]
        pairs = []
        for linked in self._linked.values():
            first, *later_events = events_of(linked)
            earlier_ids = {one.id for one in first}
            if proposed := next((one for one in first if one.id in proposals), None):
                pairs.append((proposed, proposals[proposed.id], False))
            for record, *rest in later_events:
                named = record.duplicate_of if record.duplicate_of in earlier_ids else None
                pairs.append((record, self._records[named or first[0].id], True))
                earlier_ids.update(one.id for one in (record, *rest))
        for later, earlier, confirmed in sorted(pairs, key=lambda pair: by_time(pair[0])):
            yield Pairing(
                incident=self._occurrence(later),
                earlier=self._occurrence(earlier),
                confirmed=confirmed,
            )

    def _occurrence(self, record: Incident) -> Occurrence:
        return Occurrence(
            id=record.id,
            title=record.title,
            occurred_at=record.occurred_at,
            hours=hours_of([[record]]),
            cause=self.reading.causes.get(record.id, ""),
            confirmed=self._problems.of(record.id) in self._made_by_people,
        )

    def _known_and_possible(self, members: Sequence[Incident]) -> tuple[list[Event], list[Event]]:
        def core_of(record: Incident) -> str:
            return self._sure.find(self._problems.of(record.id))

        if len(members) == 1:
            return [[*members]], []
        events = events_of(members)
        sizes = Counter(core for event in events for core in dict.fromkeys(map(core_of, event)))
        core = sizes.most_common(1)[0][0]  # at a tie, the oldest
        known = [event for event in events if core in map(core_of, event)]
        return known, [event for event in events if core not in map(core_of, event)]

    def _describe(self, known: list[Event], possible: list[Event]) -> RecurringFailure:
        members = [*chain(*known, *possible)]
        newest = _newest_first(known)
        dates = [one.occurred_at for one in newest if one.occurred_at]
        titles = [self.reading.subjects.get(one.id, []) for one in members]
        in_all = (name for name in titles[0] if all(name in names for names in titles))
        return RecurringFailure(
            service=newest[0].service or next(in_all, None),
            title=newest[0].title,
            root_cause=next((one.root_cause for one in newest if one.root_cause), None),
            category=next((one.category for one in newest if one.category), None),
            count=len(known),
            hours=hours_of(known),
            first_at=min(dates, default=None),
            last_at=max(dates, default=None),
            incidents=[self._occurrence(one) for one in newest[:LISTED]],
            possible=[self._occurrence(one) for one in _newest_first(possible)[:LISTED]],
            possible_count=len(possible),
            possible_hours=hours_of(possible),
            remedies=remedies_of(known, newest[0].service),
            quoted_remedies=quoted_remedies([*known, *possible]),
        )


def _newest_first(events: Iterable[Event]) -> list[Incident]:
    return sorted(chain.from_iterable(events), key=by_time, reverse=True)


def quoted_remedies(events: Iterable[Event]) -> list[QuotedRemedy]:
    """Quote what the latest write-ups seem to say was tried."""
    quoted = (
        QuotedRemedy(kind=kind, quote=quotes[0], incident_id=one.id)
        for one in _newest_first(events)
        for kind in ("fix", "failed")
        if (quotes := [f.quote for f in one.findings if f.kind == kind and not f.confirmed])
    )
    return list(quoted)[:_QUOTED]


def remedies_of(events: Sequence[Event], service: str | None) -> list[RemedyRecord]:
    """Wordings that surely each say to do the other are one remedy, under its commonest."""
    tried = [[remedy for one in event for remedy in one.remedies] for event in reversed(events)]
    wordings = Counter(remedy.action for remedies in tried for remedy in remedies)
    actions = [action for action, _ in wordings.most_common(2 * LISTED)]
    same = set(combinations(actions, 2))
    for turned in (False, True):
        pairs = list(same)
        asked = [
            RemedyPair(b, a, [service]) if turned else RemedyPair(a, b, [service]) for a, b in pairs
        ]
        judged = asyncio.run(same_remedy(asked)) if asked else []
        same = {pair for pair, judgement in zip(pairs, judged, strict=True) if judgement.sure}
    names: dict[str, str] = {}
    for action in actions:
        names[action] = next((name for name in names.values() if (name, action) in same), action)
    tallies: dict[str, Counter[str]] = {name: Counter() for name in names.values()}
    for remedies in tried:
        for name, outcome in {(names[r.action], r.outcome) for r in remedies if r.action in names}:
            tallies[name][outcome] += 1
    return [
        RemedyRecord(
            action=action,
            worked=outcomes["WORKED"],
            failed=outcomes["FAILED"],
            made_worse=outcomes["MADE_WORSE"],
            unverified=outcomes["UNVERIFIED"],
        )
        for action, outcomes in sorted(tallies.items(), key=lambda item: -item[1].total())[:LISTED]
    ]
