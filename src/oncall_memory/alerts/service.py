"""Turns alerts into open incidents, queues the jobs that answer them, and lists both."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts.models import (
    AlertFilters,
    AlertPage,
    Delivery,
    Episode,
    OpenIncident,
    OpenIncidents,
    Receipt,
)
from oncall_memory.alerts.receiving import DeliveryWriter, refresh_episodes
from oncall_memory.alerts.tables import alerts, episodes, received
from oncall_memory.db.database import Database
from oncall_memory.jobs.queues import JobQueue
from oncall_memory.records.ledger import load_entry
from oncall_memory.records.models import Remedy
from oncall_memory.records.rows import among
from oncall_memory.records.tables import events, incidents, revisions


class Alerts:
    """Stores and lists monitoring alerts, grouped into incidents by rule and service."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.queue = JobQueue(database, "alerts")

    async def receive(self, delivery: Delivery) -> Receipt:
        """Store a webhook's alerts, and queue jobs to diagnose them and notify Slack."""
        await self.queue.prepare()
        async with self._database.writing() as (connection, change):
            writer = DeliveryWriter(connection, change, delivery)
            await self.add_jobs(connection, await writer.write())
        ids = list(dict.fromkeys([*writer.created, *writer.touched]))
        return Receipt(id=next(iter(ids), None), created=bool(writer.created), incidents=ids)

    async def add_jobs(self, connection: AsyncConnection, ids: Iterable[str]) -> None:
        """Queue a diagnose-and-notify job for each of these incidents that has none pending."""
        idle = update(episodes).where(among(episodes.c.id, ids), ~episodes.c.pending)
        for id in await connection.scalars(idle.values(pending=True).returning(episodes.c.id)):
            await self.queue.add(connection, id)

    async def pending(self) -> set[str]:
        """Return the ids of incidents whose alerts await a diagnosis or a Slack message."""
        async with self._database.reading() as connection:
            return set(await connection.scalars(select(episodes.c.id).where(episodes.c.pending)))

    async def recover(self) -> None:
        """Queue again any pending alert jobs that were lost, as after restoring a backup."""
        if (pending := await self.pending()) and (lost := pending - await self.queue.unfinished()):
            async with self._database.transaction() as connection:
                for id in lost:
                    await self.queue.add(connection, id)

    async def episode(self, incident_id: str) -> Episode | None:
        """Return an incident's alerts and whether they still fire, or None if it has none."""
        async with self._database.snapshot() as connection:
            found = await connection.execute(select(episodes).where(episodes.c.id == incident_id))
            if (episode := found.mappings().first()) is None:
                return None
            first = await _page(connection, incident_id, AlertFilters())
        return Episode.model_validate({**episode, **dict(first)})

    async def search(self, incident_id: str, filters: AlertFilters) -> AlertPage:
        """Return a page of an incident's alerts."""
        async with self._database.snapshot() as connection:
            entry = await load_entry(connection, incident_id)
            return await _page(connection, entry.incident.id, filters)

    async def open_incidents(self, limit: int) -> OpenIncidents:
        """List open incidents, with those being worked on first and those no longer firing last."""
        columns = incidents.c
        edited = select(revisions.c.number).where(
            revisions.c.incident_id == columns.id, revisions.c.kind.in_(("opened", "updated"))
        )
        discussed = select(events.c.number).where(
            events.c.incident_id == columns.id, events.c.kind.in_(("note", "merged", "split"))
        )
        worked_on = (edited.exists() | discussed.exists()).label("worked_on")
        query = (
            select(columns.id, columns.service, episodes.c.firing, worked_on)
            .add_columns(
                *(columns.record[n].label(n) for n in ("title", "occurred_at", "remedies"))
            )
            .add_columns(func.coalesce(episodes.c.firings, 0).label("firings"))
            .select_from(incidents.outerjoin(episodes))
            .where(columns.status == "open")
            .order_by(
                worked_on.desc(), episodes.c.firing.is_(False), columns.listed_at.desc(), columns.id
            )
        )
        async with self._database.snapshot() as connection:
            found = await connection.execute(query.limit(limit))
            total = await connection.scalar(select(func.count()).where(columns.status == "open"))
        items = [
            OpenIncident(**row._mapping, failed=sum(Remedy(**r).failed for r in row.remedies or ()))
            for row in found
        ]
        return OpenIncidents(items=items, total=total or 0)

    async def expire(self, before: datetime) -> None:
        """Delete closed incidents' alerts that stopped firing before this time."""
        closed = select(incidents.c.id).where(incidents.c.status != "open")
        old = func.greatest(alerts.c.starts_at, alerts.c.ends_at) < before
        async with self._database.transaction() as connection:
            await connection.execute(
                delete(alerts).where(old, ~alerts.c.firing, alerts.c.episode.in_(closed))
            )
            stored = select(alerts).where(alerts.c.key == received.c.key).exists()
            await connection.execute(delete(received).where(received.c.at < before, ~stored))


async def recount_alerts(connection: AsyncConnection, incident_id: str) -> None:
    """Update an incident's alert state after some of its alerts were deleted."""
    any_left = select(alerts).where(alerts.c.episode == incident_id).exists()
    await connection.execute(delete(episodes).where(episodes.c.id == incident_id, ~any_left))
    await refresh_episodes(connection, {incident_id: None})


async def _page(connection: AsyncConnection, incident_id: str, filters: AlertFilters) -> AlertPage:
    """Load a page of an incident's alerts, interleaved by rule so that rare ones show early."""
    seen = (alerts.c.seen[name].as_string() for name in ("title", "service", "description"))
    searched = func.concat_ws(" ", alerts.c.text, *seen)
    wanted = [searched.icontains(word, autoescape=True) for word in filters.q.split()]
    wanted.append(alerts.c.episode == incident_id)
    by_time = (alerts.c.starts_at, alerts.c.text, alerts.c.key)
    query = (
        select(*alerts.c["key", "firing", "starts_at", "text"])
        .where(*wanted)
        .order_by(
            func.row_number().over(partition_by=alerts.c.rule, order_by=by_time),
            func.count().over(partition_by=alerts.c.rule),
            *by_time,
        )
    )
    found = await connection.execute(query.limit(filters.limit).offset(filters.offset))
    total = await connection.scalar(select(func.count()).where(*wanted))
    return AlertPage.model_validate({"alerts": map(dict, found.mappings()), "total": total})
