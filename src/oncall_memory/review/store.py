"""Stores the causes and fixes found in postmortems, and people's reviews of them.

What is only read from a write-up makes no revision: nobody said anything new.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, Select, exists, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.records import entries, rows
from oncall_memory.records.decisions import IN_FORCE, Edit, NewDecision, in_force, store
from oncall_memory.records.entries import Entry
from oncall_memory.records.ledger import load_entry
from oncall_memory.records.models import Finding, Incident, Remedy
from oncall_memory.records.retries import IdempotentRequest
from oncall_memory.records.revisions import AUTOMATIC_KINDS, Actor
from oncall_memory.records.tables import decisions, incidents
from oncall_memory.review.decisions import ReviewDecision, decided, rejected_by
from oncall_memory.review.tables import write_ups

_state = write_ups.c
_both = incidents.outerjoin(write_ups)
_is_stale = _state.change.is_distinct_from(incidents.c.change)
_has_write_up = incidents.c.record["narrative"].as_string().is_not(None)
EVER_READ = _state.change.is_not(None)
UNREAD = _is_stale & (EVER_READ | _has_write_up)  # new, or changed since it was read
TO_REVIEW = _state.to_review & ~_is_stale
_is_reviewed = exists().where(
    decisions.c.incident_id == incidents.c.id, decisions.c.kind == "review", IN_FORCE
)
FOR_THE_MODEL = TO_REVIEW & ~_state.asked_model & ~_is_reviewed
_WRITE_UPS = rows.REMEMBERED.add_columns(
    *incidents.c["revision", "change", "corrected"], *_state["digest", "asked_model"]
).select_from(_both)


@dataclass(frozen=True)
class StoredWriteUp:
    """An incident with a postmortem, and whether that has been analysed and reviewed yet."""

    incident: Incident
    revision: int
    change: int
    corrected: frozenset[str]  # the fields that a person changed
    is_read: bool  # this very text has its findings
    asked_model: bool
    is_reviewed: bool
    rejected: list[str]  # digests of findings, so that they are not offered again


class ReviewCounts(NamedTuple):
    to_review: int
    reviewed: int
    unread: int


class FindingStore:
    """Stores the causes and fixes found in write-ups, and people's reviews of them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def counts(self) -> ReviewCounts:
        done = _is_reviewed & ~_state.to_review
        counted = (func.count().filter(which) for which in (TO_REVIEW, done, UNREAD))
        async with self._database.reading() as connection:
            return ReviewCounts(
                *(await connection.execute(select(*counted).select_from(_both))).one()
            )

    async def page(
        self, which: ColumnElement[bool], limit: int, offset: int = 0
    ) -> list[StoredWriteUp]:
        """Return the write-ups that meet a condition, such as `TO_REVIEW`, the newest first."""
        query = _WRITE_UPS.where(which).order_by(incidents.c.listed_at.desc(), incidents.c.id)
        async with self._database.snapshot() as connection:
            return await _select_write_ups(connection, query.limit(limit).offset(offset))

    async def get(self, incident_id: str) -> StoredWriteUp:
        async with self._database.snapshot() as connection:
            return await _load_write_up(connection, await load_entry(connection, incident_id))

    async def save(
        self,
        read: Sequence[StoredWriteUp],
        values: Mapping[str, Mapping[str, Any]],
        *,
        asked_model: bool = False,
    ) -> None:
        """Store the field `values` extracted from write-ups, and mark those as processed.

        `values` is keyed by incident id. Fields that a person set are kept. An incident that
        changed meanwhile is skipped, and so is processed again later.
        """
        async with self._database.writing() as (connection, change):
            ids = [write_up.incident.id for write_up in read]
            now = select(incidents.c.id, incidents.c.change).where(rows.among(incidents.c.id, ids))
            changes = dict((await connection.execute(now)).tuples().all())
            for write_up in read:
                incident = write_up.incident
                if changes.get(incident.id) != write_up.change:
                    continue
                merged = _with_values(write_up, values.get(incident.id, {}))
                if merged != incident:
                    await rows.store_findings(connection, merged, change)
                    write_up = replace(write_up, incident=merged, change=change)
                await _save_progress(connection, write_up, asked_model)

    async def review(self, incident_id: str, review: ReviewDecision, *, actor: Actor) -> Incident:
        """Save the sentences that a reviewer accepted as an incident's cause and remedies.

        The other suggested sentences are dropped. Returns the updated incident.
        """
        request = await IdempotentRequest.of(actor, [incident_id, review])
        async with self._database.writing() as (connection, change):
            entry = await load_entry(connection, incident_id)
            if await request.earlier(connection, ["review"]):
                return entry.incident
            entries.expect(entry, actor.expected_revision)
            incident, before = entry.incident, await _load_write_up(connection, entry)
            values = decided(incident, review, await _imported_remedies(connection, entry))
            if not before.is_reviewed or incident.model_copy(update=values) != incident:
                details = {
                    "rejected": sorted(map(_finding_digest, rejected_by(review, incident.findings)))
                }
                new = NewDecision("review", review.summary(), [Edit(incident, values)], details)
                await store(connection, change, new, actor)
                entry = await load_entry(connection, incident.id)
            await _save_progress(connection, await _load_write_up(connection, entry))
            await request.done(connection, "review", incident.id)
        return entry.incident

    async def last_review(self, incident_id: str, actor: Actor) -> str:
        """Return the id of the latest review of an incident's write-up that was not undone."""
        async with self._database.snapshot() as connection:
            entry = await load_entry(connection, incident_id)
            entries.expect(entry, actor.expected_revision)
            reviews = await in_force(connection, "review", [entry.incident.id])
        if not reviews:
            raise ConflictError("This incident has no review to undo.")
        return str(reviews[entry.incident.id][-1].id)


async def _load_write_up(connection: AsyncConnection, entry: Entry) -> StoredWriteUp:
    if not entry.incident.narrative:
        raise InputError("This incident has no write-up to review.")
    (found,) = await _select_write_ups(
        connection, _WRITE_UPS.where(incidents.c.id == entry.incident.id)
    )
    return found


async def _select_write_ups(connection: AsyncConnection, query: Select[Any]) -> list[StoredWriteUp]:
    found = (await connection.execute(query)).all()
    records = await rows.to_incidents(found)
    reviews = await in_force(connection, "review", (record.id for record in records))

    def write_up(row: Row[Any], incident: Incident) -> StoredWriteUp:
        is_same = row.digest == _digest(incident.narrative or "")
        came_with = incident.findings if row.digest is None else []  # from its import
        return StoredWriteUp(
            incident,
            row.revision,
            row.change,
            frozenset(row.corrected),
            is_read=is_same or bool(came_with),
            asked_model=row.asked_model if is_same else any(f.by == "model" for f in came_with),
            is_reviewed=bool(reviews[incident.id]),
            rejected=[
                key for one in reviews[incident.id] for key in one.details.get("rejected", [])
            ],
        )

    return [write_up(*pair) for pair in zip(found, records, strict=True)]


def _with_values(write_up: StoredWriteUp, values: Mapping[str, Any]) -> Incident:
    """Return the incident with the field `values` that were extracted from its write-up.

    Whatever a person has set, confirmed or rejected stays as they left it.
    """
    incident, theirs = write_up.incident, {"findings", *write_up.corrected}
    if incident.confirmed_trigger or "trigger" in theirs:
        theirs |= {"trigger", "trigger_proposed_by"}
    else:
        theirs -= {"trigger_proposed_by"}
    offered = values.get("findings", incident.findings)
    incident = incident.model_copy(update={n: v for n, v in values.items() if n not in theirs})
    confirmed = [finding for finding in write_up.incident.findings if finding.confirmed]
    settled = {*write_up.rejected, *map(_finding_digest, confirmed)}
    return incident.with_findings(
        [*confirmed, *(f for f in offered if _finding_digest(f) not in settled)]
    )


async def _imported_remedies(connection: AsyncConnection, entry: Entry) -> list[Remedy]:
    """Return an incident's remedies that came from an imported file, and not from a person."""
    id = entry.incident.id
    history = (await rows.load_revisions(connection, [id]))[id]
    by_people = [r for r in history if r.kind not in (*AUTOMATIC_KINDS, "decided", "undone")]
    edits: list[Any] = [c for r in by_people for c in r.changes if c.field == "remedies"]
    typed = [remedy for edit in edits for remedy in edit.after if remedy not in edit.before]
    if not any(revision.kind == "imported" for revision in history):
        return []
    return [remedy for remedy in entry.incident.remedies if remedy.model_dump() not in typed]


async def _save_progress(
    connection: AsyncConnection, write_up: StoredWriteUp, asked_model: bool = False
) -> None:
    """Record that a write-up's current text was processed, and whether it awaits review."""
    incident = write_up.incident
    is_open = any(not finding.confirmed for finding in incident.findings)
    is_unexplained = incident.narrative and not (incident.root_cause or write_up.is_reviewed)
    values = {
        "change": write_up.change,
        "digest": _digest(incident.narrative or ""),
        "asked_model": asked_model or write_up.asked_model,
        "to_review": bool(is_open or is_unexplained) and incident.status == "resolved",
    }
    adding = insert(write_ups).values(incident_id=incident.id, **values)
    await connection.execute(adding.on_conflict_do_update(None, ["incident_id"], set_=values))


def _finding_digest(finding: Finding) -> str:
    return _digest(f"{finding.kind} {finding.quote}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
