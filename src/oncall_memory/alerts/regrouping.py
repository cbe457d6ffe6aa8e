"""Finds open incidents that may be the same outage, and merges or splits them on request."""

import asyncio
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, func, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts import receiving
from oncall_memory.alerts.models import RelatedIncident
from oncall_memory.alerts.receiving import MOST_SYMPTOMS, TOGETHER
from oncall_memory.alerts.service import Alerts
from oncall_memory.alerts.tables import alerts, episodes
from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.records import entries, rows
from oncall_memory.records.combining import merged_values
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import MaskedRecord, digest_of
from oncall_memory.records.ledger import load_entry, save_entry
from oncall_memory.records.models import MAX_ITEMS, MAX_TITLE, Incident
from oncall_memory.records.names import Services
from oncall_memory.records.retries import IdempotentRequest
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import incidents
from oncall_memory.records.timeline import Event, append, copy_events

_MOST_RELATED = 20
_SPARE_SYMPTOMS = 100  # for the title and description of a merged incident


class Regrouping:
    """Merges open incidents, and splits alerts off them."""

    def __init__(self, database: Database, alerts: Alerts, services: Services) -> None:
        self._database = database
        self._alerts = alerts
        self._services = services

    async def related(self, incident: Incident) -> list[RelatedIncident]:
        """List incidents that may be the same outage, by alert group or by service and time."""
        ours, theirs, columns = alerts.alias(), alerts.alias(), incidents.c
        mine = select(
            ours.c.group_key,
            func.min(ours.c.starts_at).label("first"),
            func.max(ours.c.starts_at).label("last"),
            func.bool_or(ours.c.firing).label("firing"),
        )
        groups = mine.where(ours.c.episode == incident.id).group_by(ours.c.group_key).subquery()
        near = theirs.c.starts_at.between(groups.c.first - TOGETHER, groups.c.last + TOGETHER)
        grouped = columns.id.in_(
            select(theirs.c.episode).where(
                theirs.c.group_key == groups.c.group_key,
                or_(near, theirs.c.firing & groups.c.firing),
            )
        )
        began = incident.occurred_at or datetime.now(UTC)
        meanwhile = columns.listed_at.between(began - TOGETHER, began + TOGETHER)
        query = (
            select(*columns["id", "service", "status"], grouped.label("grouped"))
            .add_columns(columns.record["title"].as_string().label("title"))
            .where(columns.id != incident.id, columns.status != "retired", grouped | meanwhile)
            .order_by(columns.listed_at.desc(), columns.id)
            .limit(MAX_ITEMS)
        )
        async with self._database.reading() as connection:
            found = (await connection.execute(query)).all()
        related = []
        for row in found:
            if self._services.same(row.service, incident.service):
                related.append(RelatedIncident(**row._mapping, reason="On the same service"))
            elif row.grouped:
                related.append(RelatedIncident(**row._mapping, reason="In the same alert group"))
        return related[:_MOST_RELATED]

    async def merge(self, incident_id: str, into: str, *, actor: Actor) -> str:
        """Merge an open incident into the incident `into`, retire it, and return `into`'s id.

        Alerts, notes and fields that `into` already has are not added again.
        """
        author, now = actor.author, datetime.now(UTC)
        request = await IdempotentRequest.of(actor, [incident_id, into])
        await self._alerts.queue.prepare()
        async with self._database.writing() as (connection, change):
            if first := await request.earlier(connection, ["merge"]):
                return str(first.incident_id)
            source, target = [await _load_open(connection, id) for id in (incident_id, into)]
            entries.expect(source, actor.expected_revision)
            old, new = source.incident.id, target.incident.id
            if old == new:
                raise InputError("into: an incident cannot be merged into itself", field="into")
            await copy_events(connection, old, new)
            for id, other, text in (
                (new, old, f"Took over “{source.incident.title}”."),
                (old, new, f"Merged into “{target.incident.title}”."),
            ):
                event = Event(at=now, kind="merged", author=author, text=text, about=other)
                await append(connection, id, event)

            given = source.incident
            alerted = await connection.scalar(select(episodes.c.id).where(episodes.c.id == old))
            if alerted:  # two storms may not fit one record, and every alert is kept beside it
                room = MAX_ITEMS - _SPARE_SYMPTOMS - len(target.incident.symptoms)
                given = given.model_copy(update={"symptoms": given.symptoms[: max(room, 0)]})
            values = await asyncio.to_thread(merged_values, target.incident, given)
            digest = await digest_of(values["logs"]) if "logs" in values else ""
            merged = await asyncio.to_thread(
                entries.revised, target, values, "merged", author, log_digest=digest
            )
            await save_entry(connection, merged, change)
            if not merged.unsaved:  # saving would have done it
                await rows.index_notes(connection, [new])
            gone = entries.revised(source, {"duplicate_of": new}, "merged", author)
            gone = entries.revised(gone, {"status": "retired"}, "retired", author)
            await save_entry(connection, gone, change)
            await request.done(connection, "merge", new)

            if alerted:
                await receiving.begin_episode(connection, new, announced=True)
                move = update(alerts).where(alerts.c.episode == old).values(episode=new)
                first_home = func.coalesce(alerts.c.merged_from, old)
                await connection.execute(move.values(merged_from=first_home))
                await connection.execute(delete(episodes).where(episodes.c.id == old))
                changed = await receiving.refresh_episodes(connection, {new: None})
                await self._alerts.add_jobs(connection, changed)
        return new

    async def split(self, incident_id: str, keys: Collection[str], *, actor: Actor) -> str:
        """Move the alerts with these `keys` to a new incident, and return its id."""
        author, now = actor.author, datetime.now(UTC)
        request = await IdempotentRequest.of(actor, [incident_id, sorted(keys)])
        await self._alerts.queue.prepare()
        async with self._database.writing() as (connection, change):
            if first := await request.earlier(connection, ["split"]):
                return str(first.incident_id)
            entry = await _load_open(connection, incident_id)
            entries.expect(entry, actor.expected_revision)
            old, keys = entry.incident.id, set(keys)
            query = select(alerts).where(alerts.c.episode == old).order_by(alerts.c.starts_at)
            held = (await connection.execute(query)).all()
            leaving = [row for row in held if row.key in keys]
            if len(leaving) != len(keys):
                raise InputError("alerts: not all of these are this incident's", field="alerts")
            if len(leaving) == len(held):
                raise InputError("alerts: leave at least one with this incident", field="alerts")

            new = await receiving.free_id(connection, "split", keys)
            record = MaskedRecord(_record_of(new, leaving), "")
            await save_entry(connection, entries.created(record, "alerted", author), change)
            await receiving.begin_episode(connection, new)
            move = update(alerts).where(rows.among(alerts.c.key, keys)).values(episode=new)
            await connection.execute(move.values(merged_from=None))
            staying = {_symptom(row) for row in held if row.key not in keys}
            left = set(map(_symptom, leaving)) - staying
            symptoms = [line for line in entry.incident.symptoms if line not in left]
            revised = entries.revised(entry, {"symptoms": symptoms}, "alerted", author)
            await save_entry(connection, revised, change)

            for id, other, text in (
                (old, new, f"Split off “{record.incident.title}”."),
                (new, old, f"Split from “{entry.incident.title}”."),
            ):
                event = Event(at=now, kind="split", author=author, text=text, about=other)
                await append(connection, id, event)
            changed = await receiving.refresh_episodes(connection, dict.fromkeys((old, new)))
            await self._alerts.add_jobs(connection, [new, *changed])
            await request.done(connection, "split", new)
        return new


async def _load_open(connection: AsyncConnection, incident_id: str) -> Entry:
    entry = await load_entry(connection, incident_id)
    if (incident := entry.incident).status != "open":
        raise ConflictError(f"{incident.id} is {incident.status}. Only open ones are regrouped.")
    return entry


def _symptom(row: Any) -> str:
    return str(row.seen["symptom"] if row.seen else row.text)


def _record_of(id: str, leaving: list[Any]) -> Incident:
    """Build a new incident from the alert rows, `leaving`, that are split off another."""
    seen = leaving[0].seen or {"title": leaving[0].text[:MAX_TITLE]}
    services = {(row.seen or {}).get("service") for row in leaving}
    lines = [line for line in dict.fromkeys(map(_symptom, leaving)) if line != seen["title"]]
    return Incident(
        id=id,
        title=seen["title"],
        service=services.pop() if len(services) == 1 else None,
        description=seen.get("description", ""),
        symptoms=lines[:MOST_SYMPTOMS],
        occurred_at=leaving[0].starts_at,
        status="open",
    )
