"""The ledger: the one true copy of each incident, masked, with its revisions."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.db.schema import state
from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.records import entries, rows, tables
from oncall_memory.records.entries import Entry
from oncall_memory.records.erasing import erase_merged_text
from oncall_memory.records.intake import RecordPatch, admit_patch, masked_id, subject
from oncall_memory.records.models import (
    Incident,
    Observation,
    describe,
    validate,
    validate_fields,
)
from oncall_memory.records.outbox import enqueue
from oncall_memory.records.retries import IdempotentRequest
from oncall_memory.records.revisions import FIELDS, Actor, Revision, versions
from oncall_memory.records.timeline import forget_title, merged_from, merged_into

_CORRECTABLE = {*FIELDS, "fix", "outcome", "findings"} - {"status"}
_NO_SUCH_INCIDENT = "There is no incident with that id."


# Takes the id of a deleted record, and the `subject` of each wording that its report has had.
EraseCopies = Callable[[AsyncConnection, str, set[str]], Awaitable[None]]


class Ledger:
    """Reads, changes and deletes incident records.

    Each write queues the record for Hindsight in the same transaction. It raises `ConflictError` if
    `actor.expected_revision` is not the record's latest.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    async def all(self) -> list[Incident]:
        """Return every record, whatever its status, with whole logs."""
        async with self._database.reading() as connection:
            found = (await connection.execute(rows.WHOLE.order_by(tables.incidents.c.id))).all()
            return await rows.to_incidents(found)

    async def get(self, incident_id: str) -> Incident:
        return (await self.entry(incident_id)).incident

    async def get_open(self, incident_id: str) -> Incident:
        """Return an open incident, or raise `ConflictError` if it is not open."""
        async with self._database.reading() as connection:
            incident = (await load_entry(connection, incident_id)).incident
            await require_open(connection, incident)
        return incident

    async def entry(self, incident_id: str) -> Entry:
        """Load a record with its revision number, or raise `NotFoundError`."""
        async with self._database.reading() as connection:
            return await load_entry(connection, incident_id)

    async def summaries(self, incident_id: str, numbers: range) -> tuple[list[Revision], int]:
        """Return a range of an incident's revisions, and the total number that it has.

        Long values in the revisions are truncated.
        """
        key, columns = _stored_id(incident_id), tables.incidents.c
        async with self._database.snapshot() as connection:
            total = await connection.scalar(select(columns.revision).where(columns.id == key))
            if total is None:
                raise NotFoundError(_NO_SUCH_INCIDENT)
            return await rows.load_summaries(connection, key, numbers), total

    async def as_of(self, incident_id: str, number: int) -> Incident:
        """Return an incident as it was right after revision `number`."""
        async with self._database.snapshot() as connection:
            entry = await load_entry(connection, incident_id)
            if not 1 <= number <= entry.revision:
                raise NotFoundError(f"Its revisions are numbered from 1 to {entry.revision}.")
            key = entry.incident.id
            later = (await rows.load_revisions(connection, [key]))[key][number:]

        def rebuild() -> Incident:
            (record,) = deque(versions(entry.incident, later), maxlen=1)
            then = validate(Incident, record)
            return then.with_findings(then.findings)

        return await asyncio.to_thread(rebuild)

    async def merged_from(self, incident_id: str) -> list[str]:
        """Return the ids of the incidents that were merged into this one."""
        async with self._database.reading() as connection:
            return await merged_from(connection, incident_id)

    async def doubts(self, incident: Incident) -> list[str]:
        """Return a warning for each likely mistake in an incident, such as a future date."""
        async with self._database.reading() as connection:
            return await doubts_of(connection, incident)

    async def correct(self, incident_id: str, sent: RecordPatch, *, actor: Actor) -> Incident:
        """Apply a person's correction to an incident. Later imports do not overwrite it."""
        edit = partial(entries.corrected, sent=sent, author=actor.author)
        return await self._edit(incident_id, actor, sent.content, edit)

    async def retire(self, incident_id: str, *, actor: Actor) -> Incident:
        """Exclude an incident from diagnoses without deleting it. Imports do not revive it."""
        values = {"status": "retired"}
        edit = partial(entries.revised, values=values, kind="retired", author=actor.author)
        return await self._edit(incident_id, actor, "retire", edit)

    async def unretire(self, incident_id: str, *, actor: Actor) -> Incident:
        """Give a retired record the status that it had before."""
        author = actor.author
        async with self._database.reading() as connection:
            incident = (await load_entry(connection, incident_id)).incident
            history = (await rows.load_revisions(connection, [incident.id]))[incident.id]
            was_merged = await merged_into(connection, incident)
        changes = (change for revision in history for change in revision.changes)
        before = [c.before for c in changes if c.field == "status" and c.after == "retired"]
        values: dict[str, Any] = {"status": "open" if before[-1:] == ["open"] else "resolved"}
        if was_merged:
            values["duplicate_of"] = None  # the link was the merge's, and is no recurrence

        def restored(entry: Entry) -> Entry:
            retired = entry.incident.status == "retired"
            return entries.revised(entry, values, "restored", author) if retired else entry

        return await self._edit(incident_id, actor, "restore", restored)

    async def delete(
        self, incident_id: str, erase_copies: EraseCopies, *, actor: Actor
    ) -> list[str]:
        """Delete an incident permanently, and return the ids of its recorded recurrences.

        Rows that refer to it through `incident_reference` are deleted too. `erase_copies` must
        remove other copies of its text. It is called in the same transaction, for this incident and
        for each one that got text from it by a merge.
        """
        author = actor.author
        async with self._database.writing() as (connection, change):
            entry = await load_entry(connection, incident_id)
            key = entry.incident.id
            entries.expect(entry, actor.expected_revision)
            history = (await rows.load_revisions(connection, [key]))[key]
            merged = await erase_merged_text(connection, entry.incident, history, change)
            await connection.execute(delete(tables.incidents).where(tables.incidents.c.id == key))
            for incident, revisions in [(entry.incident, history), *merged]:
                subjects = await asyncio.to_thread(_report_hashes, incident, revisions)
                await erase_copies(connection, incident.id, subjects)
            await forget_title(connection, key)
            relinked = await _relink(connection, entry.incident, author, change)
            await connection.execute(update(state).values(last_deletion=change))
            await enqueue(connection, [key], change, urgent=True)
        return relinked

    async def _edit(
        self, incident_id: str, actor: Actor, content: object, edit: Callable[[Entry], Entry]
    ) -> Incident:
        """Apply `edit` to an incident and save it, unless the request is a retry.

        A retry is recognised by the actor's idempotency key and the request's `content`.
        """
        request = await IdempotentRequest.of(actor, content)
        async with self._database.writing() as (connection, change):
            entry = await load_entry(connection, incident_id)
            scope = f"edit {entry.incident.id} "
            if not await request.earlier(connection, [scope]):
                entries.expect(entry, actor.expected_revision)
                entry = await asyncio.to_thread(edit, entry)
                await save_entry(connection, entry, change)
                await request.done(connection, scope, entry.incident.id)
        return entry.incident


async def admit_correction(changes: Mapping[str, Any]) -> RecordPatch:
    """Validate the fields of a correction to an incident, and mask their secrets."""
    for name in changes.keys() - _CORRECTABLE:
        raise describe([name], {"type": "", "msg": "it is not a field that can be corrected"})
    if changes.get("outcome") and not changes.get("fix"):
        raise InputError("outcome: send it with the fix that it describes", field="outcome")
    return await admit_patch(changes)


async def doubts_of(connection: AsyncConnection, incident: Incident) -> list[str]:
    """Return a warning for each likely mistake in an incident, such as a dangling link."""
    ids = tables.incidents.c.id
    linked = await connection.scalars(select(ids).where(ids == incident.duplicate_of))
    return entries.doubts(incident, set(linked))


def _stored_id(incident_id: str) -> str:
    """Convert a user-supplied incident id to its stored form, with any secret masked."""
    try:
        return masked_id(validate_fields({"id": incident_id}).id) or ""
    except InputError:
        raise NotFoundError(_NO_SUCH_INCIDENT) from None


async def find_entry(connection: AsyncConnection, key: str | None) -> Entry | None:
    """Load an incident by its exact stored id, or return None if there is none."""
    return (await rows.load(connection, [key])).get(key) if key else None


async def load_entry(connection: AsyncConnection, incident_id: str) -> Entry:
    """Load an incident by a user-supplied id, or raise `NotFoundError`."""
    if entry := await find_entry(connection, _stored_id(incident_id)):
        return entry
    raise NotFoundError(_NO_SUCH_INCIDENT)


async def require_open(connection: AsyncConnection, incident: Incident) -> None:
    """Raise `ConflictError`, with what to do instead, unless the incident is open."""
    if into := await merged_into(connection, incident):
        raise ConflictError(f"This incident was merged, and goes on as {into}.")
    if incident.status == "retired":
        raise ConflictError("This incident is retired. Restore it first.")
    if incident.status == "resolved":
        raise ConflictError("This incident is resolved. If it is back, open a new one.")


async def save_entry(connection: AsyncConnection, entry: Entry, change: int) -> None:
    """Save an incident's unsaved revisions, and queue it for indexing if that is needed."""
    if entry.unsaved:
        await rows.store(connection, [entry], change)
        if entries.touches_memory(entry):
            await enqueue(connection, [entry.incident.id], change, urgent=True)


def _report_hashes(incident: Incident, revisions: Sequence[Revision]) -> set[str]:
    """Hash each past and present version of an incident's report, to find copies of it."""
    return {subject(Observation.model_construct(**then)) for then in versions(incident, revisions)}


async def _relink(
    connection: AsyncConnection, gone: Incident, author: str | None, change: int
) -> list[str]:
    """Repoint other incidents' `duplicate_of` links away from the deleted incident `gone`.

    They then point at the incident that `gone` duplicated, or else at the earliest of its own
    duplicates. Returns the ids of the updated incidents.
    """
    columns = tables.incidents.c
    query = select(columns.id).where(columns.duplicate_of == gone.id)
    ids = list(await connection.scalars(query.order_by(columns.listed_at, columns.id)))
    if not ids:
        return []
    head = await connection.scalar(select(columns.id).where(columns.id == gone.duplicate_of))
    head = head or ids[0]
    relinked = [
        entries.revised(entry, {"duplicate_of": None if key == head else head}, "unlinked", author)
        for key, entry in (await rows.load(connection, ids)).items()
    ]
    await rows.store(connection, relinked, change)  # memory's text of them holds no link
    return ids
