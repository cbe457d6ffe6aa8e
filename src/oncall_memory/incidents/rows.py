"""Entries to and from their rows."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC
from typing import Any

from sqlalchemy import ColumnElement, Row, Text, any_, cast, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.incidents import tables
from oncall_memory.incidents.entries import Entry
from oncall_memory.incidents.model import Incident
from oncall_memory.incidents.revisions import Revision

_columns = tables.incidents.c
_record = cast(_columns.record, Text).label("record")  # as text, to be parsed off the event loop

REMEMBERED = select(_record, _columns.log_digest.label("logs"))
WHOLE = select(_record, _columns.logs)
_ENTRY = WHOLE.add_columns(
    *_columns["log_digest", "corrected", "revision", "created_at", "updated_at"]
)


def among(column: ColumnElement[str], values: Iterable[str]) -> ColumnElement[bool]:
    """Like IN, with one parameter however many the values."""
    return column == any_(literal(list(values), ARRAY(Text)))


def to_incident(row: Row[Any]) -> Incident:
    return Incident.model_validate_json(row.record).model_copy(update={"logs": row.logs})


async def to_incidents(rows: Sequence[Row[Any]]) -> list[Incident]:
    return await asyncio.to_thread(lambda: [to_incident(row) for row in rows]) if rows else []


async def load(connection: AsyncConnection, ids: Iterable[str]) -> dict[str, Entry]:
    rows = (await connection.execute(_ENTRY.where(among(_columns.id, ids)))).all()
    return {
        incident.id: Entry(
            incident,
            row.log_digest,
            frozenset(row.corrected),
            row.revision,
            row.created_at.astimezone(UTC),
            row.updated_at.astimezone(UTC),
        )
        for row, incident in zip(rows, await to_incidents(rows), strict=True)
    }


async def load_revisions(
    connection: AsyncConnection, ids: Iterable[str]
) -> dict[str, list[Revision]]:
    table = tables.revisions
    query = select(table).where(among(table.c.incident_id, ids)).order_by(table.c.number)
    found = defaultdict(list)
    for row in (await connection.execute(query)).mappings():
        revision = Revision.model_validate({**row, "at": row["at"].astimezone(UTC)})
        found[row["incident_id"]].append(revision)
    return found


async def store(connection: AsyncConnection, entries: Sequence[Entry], change: int) -> None:
    rows = await asyncio.to_thread(lambda: [_to_row(entry, change) for entry in entries])
    statement = insert(tables.incidents)
    replacing = {name: statement.excluded[name] for name in rows[0] if name != "id"}
    await connection.execute(statement.on_conflict_do_update(None, ["id"], set_=replacing), rows)
    await connection.execute(
        insert(tables.revisions),
        [
            {"incident_id": entry.incident.id, **revision.model_dump()}
            for entry in entries
            for revision in entry.unsaved
        ],
    )


def _to_row(entry: Entry, change: int) -> dict[str, Any]:
    incident = entry.incident
    return {
        "id": incident.id,
        "record": incident.model_dump(mode="json", exclude={"logs"}),
        "logs": incident.logs,
        "log_digest": entry.log_digest,
        "corrected": sorted(entry.corrected),
        "revision": entry.revision,
        "change": change,
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "status": incident.status,
        "service": incident.service,
        "category": incident.category,
        "listed_at": incident.occurred_at or incident.resolved_at or entry.created_at,
        "words": _words(entry.remembered),
    }


def _words(incident: Incident) -> str:
    """Each word once, so that a search scans little even where the write-up is long."""
    parts = [
        incident.id,
        incident.title,
        incident.service,
        incident.description,
        *incident.symptoms,
        incident.root_cause,
        *incident.contributing_factors,
        *(text for remedy in incident.remedies for text in (remedy.action, remedy.note)),
        incident.category,
        *incident.tags,
        incident.narrative,
        incident.logs,
    ]
    return " ".join(dict.fromkeys(" ".join(filter(None, parts)).casefold().split()))
