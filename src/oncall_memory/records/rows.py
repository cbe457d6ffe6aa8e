"""Reads and writes the rows of records and their revisions."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    Text,
    any_,
    bindparam,
    cast,
    exists,
    func,
    literal,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, aggregate_order_by, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.records import tables
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import abridged, size_of
from oncall_memory.records.models import Incident
from oncall_memory.records.revisions import Revision
from oncall_memory.records.search import search_columns

UNLISTED = {"logs", "narrative", "extra", "findings", "action_items", "rulings"}
_LISTED_WHOLE = 20_000  # characters, up to which a list reads the record itself

_columns = tables.incidents.c
_history = tables.revisions.c
_record = cast(_columns.record, Text).label("record")  # as text, to be parsed off the event loop

REMEMBERED = select(_record, _columns.log_digest.label("logs"))
WHOLE = select(_record, _columns.logs)
# An open incident's notes are on its timeline alone. Any other has them in its write-up.
_events = tables.events.c
_is_note = (_events.incident_id == _columns.id) & (_events.kind == "note")
_has_open_notes = _is_note & (_columns.status == "open")
_notes = func.string_agg(_events.text, aggregate_order_by(literal("\n"), _events.number))
SEARCHED = REMEMBERED.add_columns(
    _columns.id, select(_notes).where(_has_open_notes).scalar_subquery().label("notes")
)
_ENTRY = WHOLE.add_columns(
    *_columns["log_digest", "corrected", "revision", "created_at", "updated_at"]
)


def among(column: ColumnElement[str], values: Iterable[str]) -> ColumnElement[bool]:
    """Build the condition `column IN values`, with one parameter however many the values."""
    return column == any_(literal(list(values), ARRAY(Text)))


def to_incident(row: Row[Any]) -> Incident:
    return Incident.model_validate_json(row.record).model_copy(update={"logs": row.logs})


async def to_incidents(rows: Sequence[Row[Any]]) -> list[Incident]:
    return await asyncio.to_thread(lambda: [to_incident(row) for row in rows]) if rows else []


async def load(connection: AsyncConnection, ids: Iterable[str]) -> dict[str, Entry]:
    """Load the stored incidents with these ids, keyed by id. Unknown ids are left out."""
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
    """Load every revision of each of these records, oldest first."""
    query = _select_revisions(_history.changes).where(among(_history.incident_id, ids))
    rows = (await connection.execute(query)).all()
    found = defaultdict(list)
    for row, revision in zip(rows, await asyncio.to_thread(_to_revisions, rows), strict=True):
        found[row.incident_id].append(revision)
    return found


async def load_summaries(connection: AsyncConnection, key: str, numbers: range) -> list[Revision]:
    """Load a range of revisions of the incident with id `key`, with long values truncated."""
    query = _select_revisions(func.coalesce(_history.summary, _history.changes)).where(
        _history.incident_id == key, _history.number.between(numbers.start, numbers.stop - 1)
    )
    rows = (await connection.execute(query)).all()
    return await asyncio.to_thread(lambda: [r.summary() for r in _to_revisions(rows)])


async def store(connection: AsyncConnection, entries: Sequence[Entry], change: int) -> None:
    """Write incidents and their new revisions to Postgres. `change` is the write's number."""
    rows = await asyncio.to_thread(lambda: [_to_row(entry, change) for entry in entries])
    statement = insert(tables.incidents)
    replacing = {name: statement.excluded[name] for name in rows[0] if name != "id"}
    await connection.execute(statement.on_conflict_do_update(None, ["id"], set_=replacing), rows)
    history = await asyncio.to_thread(
        lambda: [_to_revision_row(e.incident.id, r) for e in entries for r in e.unsaved]
    )
    await connection.execute(insert(tables.revisions), history)
    if open_ids := [entry.incident.id for entry in entries if entry.incident.status == "open"]:
        await index_notes(connection, open_ids)


async def store_findings(connection: AsyncConnection, incident: Incident, change: int) -> None:
    """Save the facts extracted from an incident's write-up, without adding a revision."""
    record = incident.model_dump(mode="json", exclude={"logs"})
    this = update(tables.incidents).where(_columns.id == incident.id)
    await connection.execute(
        this.values(record=record, change=change, summary=_derived_columns(incident)["summary"])
    )


async def index_notes(connection: AsyncConnection, ids: Iterable[str]) -> None:
    """Add these incidents' timeline notes to the full-text search index, if they are open."""
    noted = update(tables.incidents).where(among(_columns.id, ids), exists().where(_has_open_notes))
    if (await connection.execute(noted.values(derived=None))).rowcount:
        await derive_missing(connection)


async def derive_missing(connection: AsyncConnection) -> None:
    """Recompute the full-text search and summary columns of incidents where they are stale."""
    stale = _columns.derived.is_distinct_from(_columns.revision)
    batch = SEARCHED.where(stale).limit(200).with_for_update()
    fill = update(tables.incidents).where(_columns.id == bindparam("key"))

    def derive(rows: Sequence[Row[Any]]) -> list[dict[str, Any]]:
        return [{"key": row.id, **_derived_columns(to_incident(row), row.notes)} for row in rows]

    while rows := (await connection.execute(batch)).all():
        values = await asyncio.to_thread(derive, rows)
        await connection.execute(fill.values(derived=_columns.revision), values)


def _select_revisions(changes: ColumnElement[Any]) -> Select[Any]:
    about = _history["incident_id", "number", "at", "kind", "author"]
    return select(*about, cast(changes, Text).label("changes")).order_by(_history.number)


def _to_revisions(rows: Sequence[Row[Any]]) -> list[Revision]:
    return [
        Revision.model_validate(
            {**row._mapping, "at": row.at.astimezone(UTC), "changes": json.loads(row.changes)}
        )
        for row in rows
    ]


def _to_revision_row(key: str, revision: Revision) -> dict[str, Any]:
    short = revision.summary()
    summary = short.model_dump()["changes"] if any(c.cut for c in short.changes) else None
    return {"incident_id": key, **revision.model_dump(), "summary": summary}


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
        "derived": entry.revision,
        **_derived_columns(entry.remembered),
    }


def _derived_columns(remembered: Incident, notes: str | None = None) -> dict[str, Any]:
    """Compute an incident row's search columns, and a short summary if the record is long."""
    summary, short = None, abridged(remembered)
    if short is not remembered or size_of(remembered) > _LISTED_WHOLE:
        summary = short.model_dump(mode="json", exclude=UNLISTED)
        summary["cut"] = [name for name, value in remembered if getattr(short, name) != value]
    return {
        "duplicate_of": remembered.duplicate_of,
        "summary": summary,
        **search_columns(remembered, notes),
    }
