"""Alerts become open incidents: one for each fault, however often it is sent."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Row, bindparam, delete, func, insert, select, update
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts import grouping, listing, records
from oncall_memory.alerts.grouping import Arrival
from oncall_memory.alerts.jobs import AlertJobs
from oncall_memory.alerts.listing import AlertFilters
from oncall_memory.alerts.models import (
    Alert,
    AlertPage,
    Delivery,
    Episode,
    Fault,
    OpenIncidents,
    Receipt,
    digest,
)
from oncall_memory.alerts.tables import alerts, episodes, received
from oncall_memory.db.database import Database
from oncall_memory.masking.secrets import mask
from oncall_memory.records import rows
from oncall_memory.records.intake import masked
from oncall_memory.records.ledger import load_entry
from oncall_memory.records.tables import incidents

_KEPT_DESCRIPTION = 2_000  # characters, with each alert


class Alerts:
    def __init__(self, database: Database, jobs: AlertJobs) -> None:
        self._database = database
        self._jobs = jobs

    async def receive(self, delivery: Delivery) -> Receipt:
        """Stored, with the jobs that diagnose it, when this returns."""
        delivery = await asyncio.to_thread(_masked, delivery)
        await self._jobs.queue.prepare()
        async with self._database.writing() as (connection, change):
            reception = _Reception(connection, change, delivery)
            await self._jobs.add(connection, await reception.run())
        touched = list(dict.fromkeys([*reception.created, *reception.touched]))
        return Receipt(
            id=next(iter(touched), None), created=bool(reception.created), incidents=touched
        )

    async def episode(self, incident_id: str) -> Episode | None:
        async with self._database.snapshot() as connection:
            found = await connection.execute(select(episodes).where(episodes.c.id == incident_id))
            if (episode := found.mappings().first()) is None:
                return None
            first = await listing.alerts_of(connection, incident_id, AlertFilters())
        return Episode.model_validate({**episode, **dict(first)})

    async def search(self, incident_id: str, filters: AlertFilters) -> AlertPage:
        """Return a page of an incident's alerts."""
        async with self._database.snapshot() as connection:
            entry = await load_entry(connection, incident_id)
            return await listing.alerts_of(connection, entry.incident.id, filters)

    async def open_incidents(self, limit: int) -> OpenIncidents:
        async with self._database.snapshot() as connection:
            return await listing.open_incidents(connection, limit)

    async def expire(self, before: datetime) -> None:
        """Forget the old, stopped alerts of closed incidents. Records keep their symptoms."""
        closed = select(incidents.c.id).where(incidents.c.status != "open")
        old = func.greatest(alerts.c.starts_at, alerts.c.ends_at) < before
        async with self._database.transaction() as connection:
            await connection.execute(
                delete(alerts).where(old, ~alerts.c.firing, alerts.c.episode.in_(closed))
            )
            stored = select(alerts).where(alerts.c.key == received.c.key).exists()
            await connection.execute(delete(received).where(received.c.at < before, ~stored))


class _Reception:
    """One delivery, under the ledger's write lock."""

    def __init__(self, connection: AsyncConnection, change: int, delivery: Delivery) -> None:
        self._connection = connection
        self._change = change
        self._delivery = delivery
        self.created: list[str] = []
        self.touched: dict[str, str | None] = {}  # episodes, with any doubt about their end
        self._begun: set[str] = set()
        self._joined: set[str] = set()

    async def run(self) -> list[str]:
        """Returns the episodes that now have something to be done or said."""
        arrivals = await self._update_known()
        if self._delivery.named:
            for arrival in arrivals:
                arrival.home = arrival.fault.record.id
        elif arrivals:
            await grouping.place(self._connection, arrivals)
        together = defaultdict(list)
        for arrival in arrivals:
            together[arrival.home or arrival.storm or arrival.hashes["fault"]].append(arrival)
        for some in together.values():
            await self._add(some)
        if self._delivery.note:
            await self._add_note()
        await self._follow_group()
        changed = await records.refresh(
            self._connection, self.touched, self._joined, self._delivery.source
        )
        return [*self._begun, *changed]

    async def _update_known(self) -> list[Arrival]:
        """Bring the stored alerts up to date, and return the others."""
        connection, delivery = self._connection, self._delivery
        keys = [alert.key for fault in delivery.faults for alert in fault.alerts]
        stored = select(*alerts.c["key", "episode", "firing", "changed_at", "fault", "group_key"])
        stored = stored.add_columns(incidents.c.status).select_from(
            alerts.join(episodes).join(incidents)
        )
        found = await connection.execute(stored.where(rows.among(alerts.c.key, keys)))
        known = {row.key: row for row in found}
        ever = select(received.c.key).where(rows.among(received.c.key, keys))
        deleted = set(await connection.scalars(ever)) - known.keys()

        arrivals, updates, reborn = [], [], []
        for fault in delivery.faults:
            fresh, beside, grouped = [], set(), self._grouped_by(fault)
            for alert in {alert.key: alert for alert in fault.alerts}.values():
                if (row := known.get(alert.key)) is None:
                    fresh += [alert] if alert.firing or alert.key not in deleted else []
                elif (
                    alert.firing and not row.firing and row.status != "open" and not delivery.named
                ):
                    reborn.append(alert.key)  # an outage again, which needs an open incident
                    fresh.append(alert)
                else:
                    self.touched[row.episode] = self.touched.get(row.episode) or fault.doubt
                    beside |= {row.episode} if alert.firing else set()
                    if _is_news(alert, row, grouped):
                        updates.append({"stored": alert.key, **_state(alert), **grouped})
            arrivals += [Arrival(delivery.source, fault, fresh, beside)] if fresh else []
        if updates:
            each = update(alerts).where(alerts.c.key == bindparam("stored"))
            await connection.execute(each, updates)
        if reborn:
            await connection.execute(delete(alerts).where(rows.among(alerts.c.key, reborn)))
        return arrivals

    async def _add(self, arrivals: Sequence[Arrival]) -> None:
        connection, first = self._connection, arrivals[0]
        home, created = await records.take_in(connection, self._change, arrivals, self._delivery)
        begun = await records.begin_episode(connection, home, storm=first.storm)
        self.created += [home] if created else []
        (self._begun if begun else self._joined).add(home)
        self.touched[home] = first.fault.doubt
        added = [
            {
                "key": alert.key,
                "episode": home,
                "starts_at": alert.starts_at,
                "text": records.label(arrival, alert),
                "seen": {
                    "title": arrival.fault.record.title,
                    "service": arrival.fault.record.service,
                    "description": arrival.fault.record.description[:_KEPT_DESCRIPTION],
                    "symptom": records.symptom(arrival, alert),
                },
                **_state(alert),
                **self._grouped_by(arrival.fault),
            }
            for arrival in arrivals
            for alert in arrival.fresh
        ]
        await connection.execute(insert(alerts), added)
        now = datetime.now(UTC)
        keys = [{"key": row["key"], "at": now} for row in added]
        await connection.execute(postgresql.insert(received).on_conflict_do_nothing(), keys)

    async def _add_note(self) -> None:
        """It goes where its incident's alert is, which a merge may have moved."""
        connection, record = self._connection, self._delivery.record
        key = digest(record.id, "")
        home = await connection.scalar(select(alerts.c.episode).where(alerts.c.key == key))
        exists = select(incidents.c.id).where(incidents.c.id == (home or record.id))
        if not (known := await connection.scalar(exists)):
            if await connection.scalar(select(received.c.key).where(received.c.key == key)):
                return  # its incident was deleted
            self.created.append(record.id)
        await records.add_note(connection, self._change, known or record.id, self._delivery)
        self.touched.setdefault(known or record.id)

    async def _follow_group(self) -> None:
        """A group's last notice leaves out alerts whose end was sent before, or was lost."""
        connection, delivery = self._connection, self._delivery
        groups = {self._grouped_by(fault)["group_key"] for fault in delivery.faults}
        ours = rows.among(alerts.c.group_key, groups)
        if delivery.ended and not delivery.truncated:
            ends = [a.ends_at for fault in delivery.faults for a in fault.alerts if a.ends_at]
            end = update(alerts).where(ours, alerts.c.firing)
            if ends:  # a late copy of the notice must not end a later outage
                end = end.where(alerts.c.starts_at <= max(ends)).values(ends_at=max(ends))
            self._touch(
                await connection.scalars(end.values(firing=False).returning(alerts.c.episode))
            )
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

    def _grouped_by(self, fault: Fault) -> dict[str, str]:
        source = self._delivery.source
        group = digest(source, fault.scope, self._delivery.group)
        return {**grouping.hashes(source, fault), "group_key": group}


def _masked(delivery: Delivery) -> Delivery:
    faults = [
        replace(
            fault,
            record=masked(fault.record),
            alerts=[replace(a, text=mask(a.text), place=mask(a.place)) for a in fault.alerts],
        )
        for fault in delivery.faults
    ]
    note = delivery.note and replace(delivery.note, text=mask(delivery.note.text))
    return replace(delivery, faults=faults, note=note)


def _state(alert: Alert) -> dict[str, object]:
    return {"firing": alert.firing, "ends_at": alert.ends_at, "changed_at": alert.changed_at}


def _is_news(alert: Alert, stored: Row[Any], grouped: dict[str, str]) -> bool:
    """Without dates the latest word holds: after a gap, Prometheus repeats a live alert's start."""
    if alert.changed_at and stored.changed_at:
        # Of two events with one date, the end is the later.
        return (alert.changed_at, not alert.firing) > (stored.changed_at, not stored.firing)
    now = (alert.firing, grouped["fault"], grouped["group_key"])
    return now != (stored.firing, stored.fault, stored.group_key)
