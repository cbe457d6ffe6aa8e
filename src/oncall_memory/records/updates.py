"""Opening an incident by hand, and adding to it while it is worked."""

import asyncio
import hashlib
import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import select, update

from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.masking.secrets import mask
from oncall_memory.records import entries, rows
from oncall_memory.records.intake import admit, admit_patch, digest_of, offloaded, size_of
from oncall_memory.records.ledger import load_entry, save_entry
from oncall_memory.records.models import MAX_LOGS, Incident, Observation
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import diagnoses, incidents
from oncall_memory.records.timeline import Event, Update, append, read

_SHOWN_LINES = 12
_SHOWN_CHARACTERS = 2_000


@dataclass(frozen=True)
class Story:
    """An incident with its timeline, as of one moment. Its logs are digested."""

    incident: Incident
    revision: int
    events: list[Event]


class Timelines:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def open(self, seen: Observation, *, actor: Actor, key: str | None = None) -> str:
        """Returns the new incident's id. Opened again with the same `key`, it is the same one."""
        author, now = actor.author, datetime.now(UTC)
        digest = hashlib.sha256(key.encode()).hexdigest()[:12] if key else secrets.token_hex(4)
        fields = dict(seen.seen()) | {"occurred_at": seen.occurred_at or now}
        new = await asyncio.to_thread(Incident, **fields, id=f"inc-{digest}", status="open")
        record = await offloaded(size_of(new), admit, new)
        id = record.incident.id
        async with self._database.writing() as (connection, change):
            if known := (await rows.load(connection, [id])).get(id):
                same = "title" in known.corrected or known.incident.title == record.incident.title
                if not (key and same):
                    raise ConflictError("This key already opened another incident.")
                return id
            await save_entry(connection, entries.created(record, "opened", author), change)
        return id

    async def add(
        self,
        incident_id: str,
        sent: Update,
        *,
        actor: Actor,
        key: str | None = None,
        at: datetime | None = None,
        expected_revision: int | None = None,
    ) -> str:
        """All of an update or none of it. With a `key`, a retry adds nothing. Returns the id.

        `at` is when its text was written, if that was earlier and elsewhere.
        """
        author = actor.author
        text, logs = [await offloaded(len(part), mask, part) for part in (sent.text, sent.logs)]
        tried = await admit_patch({"remedies": sent.remedies})
        joined = None
        if logs:  # digested before the ledger is locked, since that is slow
            async with self._database.reading() as connection:
                earlier = (await load_entry(connection, incident_id)).incident.logs
            joined = await JoinedLogs.of(earlier, logs)

        async with self._database.writing() as (connection, change):
            entry = await load_entry(connection, incident_id)
            incident = _unless_retired(entry.incident)
            note = Event(
                at=at or datetime.now(UTC), kind="note", author=author, text=text, logs=_start(logs)
            )
            if (text or logs) and not await append(connection, incident.id, note, key=key):
                return incident.id
            entries.expect(entry, expected_revision)  # a retry has returned by now
            if joined:
                if joined.earlier != incident.logs:
                    joined = await JoinedLogs.of(incident.logs, logs)
                values = {"logs": joined.logs}
                entry = await asyncio.to_thread(
                    entries.revised, entry, values, "updated", author, log_digest=joined.digest
                )
            if sent.remedies:
                entry = entries.corrected(entry, replace(tried, adds_remedies=True), author)
            await save_entry(connection, entry, change)
        return incident.id

    async def diagnosed(
        self, incident_id: str, diagnosis_id: str, *, author: str | None, at: datetime | None = None
    ) -> None:
        """Put a saved diagnosis on the timeline, once. It is then erased with the incident.

        `at` is when it was asked for, so that what came while the model was thinking is after it.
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

    async def story(self, incident_id: str) -> Story:
        async with self._database.snapshot() as connection:
            query = rows.REMEMBERED.add_columns(incidents.c.revision)
            plain = query.where(incidents.c.id == incident_id)
            row = (await connection.execute(plain)).first() if incident_id.isprintable() else None
            if row is None:  # the ledger knows how an id is masked, but reads whole logs
                stored = (await load_entry(connection, incident_id)).incident.id
                row = (await connection.execute(query.where(incidents.c.id == stored))).one()
            (incident,) = await rows.to_incidents([row])
            return Story(incident, row.revision, await read(connection, incident.id))


@dataclass(frozen=True)
class JoinedLogs:
    """An incident's logs with more added, both masked already."""

    earlier: str
    logs: str
    digest: str

    @classmethod
    async def of(cls, earlier: str, added: str) -> "JoinedLogs":
        logs = f"{earlier}\n{added}" if earlier else added
        if len(logs) > MAX_LOGS:
            raise InputError(
                f"logs: an incident holds at most {MAX_LOGS:,} characters, and has "
                f"{len(earlier):,}. Send the part around the fault.",
                field="logs",
            )
        return cls(earlier, logs, await digest_of(logs))


def _unless_retired(incident: Incident) -> Incident:
    if incident.status != "retired":
        return incident
    if incident.duplicate_of:
        raise ConflictError(f"This incident goes on as {incident.duplicate_of}. Add to that one.")
    raise ConflictError("This incident is retired. Restore it first.")


def _start(logs: str) -> str | None:
    start = "\n".join(logs[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    lines = logs.count("\n") + 1
    return (start if start == logs else f"{start}\n… ({lines:,} lines in all)") or None
