"""The ledger: the one true copy of each incident, masked, with its revisions."""

import asyncio
import hashlib
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.db.schema import state
from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.records import entries, rows, tables
from oncall_memory.records.entries import Entry
from oncall_memory.records.guesses import without_guesses
from oncall_memory.records.intake import (
    RecordPatch,
    admit_partial,
    masked_id,
    offloaded,
    size_of,
    subject,
)
from oncall_memory.records.models import (
    IDENTITY,
    Incident,
    Observation,
    Remedy,
    describe,
    validate,
)
from oncall_memory.records.outbox import enqueue
from oncall_memory.records.revisions import FIELDS, Actor, Revision, versions
from oncall_memory.records.timeline import forget_title

_CORRECTABLE = {*FIELDS, "fix", "outcome", "findings"} - {"status"}
_RETRY_WITHIN = timedelta(hours=1)
_NO_SUCH_INCIDENT = "There is no incident with that id."


@dataclass(frozen=True)
class Resolved:
    remembered: Incident  # as memory will know it
    revision: int
    warnings: list[str]


# Takes the id of a deleted record, and the `subject` of each wording that its report has had.
EraseCopies = Callable[[AsyncConnection, str, set[str]], Awaitable[None]]


class Ledger:
    """A write that has returned is on disk, and is queued for memory in the same transaction.

    With `expected_revision`, it raises `ConflictError` unless that is the record's latest.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    async def all(self) -> list[Incident]:
        """Every record, whatever its status, with whole logs. A guessed WORKED is UNVERIFIED."""
        async with self._database.reading() as connection:
            found = (await connection.execute(rows.WHOLE.order_by(tables.incidents.c.id))).all()
            return await without_guesses(connection, await rows.to_incidents(found))

    async def get(self, incident_id: str) -> Incident:
        return (await self.entry(incident_id)).incident

    async def entry(self, incident_id: str) -> Entry:
        async with self._database.reading() as connection:
            return await load_entry(connection, incident_id)

    async def revisions(self, incident_id: str) -> list[Revision]:
        """All of them, as stored."""
        key = _stored_id(incident_id)
        async with self._database.reading() as connection:
            found = await rows.load_revisions(connection, [key])
        if key not in found:
            raise NotFoundError(_NO_SUCH_INCIDENT)
        return found[key]

    async def summaries(self, incident_id: str, numbers: range) -> tuple[list[Revision], int]:
        """These revisions, each of a bounded size, and how many the record has."""
        key, columns = _stored_id(incident_id), tables.incidents.c
        async with self._database.snapshot() as connection:
            total = await connection.scalar(select(columns.revision).where(columns.id == key))
            if total is None:
                raise NotFoundError(_NO_SUCH_INCIDENT)
            return await rows.load_summaries(connection, key, numbers), total

    async def as_of(self, incident_id: str, number: int) -> Incident:
        """The whole record as one of its revisions left it."""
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

    async def doubts(self, incident: Incident) -> list[str]:
        async with self._database.reading() as connection:
            return await _doubts(connection, incident)

    async def resolve(
        self,
        record: Mapping[str, Any],
        *,
        actor: Actor,
        idempotency_key: str | None = None,
        diagnosis_id: str | None = None,
        expected_revision: int | None = None,
        add_remedies: bool = False,
        dry_run: bool = False,
    ) -> Resolved:
        """Record a resolution, new or of a known incident.

        With `add_remedies`, the sent remedies join a known incident's own and do not replace them.
        """
        if str(record.get("status") or "resolved").strip().lower() != "resolved":
            raise InputError("status: a resolution's status is resolved", field="status")
        author, sent = actor.author, await _admit(record)
        if add_remedies and "remedies" in sent.fields:
            sent = replace(sent, adds_remedies=True)
        request = None
        if idempotency_key:
            request = {
                "key_hash": hashlib.sha256(idempotency_key.encode()).hexdigest(),
                "fingerprint": await asyncio.to_thread(lambda: sent.fingerprint),
            }

        async def run(connection: AsyncConnection, change: int | None) -> Resolved:
            """A dry run takes every step but the last, so that it cannot answer otherwise."""
            if request and (earlier := await _earlier_answer(connection, **request)):
                return earlier
            if record.get("id") not in (None, ""):
                known, patch, warnings = await _named(connection, sent, expected_revision)
            else:
                known, patch, warnings = await _unnamed(
                    connection, sent, diagnosis_id, bool(request)
                )
            entries.expect(known, expected_revision)
            entry = await asyncio.to_thread(entries.resolved, known, patch, author)
            warnings += await _doubts(connection, entry.incident)
            if change is not None:
                await save_entry(connection, entry, change)
                await _note_request(connection, entry, request, diagnosis_id)
            return Resolved(entry.remembered, entry.revision, warnings)

        if dry_run:
            async with self._database.snapshot() as connection:
                return await run(connection, None)
        async with self._database.writing() as (connection, change):
            return await run(connection, change)

    async def correct(
        self,
        incident_id: str,
        changes: Mapping[str, Any],
        *,
        actor: Actor,
        expected_revision: int | None = None,
    ) -> Incident:
        """Set the fields in `changes`, and keep later imports from setting them back."""
        edit = await _correction(changes, actor)
        return (await self._edit(incident_id, expected_revision, edit)).incident

    async def corrector(
        self, *, actor: Actor
    ) -> Callable[[str, Mapping[str, Any]], Awaitable[Incident]]:
        """`correct`, for an interview. It refuses a record that someone else changes from now on.

        Call it before reading the records.
        """
        async with self._database.reading() as connection:
            found = await connection.execute(select(*tables.incidents.c["id", "revision"]))
            read = dict(found.tuples().all())

        async def correct(incident_id: str, changes: Mapping[str, Any]) -> Incident:
            edit = await _correction(changes, actor)
            entry = await self._edit(incident_id, read.get(incident_id), edit)
            read[incident_id] = entry.revision
            return entry.incident

        return correct

    async def add_remedies(
        self,
        incident_id: str,
        remedies: Sequence[Remedy],
        *,
        actor: Actor,
        expected_revision: int | None = None,
    ) -> Incident:
        sent = replace(await _admit({"remedies": list(remedies)}), adds_remedies=True)
        edit = partial(entries.corrected, sent=sent, author=actor.author)
        return (await self._edit(incident_id, expected_revision, edit)).incident

    async def retire(
        self, incident_id: str, *, actor: Actor, expected_revision: int | None = None
    ) -> Incident:
        """Take a record out of memory, and keep it out of later imports."""
        values = {"status": "retired"}
        edit = partial(entries.revised, values=values, kind="retired", author=actor.author)
        return (await self._edit(incident_id, expected_revision, edit)).incident

    async def restore(
        self, incident_id: str, *, actor: Actor, expected_revision: int | None = None
    ) -> Incident:
        """Give a retired record the status that it had before."""
        author = actor.author
        changes = [c for revision in await self.revisions(incident_id) for c in revision.changes]
        before = [c.before for c in changes if c.field == "status" and c.after == "retired"]
        values = {"status": "open" if before[-1:] == ["open"] else "resolved"}

        def restored(entry: Entry) -> Entry:
            retired = entry.incident.status == "retired"
            return entries.revised(entry, values, "restored", author) if retired else entry

        return (await self._edit(incident_id, expected_revision, restored)).incident

    async def delete(
        self,
        incident_id: str,
        erase_copies: EraseCopies,
        *,
        actor: Actor,
        expected_revision: int | None = None,
    ) -> list[str]:
        """Erase a record for good, and return the ids of those that were linked to it.

        Rows of any table that refers to it through `incident_reference` go with it. Other copies of
        its text are for `erase_copies`, which runs in the same transaction.
        """
        author = actor.author
        async with self._database.writing() as (connection, change):
            entry = await load_entry(connection, incident_id)
            key = entry.incident.id
            entries.expect(entry, expected_revision)
            history = (await rows.load_revisions(connection, [key]))[key]
            subjects = await asyncio.to_thread(_subjects, entry.incident, history)
            await connection.execute(delete(tables.incidents).where(tables.incidents.c.id == key))
            await erase_copies(connection, key, subjects)
            await forget_title(connection, key)
            relinked = await _relink(connection, entry.incident, author, change)
            await connection.execute(update(state).values(last_deletion=change))
            await enqueue(connection, [key], change, urgent=True)
        return relinked

    async def expire_idempotency_keys(self, before: datetime) -> None:
        async with self._database.transaction() as connection:
            requests = tables.requests
            await connection.execute(delete(requests).where(requests.c.created_at < before))

    async def _edit(
        self, incident_id: str, expected_revision: int | None, edit: Callable[[Entry], Entry]
    ) -> Entry:
        async with self._database.writing() as (connection, change):
            entry = await load_entry(connection, incident_id)
            entries.expect(entry, expected_revision)
            entry = await asyncio.to_thread(edit, entry)
            await save_entry(connection, entry, change)
        return entry


# The record that a resolution is of, if it exists; what to write to it; what to tell the sender.
_Target = tuple[Entry | None, RecordPatch, list[str]]


async def _named(
    connection: AsyncConnection, sent: RecordPatch, expected_revision: int | None
) -> _Target:
    known = await _find(connection, sent.admitted.incident.id)
    if known and (lost := entries.overwritten(known, sent)):
        if known.incident.status == "resolved":
            return known, sent, [f"It was resolved already. {_replacing(known, lost)}"]
        if expected_revision is None:  # the sender may never have seen what others added
            return known, sent, [_replacing(known, lost)]
    return known, sent, []


async def _unnamed(
    connection: AsyncConnection, sent: RecordPatch, diagnosis_id: str | None, keyed: bool
) -> _Target:
    """A new incident, unless its diagnosis was resolved before or its words were just sent."""
    links = tables.diagnoses.c
    key = await connection.scalar(select(links.resolved_as).where(links.id == diagnosis_id))
    if key and (known := await _find(connection, key)):
        # A form that is opened again proposes other times.
        added = entries.additions(known, sent, sent.fields - {"occurred_at", "resolved_at"})
        if lost := IDENTITY.intersection(entries.overwritten(known, added)):
            raise ConflictError(
                f"This diagnosis was already resolved as {key}, with another {_listed(lost)}. "
                "Nothing was saved; correct that record instead."
            )
        said = f"This diagnosis was already resolved as {key}."
        return await _repeated(connection, known, added, said)

    incident = sent.admitted.incident
    key, number = incident.id, 1
    while known := await _find(connection, key):
        # The same words with no date are a retry if they come soon, with no key of their own.
        retry = not keyed and datetime.now(UTC) - known.created_at <= _RETRY_WITHIN
        if retry or incident.occurred_at:
            added = entries.additions(known, sent, sent.fields - IDENTITY)
            said = f"The same words were already recorded as {key}."
            return await _repeated(connection, known, added, said)
        key = f"{incident.id}-{(number := number + 1)}"
    renamed = replace(sent.admitted, incident=incident.model_copy(update={"id": key}))
    return None, replace(sent, admitted=renamed), []


async def _repeated(
    connection: AsyncConnection, known: Entry, added: RecordPatch, said: str
) -> _Target:
    """A late retry must not undo what someone has corrected since."""
    history = await rows.load_summaries(connection, known.incident.id, range(known.revision + 1))
    corrected = {c.field for r in history if r.kind == "corrected" for c in r.changes}
    patch = replace(added, fields=added.fields - corrected)
    parts = [said, f"This adds to its {_listed(patch.fields)}." if patch.fields else ""]
    if lost := entries.overwritten(known, patch):
        parts.append(_replacing(known, lost))
    if kept := added.fields & corrected:
        parts.append(f"Its {_listed(kept)} stays as it was corrected since.")
    if not added.fields:
        parts.append("Nothing in this is new.")
    return known, patch, [" ".join(filter(None, parts))]


def _replacing(known: Entry, fields: Collection[str]) -> str:
    return f"This replaces its {_listed(fields)}; revision {known.revision} keeps what it said."


def _listed(fields: Collection[str]) -> str:
    return ", ".join(name.replace("_", " ") for name in sorted(fields))


async def _correction(changes: Mapping[str, Any], actor: Actor) -> Callable[[Entry], Entry]:
    for name in changes.keys() - _CORRECTABLE:
        raise describe([name], {"type": "", "msg": "it is not a field that can be corrected"})
    if changes.get("outcome") and not changes.get("fix"):
        raise InputError("outcome: send it with the fix that it describes", field="outcome")
    return partial(entries.corrected, sent=await _admit(changes), author=actor.author)


async def _admit(record: Mapping[str, Any]) -> RecordPatch:
    try:
        size = size_of(record)
    except RecursionError:  # which validation reports
        size = 0
    return await offloaded(size, admit_partial, dict(record))


async def _doubts(connection: AsyncConnection, incident: Incident) -> list[str]:
    ids = tables.incidents.c.id
    linked = await connection.scalars(select(ids).where(ids == incident.duplicate_of))
    return entries.doubts(incident, set(linked))


def _stored_id(incident_id: str) -> str:
    """The id as a record that bore it was stored."""
    try:
        return masked_id(validate(Incident, {"id": incident_id, "title": "-"}).id) or ""
    except InputError:
        raise NotFoundError(_NO_SUCH_INCIDENT) from None


async def _find(connection: AsyncConnection, key: str) -> Entry | None:
    return (await rows.load(connection, [key])).get(key)


async def load_entry(connection: AsyncConnection, incident_id: str) -> Entry:
    """By the id as a user gives it."""
    if entry := await _find(connection, _stored_id(incident_id)):
        return entry
    raise NotFoundError(_NO_SUCH_INCIDENT)


async def save_entry(connection: AsyncConnection, entry: Entry, change: int) -> None:
    """Store its new revisions, if any, and queue it for memory."""
    if entry.unsaved:
        await rows.store(connection, [entry], change)
        if entries.touches_memory(entry):
            await enqueue(connection, [entry.incident.id], change, urgent=True)


async def _note_request(
    connection: AsyncConnection,
    entry: Entry,
    request: dict[str, str] | None,
    diagnosis_id: str | None,
) -> None:
    """So that the same request, or another for the same diagnosis, finds this record."""
    key, links = entry.incident.id, tables.diagnoses
    if request:
        answer = {"incident_id": key, "remembered": entry.remembered.model_dump_json()}
        await connection.execute(insert(tables.requests).values(request | answer))
    if diagnosis_id:
        await connection.execute(
            update(links).where(links.c.id == diagnosis_id).values(resolved_as=key)
        )


async def _earlier_answer(
    connection: AsyncConnection, key_hash: str, fingerprint: str
) -> Resolved | None:
    query = select(tables.requests, tables.incidents.c.revision).join(tables.incidents)
    earlier = (
        await connection.execute(query.where(tables.requests.c.key_hash == key_hash))
    ).first()
    if earlier is None:
        return None
    if earlier.fingerprint != fingerprint:
        raise ConflictError("This Idempotency-Key was already used with another body.")
    incident = Incident.model_validate_json(earlier.remembered)
    return Resolved(incident, earlier.revision, await _doubts(connection, incident))


def _subjects(incident: Incident, revisions: Sequence[Revision]) -> set[str]:
    """What was seen of the incident, in each wording that it has had."""
    return {subject(Observation.model_construct(**then)) for then in versions(incident, revisions)}


async def _relink(
    connection: AsyncConnection, gone: Incident, author: str | None, change: int
) -> list[str]:
    """Its recurrences stay linked: to what it was a recurrence of, or else to their earliest."""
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
