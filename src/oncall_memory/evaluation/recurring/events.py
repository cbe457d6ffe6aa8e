"""Counting outages and their hours, when several records may tell of one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta

from oncall_memory.evaluation.recurring.model import ServiceOutages
from oncall_memory.incidents import Incident, Services
from oncall_memory.incidents.links import Clusters

_UNDATED = datetime.min.replace(tzinfo=UTC)
_GRACE = timedelta(minutes=15)  # two tools seldom agree on the times of one outage
# A ticket may stay open for weeks, by when the failure can have come back.
_LONGEST_OUTAGE = timedelta(hours=12)
_ASSUMED_LENGTH = timedelta(hours=1)

Event = list[Incident]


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
