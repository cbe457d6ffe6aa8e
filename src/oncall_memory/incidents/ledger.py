"""The ledger: the one true copy of each incident, masked, with its revisions."""

import asyncio
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.incidents import entries, rows, tables
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.entries import Entry
from oncall_memory.incidents.intake import admit_partial, masked_id, subject
from oncall_memory.incidents.model import Incident, Remedy, describe, validate
from oncall_memory.incidents.outbox import enqueue
from oncall_memory.incidents.revisions import FIELDS, Actor, Revision

_CORRECTABLE = {*FIELDS, "fix", "outcome", "findings"} - {"status"}
_RETRY_WITHIN = timedelta(hours=1)
_NO_SUCH_INCIDENT = "There is no incident with that id."


class Ledger:
    """A write that has returned is on disk, and is queued for memory in the same transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def all(self) -> list[Incident]:
        """Every record, whatever its status, with whole logs."""
        async with self._database.reading() as connection:
            found = (await connection.execute(rows.WHOLE.order_by(tables.incidents.c.id))).all()
        return await rows.to_incidents(found)

    async def get(self, incident_id: str) -> Incident:
        return (await self.entry(incident_id)).incident

    async def entry(self, incident_id: str) -> Entry:
        async with self._database.reading() as connection:
            return await _entry(connection, incident_id)

    async def revisions(self, incident_id: str) -> list[Revision]:
        key = _stored_id(incident_id)
        async with self._database.reading() as connection:
            found = await rows.load_revisions(connection, [key])
        if key not in found:
            raise NotFoundError(_NO_SUCH_INCIDENT)
        return found[key]

    async def resolve(
        self,
        record: Mapping[str, Any],
        *,
        actor: Actor,
        idempotency_key: str | None = None,
        diagnosis_id: str | None = None,
        dry_run: bool = False,
    ) -> Incident:
        """Record a resolution, new or of a known incident. Returns it as memory will know it."""
        if str(record.get("status") or "resolved").strip().lower() != "resolved":
            raise InputError("status: a resolution's status is resolved", field="status")
        author = actor.author
        sent = await asyncio.to_thread(admit_partial, record)
        key, named = sent.admitted.incident.id, record.get("id") not in (None, "")
        if dry_run:
            async with self._database.reading() as connection:
                known = await rows.load(connection, [key])
            return entries.resolved(known.get(key), sent, author, named=named).remembered

        request = None
        if idempotency_key:
            request = {
                "key_hash": hashlib.sha256(idempotency_key.encode()).hexdigest(),
                "fingerprint": await asyncio.to_thread(lambda: sent.fingerprint),
            }
        async with self._database.writing() as (connection, change):
            if request and (earlier := await _earlier_answer(connection, **request)):
                return earlier
            known = await rows.load(connection, [key])
            if not named and sent.admitted.incident.occurred_at is None:
                base, number = key, 1
                while key in known and _is_recurrence(known[key], keyed=bool(request)):
                    key = f"{base}-{(number := number + 1)}"
                    known = await rows.load(connection, [key])
                renamed = sent.admitted.incident.model_copy(update={"id": key})
                sent = replace(sent, admitted=replace(sent.admitted, incident=renamed))
            entry = entries.resolved(known.get(key), sent, author, named=named)
            await _store(connection, entry, change)
            if request:
                answer = {"incident_id": key, "remembered": entry.remembered.model_dump_json()}
                await connection.execute(insert(tables.requests).values(request | answer))
            if diagnosis_id:
                saved = tables.diagnoses
                link = update(saved).where(saved.c.id == diagnosis_id).values(resolved_as=key)
                await connection.execute(link)
        return entry.remembered

    async def correct(
        self, incident_id: str, changes: Mapping[str, Any], *, actor: Actor
    ) -> Incident:
        """Set the fields in `changes`, and keep later imports from setting them back."""
        for name in changes.keys() - _CORRECTABLE:
            raise describe([name], {"type": "", "msg": "it is not a field that can be corrected"})
        if changes.get("outcome") and not changes.get("fix"):
            raise InputError("outcome: send it with the fix that it describes", field="outcome")
        sent = await asyncio.to_thread(admit_partial, changes)
        author = actor.author
        return await self._edit(incident_id, lambda entry: entries.corrected(entry, sent, author))

    async def add_remedies(
        self, incident_id: str, remedies: Sequence[Remedy], *, actor: Actor
    ) -> Incident:
        sent = await asyncio.to_thread(admit_partial, {"remedies": list(remedies)})
        sent, author = replace(sent, adds_remedies=True), actor.author
        return await self._edit(incident_id, lambda entry: entries.corrected(entry, sent, author))

    async def retire(self, incident_id: str, *, actor: Actor) -> Incident:
        """Take a record out of memory, and keep it out of later imports."""
        author = actor.author
        return await self._edit(
            incident_id, lambda e: entries.revised(e, {"status": "retired"}, "retired", author)
        )

    async def restore(self, incident_id: str, *, actor: Actor) -> Incident:
        """Give a retired record the status that it had before."""
        author = actor.author
        changes = [c for revision in await self.revisions(incident_id) for c in revision.changes]
        before = [c.before for c in changes if c.field == "status" and c.after == "retired"]
        values = {"status": "open" if before[-1:] == ["open"] else "resolved"}

        def restored(entry: Entry) -> Entry:
            retired = entry.incident.status == "retired"
            return entries.revised(entry, values, "restored", author) if retired else entry

        return await self._edit(incident_id, restored)

    async def delete(self, incident_id: str) -> str:
        """Erase a record, its revisions, feedback and diagnoses that quote it. Returns its id."""
        async with self._database.writing() as (connection, change):
            incident = (await _entry(connection, incident_id)).incident
            key = incident.id
            subjects = _subjects(incident, (await rows.load_revisions(connection, [key]))[key])
            await connection.execute(delete(tables.incidents).where(tables.incidents.c.id == key))
            saved, feedback = tables.diagnoses, tables.feedback
            diagnosed = select(saved.c.subject).where(saved.c.resolved_as == key)
            subjects |= set(await connection.scalars(diagnosed))
            about = rows.among(saved.c.subject, subjects) | saved.c.quotes.contains([key])
            await connection.execute(delete(saved).where(about))
            await connection.execute(
                delete(feedback).where(rows.among(feedback.c.subject, subjects))
            )
            await connection.execute(update(tables.state).values(last_deletion=change))
            await enqueue(connection, [key], change, urgent=True)
        return key

    async def _edit(self, incident_id: str, edit: Callable[[Entry], Entry]) -> Incident:
        async with self._database.writing() as (connection, change):
            entry = edit(await _entry(connection, incident_id))
            await _store(connection, entry, change)
        return entry.incident


def _is_recurrence(same_words: Entry, *, keyed: bool) -> bool:
    """The same words with no date: a retry if they come soon and bring no key of their own."""
    return keyed or datetime.now(UTC) - same_words.created_at > _RETRY_WITHIN


def _stored_id(incident_id: str) -> str:
    """The id as a record that bore it was stored."""
    try:
        return masked_id(validate(Incident, {"id": incident_id, "title": "-"}).id) or ""
    except InputError:
        raise NotFoundError(_NO_SUCH_INCIDENT) from None


async def _entry(connection: AsyncConnection, incident_id: str) -> Entry:
    key = _stored_id(incident_id)
    found = await rows.load(connection, [key])
    if key not in found:
        raise NotFoundError(_NO_SUCH_INCIDENT)
    return found[key]


async def _store(connection: AsyncConnection, entry: Entry, change: int) -> None:
    if entry.unsaved:
        await rows.store(connection, [entry], change)
        if entries.touches_memory(entry):
            await enqueue(connection, [entry.incident.id], change, urgent=True)


async def _earlier_answer(
    connection: AsyncConnection, key_hash: str, fingerprint: str
) -> Incident | None:
    query = select(tables.requests).where(tables.requests.c.key_hash == key_hash)
    earlier = (await connection.execute(query)).first()
    if earlier is None:
        return None
    if earlier.fingerprint != fingerprint:
        raise ConflictError("This Idempotency-Key was already used with another body.")
    return Incident.model_validate_json(earlier.remembered)


def _subjects(incident: Incident, revisions: Sequence[Revision]) -> set[str]:
    """What was seen of the incident, in each wording that it has had."""
    subjects = {subject(incident)}
    for revision in reversed(revisions):
        incident = incident.model_copy(update={c.field: c.before for c in revision.changes})
        subjects.add(subject(incident))
    return subjects
