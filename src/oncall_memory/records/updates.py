"""Opens incidents from people's reports, and adds notes, logs and remedies to them."""

import asyncio
import hashlib
import secrets
from datetime import UTC, datetime

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.masking.secrets import mask
from oncall_memory.records import entries, rows
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import admit, admit_remedies, digest_of, offloaded, size_of
from oncall_memory.records.ledger import find_entry, load_entry, require_open, save_entry
from oncall_memory.records.models import MAX_LOGS, Incident, Observation, validate_fields
from oncall_memory.records.retries import IdempotentRequest
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import diagnoses, incidents
from oncall_memory.records.timeline import Event, Update, append, merge_partners, merged_into, read

_SHOWN_LINES = 12
_SHOWN_CHARACTERS = 2_000


class Timelines:
    """Opens incidents, and writes and reads their timelines."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def open(self, seen: Observation, *, actor: Actor, origin: str | None = None) -> str:
        """Open an incident from a report, and return its id.

        `origin` identifies the report's source, such as a Slack thread. The same origin always
        gives the same incident.
        """
        fields = dict(seen.seen()) | {"occurred_at": seen.occurred_at or datetime.now(UTC)}
        new = await asyncio.to_thread(Incident, **fields, id=id_for(origin), status="open")
        record = await offloaded(size_of(new), admit, new)
        id = record.incident.id
        as_sent = dict(record.incident.seen()) | {"occurred_at": seen.occurred_at}
        request = await IdempotentRequest.of(actor, [as_sent, origin])
        async with self._database.writing() as (connection, change):
            if first := await request.earlier(connection, ["open"]):
                return str(first.incident_id)
            if known := await find_entry(connection, id):
                same = "title" in known.corrected or known.incident.title == record.incident.title
                if not (origin and same):
                    raise ConflictError(f"Another incident, {id}, was already opened from this.")
            else:
                await save_entry(
                    connection, entries.created(record, "opened", actor.author), change
                )
            await request.done(connection, "open", id)
        return id

    async def add(
        self,
        incident_id: str,
        sent: Update,
        *,
        actor: Actor,
        origin: str | None = None,
        at: datetime | None = None,
    ) -> str:
        """Add a note, logs or remedies to an incident atomically, and return its id.

        If the incident was merged, they go to the incident that it was merged into. For a note from
        elsewhere, `at` is its time and `origin` its message id, which prevents duplicates.
        """
        author = actor.author
        text, logs = [await offloaded(len(part), mask, part) for part in (sent.text, sent.logs)]
        tried = await admit_remedies(sent.remedies)
        request = await IdempotentRequest.of(actor, [text, logs, tried.admitted.incident.remedies])
        # Logs are digested before the ledger is locked, since that is slow.
        joined = _joined_logs((await self.follow_merges(incident_id)).logs, logs) if logs else ""
        digest = await digest_of(joined) if logs else ""

        async with self._database.writing() as (connection, change):
            named = await load_entry(connection, incident_id)
            entry = await following_merges(connection, named)
            id = entry.incident.id
            partners = await merge_partners(connection, id)
            if await request.earlier(connection, (f"update {one} " for one in partners)):
                return id
            if entry.incident.status == "retired":
                await require_open(connection, entry.incident)
            entries.expect(named, actor.expected_revision)
            if text or logs:
                when, start = at or datetime.now(UTC), _first_lines(logs)
                note = Event(at=when, kind="note", author=author, text=text, logs=start)
                if not (noted := await add_note(connection, entry, note, origin)):
                    return id
                entry = noted
            if logs:
                values = {"logs": _joined_logs(entry.incident.logs, logs)}
                if values["logs"] != joined:  # someone has added others meanwhile
                    digest = await digest_of(values["logs"])
                entry = await asyncio.to_thread(
                    entries.revised, entry, values, "updated", author, log_digest=digest
                )
            if sent.remedies:
                entry = entries.corrected(entry, tried, author)
            await save_entry(connection, entry, change)
            await request.done(connection, f"update {id} ", id)
        return id

    async def diagnosed(
        self, incident_id: str, diagnosis_id: str, *, author: str | None, at: datetime | None = None
    ) -> None:
        """Link a saved diagnosis to an incident, and add it to the timeline if it is new.

        `at` is when it was requested, so that events during the model call sort after it.
        """
        at = at or datetime.now(UTC)
        async with self._database.writing() as (connection, _):
            there = select(incidents.c.id).where(incidents.c.id == incident_id).exists()
            own = update(diagnoses).where(diagnoses.c.id == diagnosis_id, there)
            own = own.values(incident_id=incident_id).returning(diagnoses.c.id)
            if not await connection.scalar(own):  # it was deleted meanwhile
                return
            event = Event(at=at, kind="diagnosis", author=author, about=diagnosis_id)
            await append(connection, incident_id, event, key=f"diagnosis {diagnosis_id}")

    async def mark(self, incident_id: str, event: Event) -> None:
        """Add an event, such as a ruled-out cause, to an open incident's timeline."""
        async with self._database.writing() as (connection, _):
            incident = (await load_entry(connection, incident_id)).incident
            await require_open(connection, incident)
            await append(connection, incident.id, event)

    async def follow_merges(self, incident_id: str) -> Incident:
        """Load an incident by id or, if it was merged, the incident that it was merged into."""
        async with self._database.reading() as connection:
            named = await load_entry(connection, incident_id)
            return (await following_merges(connection, named)).incident

    async def snapshot(self, incident_id: str) -> tuple[Incident, int, list[Event]]:
        """Read an incident (logs shortened), its revision number and its timeline atomically."""
        async with self._database.snapshot() as connection:
            query = rows.REMEMBERED.add_columns(incidents.c.revision)
            plain = query.where(incidents.c.id == incident_id)
            row = (await connection.execute(plain)).first() if incident_id.isprintable() else None
            if row is None:  # the ledger knows how an id is masked, but reads whole logs
                stored = (await load_entry(connection, incident_id)).incident.id
                row = (await connection.execute(query.where(incidents.c.id == stored))).one()
            (incident,) = await rows.to_incidents([row])
            return incident, row.revision, await read(connection, incident.id)


def _joined_logs(earlier: str, added: str) -> str:
    logs = f"{earlier}\n{added}" if earlier else added
    if len(logs) > MAX_LOGS:
        raise InputError(
            f"logs: an incident holds at most {MAX_LOGS:,} characters, and has "
            f"{len(earlier):,}. Send the part around the fault.",
            field="logs",
        )
    return logs


def id_for(origin: str | None) -> str:
    """Derive an incident id from its source, such as a Slack thread, or make a random one."""
    digest = hashlib.sha256(origin.encode()).hexdigest()[:12] if origin else secrets.token_hex(4)
    return f"inc-{digest}"


async def add_note(
    connection: AsyncConnection, entry: Entry, note: Event, origin: str | None
) -> Entry | None:
    """Add a note to an incident's timeline, and return the record for the caller to save.

    Returns None if a note with this `origin` was already added. If the incident is no longer open,
    the note is appended to its write-up too.
    """
    incident = entry.incident
    if not await append(connection, incident.id, note, key=origin):
        return None
    if incident.status == "open":
        await rows.index_notes(connection, [incident.id])
        return entry
    if not note.text or f"\n{note.text}\n" in f"\n{incident.narrative or ''}\n":
        return entry
    values = {"narrative": "\n\n".join(filter(None, [incident.narrative, note.text]))}
    validate_fields(values)
    return await asyncio.to_thread(entries.revised, entry, values, "noted", note.author)


async def following_merges(connection: AsyncConnection, entry: Entry) -> Entry:
    """Follow an incident's merges to the final target, or return it if it was not merged."""
    passed = {entry.incident.id}
    while (into := await merged_into(connection, entry.incident)) and into not in passed:
        passed.add(into)
        entry = await load_entry(connection, into)
    return entry


def _first_lines(logs: str) -> str | None:
    start = "\n".join(logs[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    lines = logs.count("\n") + 1
    return (start if start == logs else f"{start}\n… ({lines:,} lines in all)") or None
