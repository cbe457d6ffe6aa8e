"""Groups records into recurring failures, and counts their outages and hours."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cache, cached_property, lru_cache
from itertools import chain, combinations
from typing import Any, NamedTuple, Self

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

_QUOTED = 6


class Outage(NamedTuple):
    """One outage: the incident records that describe it, oldest first, and its hours of impact.

    `proposed` is True if its place in a group, such as a recurring failure, is an unconfirmed
    guess.
    """

    records: list[Incident]
    hours: float | None
    proposed: bool = False

    @classmethod
    def of(cls, records: list[Incident], proposed: bool = False) -> Self:
        """Build an outage from its incident records, using the longest duration they state."""
        minutes = [one.impact_minutes for one in records if one.impact_minutes is not None]
        return cls(records, max(minutes) / 60 if minutes else None, proposed)

    @property
    def first(self) -> Incident:
        return self.records[0]


def by_time(incident: Incident) -> tuple[datetime, str]:
    """Return the key that sorts incidents oldest first, after the undated ones."""
    return incident.occurred_at or _UNDATED, incident.id


def hours_of(outages: Iterable[Outage]) -> float | None:
    """Sum the outages' hours of impact. None if none of them states any."""
    known = [outage.hours for outage in outages if outage.hours is not None]
    return round(sum(known), 2) if known else None


def outages_by_service(
    outages: Iterable[Outage], subjects: Mapping[str, Sequence[str]], services: Services
) -> dict[str, list[Outage]]:
    """Group outages by service, oldest first, merging those that began at the same time.

    An outage with no service is listed, as unconfirmed, under each product that its title names.
    `subjects` holds those names by incident id.
    """
    key_of = cache(services.key)
    found: dict[str | None, list[Outage]] = defaultdict(list)
    spellings: dict[str | None, Counter[str]] = defaultdict(Counter)
    for records, hours, _ in sorted(outages, key=lambda outage: by_time(outage.first)):
        named = [record.service for record in records if record.service]
        names = named or subjects.get(records[0].id, ())
        for key, name in {key_of(name): name for name in names}.items():
            spellings[key][name] += 1
            own = found[key]
            if own and _began_together(own[-1].first, records[0]):
                own[-1] = Outage.of(own[-1].records + records, own[-1].proposed and not named)
            else:
                own.append(Outage(records, hours, not named))
    return {spellings[key].most_common(1)[0][0]: own for key, own in found.items()}


class Grouping:
    """Groups resolved incidents that are the same failure, by people's links and text matches.

    People's decisions win: a text match never merges two groups that people made, or incidents that
    they marked as different. An unsure match never merges two recurring failures.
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
    def failures(self) -> list[list[Outage]]:
        """The outages, grouped by underlying problem. Most problems have only one outage."""
        return [self._outages(members) for members in self._members.values()]

    def recurrence(self, services: Services) -> Recurrence:
        """Summarise the recurring failures and the services with repeated outages. It blocks."""
        failures = [self._describe(outages) for outages in self.failures if len(outages) > 1]
        failures.sort(key=lambda f: (f.count, f.possible_count, str(f.last_at or "")), reverse=True)
        by_service = outages_by_service(chain(*self.failures), self.reading.subjects, services)
        failing = [
            ServiceOutages(
                service=name,
                from_titles=any(outage.proposed for outage in outages),
                count=len(outages),
                hours=hours_of(outages),
                last_at=outages[-1].first.occurred_at,
            )
            for name, outages in by_service.items()
            if len(outages) > 1
        ]
        failing.sort(key=lambda one: (-one.count, -(one.hours or 0), one.service))
        return Recurrence(failures=failures, services=failing, pairings=list(self._pairings()))

    def split(self, ids: Collection[str]) -> NewDecision:
        """Build the undoable edit that removes these incidents from their recurring failure.

        Other records of the same outage (the same `group`) are removed with them.
        """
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
        """Whether two similar incidents may be grouped: nobody objected and no categories clash."""
        later, earlier = self._records.get(match.incident), self._records.get(match.earlier)
        if later is None or earlier is None or self._problems.told_apart(later, earlier):
            return False
        return len({category_key(later.category), category_key(earlier.category)} - {None}) < 2

    def _failure_of(self, id: str) -> str:
        return self._possible.find(self._problems.of(id))

    def _join_sure(self) -> None:
        """Merge groups of incidents whose texts clearly match, unless both are hand-made."""
        by_people = set(self._made_by_people)
        for match in self._matches:
            a, b = self._failure_of(match.incident), self._failure_of(match.earlier)
            if match.sure and a != b and not {a, b} <= by_people and not self._told_apart(a, b):
                self._sure.join(a, b)
                root = self._merge(a, b)
                by_people |= {root} if by_people & {a, b} else set()

    def _join_possible(self) -> None:
        """Tentatively group each one-off incident with the incidents that it resembles."""
        recurring = {name for name, ones in self._members.items() if len(_events_of(ones)) > 1}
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
                if b in recurring or len(_events_of(self._members[root])) > 1:
                    recurring.add(root)

    def _merge(self, a: str, b: str) -> str:
        root = self._possible.join(a, b)
        self._members[root] += self._members.pop(b if root == a else a)
        return root

    def _told_apart(self, a: str, b: str) -> bool:
        """Whether a person marked an incident in group `a` as different from one in group `b`."""
        return any(
            self._problems.told_apart(*sorted((ruled, other), key=by_time, reverse=True))
            for ours, theirs in ((a, b), (b, a))
            for ruled in self._members[ours]
            if ruled.rulings
            for other in self._members[theirs]
        )

    def _pairings(self) -> Iterator[Pairing]:
        """Pair each confirmed or suspected repeat with the earlier incident that it repeats."""
        proposals: dict[str, Incident] = {}
        for match in self._matches:
            later, earlier = self._records[match.incident], self._records[match.earlier]
            if not _overlap(earlier, later) and not self._problems.same(later.id, earlier.id):
                proposals.setdefault(later.id, earlier)
        for members in self._members.values():  # an outage that two tools logged is one repeat
            for event in _events_of(members):
                for extra in [one for one in event if one.id in proposals][1:]:
                    del proposals[extra.id]
        pairs = []
        for linked in self._linked.values():
            first, *later_events = _events_of(linked)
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
            hours=hours_of([Outage.of([record])]),
            cause=self.reading.causes.get(record.id, ""),
            confirmed=self._problems.of(record.id) in self._made_by_people,
        )

    def _outages(self, members: list[Incident]) -> list[Outage]:
        """Merge a recurring problem's incidents into one entry per outage, flagging guesses."""

        def core_of(record: Incident) -> str:
            return self._sure.find(self._problems.of(record.id))

        if len(members) == 1:
            return [Outage.of(members)]
        events = _events_of(members)
        sizes = Counter(core for event in events for core in dict.fromkeys(map(core_of, event)))
        core = sizes.most_common(1)[0][0]  # at a tie, the oldest
        return [Outage.of(event, core not in map(core_of, event)) for event in events]

    def _describe(self, outages: list[Outage]) -> RecurringFailure:
        known = [outage for outage in outages if not outage.proposed]
        possible = [outage for outage in outages if outage.proposed]
        newest = _newest_first(known)
        dates = [one.occurred_at for one in newest if one.occurred_at]
        titles = [self.reading.subjects.get(one.id, []) for one in _newest_first(outages)]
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
            quoted_remedies=quoted_remedies(outages),
        )


def quoted_remedies(outages: Iterable[Outage]) -> list[QuotedRemedy]:
    """Quote the likely fixes and failed attempts from these outages' postmortems, newest first."""
    quoted = (
        QuotedRemedy(kind=kind, quote=quotes[0], incident_id=one.id)
        for one in _newest_first(outages)
        for kind in ("fix", "failed")
        if (quotes := [f.quote for f in one.findings if f.kind == kind and not f.confirmed])
    )
    return list(quoted)[:_QUOTED]


def remedies_of(outages: Sequence[Outage], service: str | None) -> list[RemedyRecord]:
    """Count the outcomes of each remedy that was tried in these outages, the most tried first."""
    tried = [[r for one in outage.records for r in one.remedies] for outage in reversed(outages)]
    wordings = Counter(remedy.action for remedies in tried for remedy in remedies)
    names = _remedy_names(tuple(action for action, _ in wordings.most_common(2 * LISTED)), service)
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


@lru_cache(maxsize=1000)  # a report asks the same again after every change of the ledger
def _remedy_names(actions: tuple[str, ...], service: str | None) -> dict[str, str]:
    """Map each wording of a remedy to the first wording that means the same."""

    def sure(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        asked = [RemedyPair(one, other, [service]) for one, other in pairs]
        judged = asyncio.run(same_remedy(asked)) if asked else []
        return [pair for pair, judgement in zip(pairs, judged, strict=True) if judgement.sure]

    same = set(sure([(later, first) for first, later in sure(list(combinations(actions, 2)))]))
    names: dict[str, str] = {}
    for action in actions:
        names[action] = next((name for name in names.values() if (action, name) in same), action)
    return names


def _events_of(records: Sequence[Incident]) -> list[list[Incident]]:
    """Group incident records that describe one outage: same `group`, or overlapping times."""
    if len(records) == 1:
        return [[*records]]
    ordered, clusters = sorted(records, key=by_time), Clusters()
    groups: dict[str, str] = {}
    opener = None  # compared with the event's first record, so that overlaps do not chain
    for record in ordered:
        if record.group:
            clusters.join(record.id, groups.setdefault(record.group, record.id))
        if opener and not _in_two_groups(opener, record) and _overlap(opener, record):
            clusters.join(record.id, opener.id)
        else:
            opener = record
    events: dict[str, list[Incident]] = defaultdict(list)
    for record in ordered:
        events[clusters.find(record.id)].append(record)
    return list(events.values())


def _overlap(first: Incident, second: Incident) -> bool:
    """Whether `second` began during `first`, or on the same day if either has only a date."""
    start, end, later = first.occurred_at, first.resolved_at, second.occurred_at
    if start is None or later is None:
        return False
    if time.min in (start.time(), later.time()):
        return start.date() == later.date()
    length = end - start if end and end > start else _ASSUMED_LENGTH
    return later <= start + min(length, _LONGEST_OUTAGE) + _GRACE


def _began_together(first: Incident, second: Incident) -> bool:
    """Whether two incidents began within 15 minutes, and are not marked as separate outages."""
    start, later = first.occurred_at, second.occurred_at
    is_close = start and later and later - start <= _GRACE and start.time() != time.min
    return bool(is_close) and not _in_two_groups(first, second)


def _in_two_groups(one: Incident, other: Incident) -> bool:
    return len({one.group, other.group} - {None}) > 1


def _newest_first(outages: Iterable[Outage]) -> list[Incident]:
    return sorted((one for outage in outages for one in outage.records), key=by_time, reverse=True)
