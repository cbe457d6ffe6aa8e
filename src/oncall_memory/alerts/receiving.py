"""Stores a webhook's alerts, and assigns each to an existing incident or a new one."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from sqlalchemy import Column, Row, bindparam, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts.models import Alert, Delivery, Fault, digest
from oncall_memory.alerts.tables import alerts, episodes, received
from oncall_memory.records import entries, updates
from oncall_memory.records.intake import MaskedRecord
from oncall_memory.records.ledger import find_entry, load_entry, save_entry
from oncall_memory.records.models import MAX_TITLE, Incident
from oncall_memory.records.rows import among
from oncall_memory.records.tables import incidents
from oncall_memory.records.timeline import Event, append

# An alert's end is not always reported, so one that is new joins only those this close in time.
TOGETHER = timedelta(hours=1)
MOST_SYMPTOMS = 200  # in the record, but for a storm's; every alert is kept beside it
_MOST_FAULTS = 800  # lines in a storm's record, which leaves room for a merge
_STORM_WITHIN = timedelta(minutes=15)
# A storm is more incidents than this of one rule, or of one sender, cluster and severity.
_STORMS = ((alerts.c.rule, 5), (alerts.c.origin, 30))
_NAMED = 3  # alerts in one event of the timeline
_KEPT_DESCRIPTION = 2_000  # characters, with each alert
_WITH_INCIDENTS = alerts.join(episodes).join(incidents, episodes.c.id == incidents.c.id)


@dataclass
class _NewAlerts:
    """Unstored alerts of one rule and service, and the incident that they will join."""

    fault: Fault
    hashes: dict[str, str]  # what they are grouped by, as columns of `alerts`
    alerts: Sequence[Alert]
    beside: Collection[str]  # incidents of the fault's known alerts that still fire
    home: str | None = None  # the incident that they join
    storm: str | None = None
    repeats: bool = False  # their home has alerts of this fault already

    @property
    def start(self) -> datetime:
        return min(alert.starts_at for alert in self.alerts)

    def symptom(self, alert: Alert) -> str:
        """Return an alert's text for its incident's list of symptoms.

        If the incident collects a flood of alerts, the service and rule are put in front.
        """
        if not self.storm:
            return alert.text
        is_plain = self.storm == self.hashes["rule"] or self.fault.rule in alert.text
        parts = (self.fault.record.service, "" if is_plain else self.fault.rule, alert.text)
        return ": ".join(filter(None, parts))

    def label(self, alert: Alert) -> str:
        """Return an alert's symptom text, followed by where it fired, such as its pod."""
        return self.symptom(alert) + (f" ({alert.place})" if alert.place else "")

    def row(self, alert: Alert) -> dict[str, object]:
        record = self.fault.record
        seen = {"title": record.title, "service": record.service, "symptom": self.symptom(alert)}
        seen["description"] = record.description[:_KEPT_DESCRIPTION]
        row = {"key": alert.key, "starts_at": alert.starts_at, "text": self.label(alert)}
        return {**row, "seen": seen, **_state(alert), **self.hashes}

    def joins(self, holder: Row[Any]) -> bool:
        """Whether these alerts are close enough in time to join the incident `holder`.

        `holder` is an incident that already has alerts of the same rule and service.
        """
        if holder.status != "open":
            # Only what fired already when the others began: a person has closed that very outage.
            return all(holder.first - TOGETHER <= a.starts_at <= holder.last for a in self.alerts)
        near = holder.first - TOGETHER <= self.start <= holder.until + TOGETHER
        return bool(near or holder.id in self.beside)


class DeliveryWriter:
    """Stores the alerts of one webhook call. The caller holds the ledger's write lock."""

    def __init__(self, connection: AsyncConnection, change: int, delivery: Delivery) -> None:
        self._connection = connection
        self._change = change
        self._delivery = delivery
        self.created: list[str] = []  # new incidents
        self.touched: dict[str, str | None] = {}  # incidents, with any doubt about their end
        self._begun: set[str] = set()  # those that got their first alerts
        self._joined: set[str] = set()  # those that got more

    async def write(self) -> list[str]:
        """Store the alerts, and return the ids of incidents to diagnose or report to Slack."""
        connection, delivery = self._connection, self._delivery
        new = await self._update_known()
        if delivery.named:
            for some in new:
                some.home = delivery.record.id
        elif new:
            await _assign_incidents(connection, new)
        together = defaultdict(list)
        for some in new:
            together[some.home or some.storm or some.hashes["fault"]].append(some)
        for of_one_incident in together.values():
            await self._add(of_one_incident)
        if delivery.note:
            await self._add_note(delivery.note)
        await self._follow_group()
        changed = await refresh_episodes(connection, self.touched, self._joined, delivery.source)
        return [*self._begun, *changed]

    async def _update_known(self) -> list[_NewAlerts]:
        """Update the webhook's alerts that are already stored, and return the new ones."""
        connection, delivery = self._connection, self._delivery
        keys = [alert.key for fault in delivery.faults for alert in fault.alerts]
        stored = select(*alerts.c["key", "episode", "firing", "changed_at", "fault", "group_key"])
        stored = stored.add_columns(incidents.c.status).select_from(_WITH_INCIDENTS)
        found = await connection.execute(stored.where(among(alerts.c.key, keys)))
        known = {row.key: row for row in found}
        ever = select(received.c.key).where(among(received.c.key, keys))
        deleted = set(await connection.scalars(ever)) - known.keys()

        new, news, reborn = [], [], []
        for fault in delivery.faults:
            fresh, beside, hashes = [], set(), delivery.hashes(fault)
            for alert in {alert.key: alert for alert in fault.alerts}.values():
                if (row := known.get(alert.key)) is None:
                    fresh += [alert] if alert.firing or alert.key not in deleted else []
                elif alert.firing and not (row.firing or row.status == "open" or delivery.named):
                    reborn.append(alert.key)  # an outage again, which needs an open incident
                    fresh.append(alert)
                else:
                    self.touched[row.episode] = self.touched.get(row.episode) or fault.doubt
                    beside |= {row.episode} if alert.firing else set()
                    if _has_changed(alert, row, hashes):
                        news.append({"stored": alert.key, **_state(alert), **hashes})
            new += [_NewAlerts(fault, hashes, fresh, beside)] if fresh else []
        if news:
            each = update(alerts).where(alerts.c.key == bindparam("stored"))
            await connection.execute(each, news)
        if reborn:
            await connection.execute(delete(alerts).where(among(alerts.c.key, reborn)))
        return new

    async def _add(self, new: Sequence[_NewAlerts]) -> None:
        """Store new alerts under one incident, opening it if needed, and add a timeline event."""
        connection, first, source = self._connection, new[0], self._delivery.source
        rows = [some.row(alert) for some in new for alert in some.alerts]
        keys = [alert.key for some in new for alert in some.alerts]
        id = first.home or await free_id(connection, source, keys)
        await self._write_record(id, new)
        begun = await begin_episode(connection, id, storm=first.storm)
        (self._begun if begun else self._joined).add(id)
        self.touched[id] = first.fault.doubt
        await connection.execute(insert(alerts).values(episode=id), rows)
        seen_once = insert(received).on_conflict_do_nothing()
        await connection.execute(seen_once, [{"key": key} for key in keys])

        named = list(dict.fromkeys(str(row["text"]) for row in rows))[:_NAMED]
        named += [f"and {len(rows) - len(named):,} more"] if len(rows) > len(named) else []
        # One that joins is dated by its arrival, so that it is seen to be later than the diagnosis.
        at = min([datetime.now(UTC), *(some.start for some in new if id in self.created)])
        event = Event(at=at, kind="alert", author=source, text="\n".join(named))
        await append(connection, id, event)

    async def _write_record(self, id: str, new: Sequence[_NewAlerts]) -> None:
        """Create an incident for new alerts, or add them to an open incident's symptoms.

        Fields that a person has corrected are left unchanged.
        """
        entry, first = await find_entry(self._connection, id), new[0]
        before = entry.incident if entry else _storm(new) if first.storm else first.fault.record
        values: dict[str, Any] = {"symptoms": _symptoms(before, new)}
        if self._delivery.named:  # a note may have come first, knowing neither
            values |= first.fault.record.model_dump(include={"service", "occurred_at"})
        if entry is None:
            await self._open(before.model_copy(update={**values, "id": id}))
        elif before.status == "open":
            allowed = {name: value for name, value in values.items() if name not in entry.corrected}
            entry = entries.revised(entry, allowed, "alerted", self._delivery.source)
            await save_entry(self._connection, entry, self._change)

    async def _open(self, incident: Incident) -> None:
        entry = entries.created(MaskedRecord(incident, ""), "alerted", self._delivery.source)
        await save_entry(self._connection, entry, self._change)
        self.created.append(incident.id)

    async def _add_note(self, note: Event) -> None:
        """Add a note from the alerting tool to the alert's incident, following any merge."""
        connection, delivery = self._connection, self._delivery
        key = digest(delivery.record.id, "")
        home = await connection.scalar(select(alerts.c.episode).where(alerts.c.key == key))
        id = home or delivery.record.id
        if not await find_entry(connection, id):
            if await connection.scalar(select(received.c.key).where(received.c.key == key)):
                return  # its incident was deleted
            await self._open(delivery.record)
        entry = await updates.following_merges(connection, await load_entry(connection, id))
        words = hashlib.sha256(note.text.encode()).hexdigest()
        origin = f"{delivery.source} {delivery.note_id} {words}"
        if noted := await updates.add_note(connection, entry, note, origin):
            await save_entry(connection, noted, self._change)
        self.touched.setdefault(id)

    async def _follow_group(self) -> None:
        """If the webhook says that its alert group is resolved, mark those alerts as stopped.

        It also records on the group's incidents whether the webhook's list of alerts was truncated.
        """
        connection, delivery = self._connection, self._delivery
        groups = {delivery.hashes(fault)["group_key"] for fault in delivery.faults}
        ours = among(alerts.c.group_key, groups)
        # A group's last notice leaves out alerts whose end was sent before, or was lost.
        if delivery.ended and not delivery.truncated:
            ends = [a.ends_at for fault in delivery.faults for a in fault.alerts if a.ends_at]
            end = update(alerts).where(ours, alerts.c.firing).values(firing=False)
            if ends:  # a late copy of the notice must not end a later outage
                end = end.where(alerts.c.starts_at <= max(ends)).values(ends_at=max(ends))
            self._touch(await connection.scalars(end.returning(alerts.c.episode)))
        # What was left out may belong to any incident of the group that is still firing.
        flag = update(episodes).where(
            episodes.c.id.in_(select(alerts.c.episode).where(ours)),
            episodes.c.firing,
            episodes.c.truncated != delivery.truncated,
        )
        flag = flag.values(truncated=delivery.truncated).returning(episodes.c.id)
        self._touch(await connection.scalars(flag))

    def _touch(self, ids: Iterable[str]) -> None:
        self.touched = dict.fromkeys(ids) | self.touched


def _state(alert: Alert) -> dict[str, object]:
    return {"firing": alert.firing, "ends_at": alert.ends_at, "changed_at": alert.changed_at}


def _has_changed(alert: Alert, stored: Row[Any], hashes: dict[str, str]) -> bool:
    """Whether a re-sent alert should update its `stored` row."""
    if alert.changed_at and stored.changed_at:
        # Of two events with one date, the end is the later.
        return (alert.changed_at, not alert.firing) > (stored.changed_at, not stored.firing)
    # Without dates the latest word holds: after a gap, Prometheus repeats a live alert's start.
    now = (alert.firing, hashes["fault"], hashes["group_key"])
    return now != (stored.firing, stored.fault, stored.group_key)


async def _assign_incidents(connection: AsyncConnection, new: Sequence[_NewAlerts]) -> None:
    """Set the existing incident that each group of new alerts joins, if there is one.

    When many alerts fire at once, the rest are assigned to one shared "storm" incident.
    """
    holders = defaultdict(list)
    query = (
        select(alerts.c.fault, episodes.c.id, episodes.c.storm, incidents.c.status)
        .add_columns(
            func.min(alerts.c.starts_at).label("first"),
            func.max(alerts.c.starts_at).label("last"),
            func.max(func.greatest(alerts.c.starts_at, alerts.c.ends_at)).label("until"),
        )
        .select_from(_WITH_INCIDENTS)
        .where(among(alerts.c.fault, (some.hashes["fault"] for some in new)))
        .where((incidents.c.status == "open") | episodes.c.firing)
        .group_by(alerts.c.fault, episodes.c.id, incidents.c.status)
    )
    for row in await connection.execute(query):
        holders[row.fault].append(row)
    for some in new:
        fitting = filter(some.joins, holders[some.hashes["fault"]])
        if best := max(fitting, key=lambda row: (row.status == "open", row.last), default=None):
            some.home, some.storm, some.repeats = best.id, best.storm, True
    for column, most in _STORMS:
        if homeless := [some for some in new if not (some.home or some.storm)]:
            await _assign_storms(connection, homeless, column, most)


async def _assign_storms(
    connection: AsyncConnection, new: Sequence[_NewAlerts], column: Column[str], most: int
) -> None:
    """Assign a flood of related alerts to one shared "storm" incident.

    That happens when more than `most` new or recent incidents would have the same value in
    `column`, such as the alert rule.
    """
    starts = [some.start for some in new]
    coming = Counter(some.hashes[column.name] for some in new)
    lately = (
        select(column, episodes.c.id, episodes.c.storm)
        .distinct()
        .select_from(_WITH_INCIDENTS)
        .where(among(column, coming), incidents.c.status == "open")
        .where(alerts.c.starts_at.between(min(starts) - _STORM_WITHIN, max(starts) + _STORM_WITHIN))
    )
    storms = {}
    for key, episode, storm in await connection.execute(lately):
        coming[key] += 1
        if storm == key:
            storms[key] = episode
    for some in new:
        key = some.hashes[column.name]
        if key in storms or coming[key] > most:
            some.home, some.storm = storms.get(key), key


def _symptoms(before: Incident, new: Sequence[_NewAlerts]) -> list[str]:
    """Return an incident's symptom list with the new alerts' texts added, up to a size limit."""
    firsts = (some.symptom(some.alerts[0]) for some in new if not some.repeats)
    kept = [*dict.fromkeys([before.title, *before.symptoms, *firsts])]
    every = dict.fromkeys([*kept, *(some.symptom(a) for some in new for a in some.alerts)])
    return [*every][1 : max(len(kept), MOST_SYMPTOMS + 1)][:_MOST_FAULTS]


def _storm(new: Sequence[_NewAlerts]) -> Incident:
    """Build the single incident that collects a flood of simultaneous alerts."""
    first = new[0]
    if first.storm == first.hashes["rule"]:
        title = f"{first.fault.rule} is firing on many services"
    else:
        title = f"Many different {first.fault.severity} alerts are firing".replace("  ", " ")
    return Incident(
        title=title[:MAX_TITLE],
        description="An alert storm, kept as one incident. Split off what has a cause of its own.",
        status="open",
        occurred_at=min(some.start for some in new),
        tags=["alert storm"],
    )


async def free_id(connection: AsyncConnection, source: str, keys: Collection[str]) -> str:
    """Derive an unused incident id from the alerts' source and their keys."""
    base = f"{source}:{min(keys)[:12]}"
    taken = set(
        await connection.scalars(select(incidents.c.id).where(incidents.c.id.startswith(base)))
    )
    return next(id for n in count(1) if (id := base if n == 1 else f"{base}-{n}") not in taken)


async def begin_episode(connection: AsyncConnection, id: str, **columns: object) -> bool:
    """Insert the row that tracks whether an incident's alerts fire. False if it already exists."""
    adding = insert(episodes).values(id=id, **columns).on_conflict_do_nothing()
    return bool(await connection.scalar(adding.returning(episodes.c.id)))


async def refresh_episodes(
    connection: AsyncConnection,
    doubts: Mapping[str, str | None],
    joined: Collection[str] = (),
    source: str | None = None,
) -> list[str]:
    """Recompute whether incidents' alerts are firing, and return the ids that changed.

    `doubts` maps each incident id to a reason why stopped alerts may not mean recovery, or None.
    `joined` holds the ids that just got new alerts, which count as a firing even if already over.
    """
    of_it = alerts.c.episode == episodes.c.id
    query = select(
        *episodes.c["id", "firing", "firings", "truncated"],
        select(alerts).where(of_it, alerts.c.firing).exists().label("any_firing"),
        select(func.max(alerts.c.ends_at)).where(of_it).scalar_subquery().label("end"),
    )
    changed, now = [], datetime.now(UTC)
    for row in await connection.execute(query.where(among(episodes.c.id, doubts))):
        firing = row.any_firing or (row.firing and row.truncated)
        again = not row.firing and (firing or row.id in joined)
        if firing == row.firing and not again:
            continue
        doubt, firings = None if firing else doubts[row.id], row.firings + again
        state = {"firing": firing, "firings": firings, "doubt": doubt, "reminded": False}
        await connection.execute(update(episodes).where(episodes.c.id == row.id).values(state))
        changed.append(row.id)
        if not firing:
            at = min(row.end or now, now)
            event = Event(at=at, kind="alert_stopped", author=source, text=doubt or "")
            await append(connection, row.id, event)
        elif row.id not in joined:
            event = Event(at=now, kind="alert", author=source, text="Firing again.")
            await append(connection, row.id, event)
    return changed
