"""Resolving an incident. Pages, the API, commands, MCP and Slack all call `Resolver.resolve`."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field
from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.records import entries, rows, timeline
from oncall_memory.records.combining import added_to, with_notes, with_quoted_notes
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import MaskedRecord, RecordPatch, admit_patch, digest_of
from oncall_memory.records.ledger import doubts_of, find_entry, load_entry, require_open, save_entry
from oncall_memory.records.models import IDENTITY, FrozenModel, Incident, validate_fields
from oncall_memory.records.retries import IdempotentRequest
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import diagnoses

_RETRY_WITHIN = timedelta(hours=1)
_KEY_SCOPE = ""  # as the keys that are stored already were hashed


class Resolution(FrozenModel):
    """The result of resolving an incident: its id, the text that is indexed, and any warnings."""

    id: str
    retained: str = Field(description="The exact text that memory keeps.")
    indexed: bool = Field(
        description="Hindsight has it. If not, it is found by keyword and indexed later."
    )
    revision: int = Field(description="The record's latest, with this resolution.")
    warnings: list[str] = Field(
        description="What looks like a slip, and what this did to a record that existed."
    )


@dataclass(frozen=True)
class Resolver:
    """Records how incidents ended, and returns the text that is indexed for each."""

    database: Database
    retained_text: Callable[[Incident], str]
    wait_until_indexed: Callable[[str], Awaitable[bool]]

    async def resolve(
        self,
        record: Mapping[str, Any],
        *,
        actor: Actor,
        diagnosis_id: str | None = None,
        overwrite: bool | None = None,
        only_if_open: bool = False,
        dry_run: bool = False,
    ) -> Resolution:
        """Record how an incident ended, in an existing record or else in a new one.

        The existing one is found by `record["id"]` or `diagnosis_id`. By default `record` adds to
        an open incident's remedies, logs, lists and write-up, and replaces a resolved one's.
        `overwrite` forces either behaviour. Timeline notes are always added to the write-up.
        """
        if str(record.get("status") or "resolved").strip().lower() != "resolved":
            raise InputError("status: a resolution's status is resolved", field="status")
        sent = await admit_patch(record)
        request = await IdempotentRequest.of(actor, sent.content)
        id = None if record.get("id") in (None, "") else sent.admitted.incident.id

        async def run(connection: AsyncConnection, change: int | None) -> tuple[Entry, list[str]]:
            """Resolve the incident, and save it unless `change` is None, as in a dry run."""
            if first := await request.earlier(connection, [_KEY_SCOPE]):
                then = Incident.model_validate_json(first.remembered)
                entry = await load_entry(connection, first.incident_id)
                return replace(entry, incident=then, log_digest=then.logs), []
            if only_if_open:
                await require_open(connection, (await load_entry(connection, id or "")).incident)
            known, patch, warnings = await _find_record(
                connection, sent, id, diagnosis_id, overwrite, keyed=bool(request.key)
            )
            entries.expect(known, actor.expected_revision)
            if known:
                entry = await _resolved_entry(connection, known, patch, actor.author)
            else:
                entry = _new_entry(patch, actor.author)
            if change is not None:
                key = entry.incident.id
                await save_entry(connection, entry, change)
                await request.done(connection, _KEY_SCOPE, key, entry.remembered.model_dump_json())
                its_own = (diagnoses.c.id == diagnosis_id) | (diagnoses.c.incident_id == key)
                await connection.execute(update(diagnoses).where(its_own).values(resolved_as=key))
            return entry, warnings

        if dry_run:
            async with self.database.snapshot() as connection:
                entry, warnings = await run(connection, None)
        else:
            async with self.database.writing() as (connection, change):
                entry, warnings = await run(connection, change)
        async with self.database.reading() as connection:
            warnings += await doubts_of(connection, entry.incident)
        return Resolution(
            id=entry.incident.id,
            retained=await asyncio.to_thread(self.retained_text, entry.remembered),
            indexed=not dry_run and await self.wait_until_indexed(entry.incident.id),
            revision=entry.revision,
            warnings=warnings,
        )


def _new_entry(sent: RecordPatch, author: str | None) -> Entry:
    """Build the record of a new incident that is already resolved.

    Without a start time, it starts at its end time, or else now.
    """
    if "title" not in sent.fields:
        raise InputError("title: a new incident needs a title", field="title")
    incident = sent.admitted.incident
    if incident.occurred_at is None:
        moment = incident.resolved_at or datetime.now(UTC)
        incident = incident.model_copy(update={"occurred_at": moment, "resolved_at": moment})
    return entries.created(MaskedRecord(incident, sent.admitted.log_digest), "resolved", author)


async def _resolved_entry(
    connection: AsyncConnection, known: Entry, sent: RecordPatch, author: str | None
) -> Entry:
    """Return a stored incident as resolved: with the `sent` fields and its timeline's notes."""
    stored = known.incident
    if stored.status == "retired":
        await require_open(connection, stored)
    values = entries.sent_values(known, sent)
    # A form sends an empty date for one that it was never given.
    values = {name: value for name, value in values.items() if value or not name.endswith("_at")}
    events = await timeline.read(connection, stored.id)
    notes, write_up = timeline.notes_in(events), values.get("narrative", stored.narrative)
    if stored.status == "open":
        end = stored.resolved_at or timeline.end_of_alerts(stored, events) or datetime.now(UTC)
        values = {"resolved_at": end, **values, "status": "resolved"}
        write_up = await asyncio.to_thread(with_notes, write_up, notes)
    else:
        write_up = await asyncio.to_thread(with_quoted_notes, write_up, stored.narrative, notes)
    values["narrative"] = write_up
    validate_fields(values)
    return await asyncio.to_thread(
        entries.revised, known, values, "resolved", author, log_digest=sent.admitted.log_digest
    )


# The record that a resolution is of, if it exists; what to write to it; what to tell the sender.
_Plan = tuple[Entry | None, RecordPatch, list[str]]


async def _find_record(
    connection: AsyncConnection,
    sent: RecordPatch,
    id: str | None,
    diagnosis_id: str | None,
    overwrite: bool | None,
    *,
    keyed: bool,
) -> _Plan:
    """Find the incident that a resolve request is about: by id, diagnosis, or identical text.

    Returns the stored incident (None if it is new), the patch to apply, and warnings. `keyed` says
    that the request has an idempotency key.
    """
    if id is None:
        links = select(*diagnoses.c["resolved_as", "incident_id"])
        link = (await connection.execute(links.where(diagnoses.c.id == diagnosis_id))).first()
        known = await find_entry(connection, link.resolved_as or link.incident_id) if link else None
        if known is None:
            return await _by_words(connection, sent, keyed)
        if known.incident.status == "resolved":
            return await _by_resolved_diagnosis(connection, known, sent)
        # A form that was filled in from a diagnosis proposes a start of its own.
        sent = replace(sent, fields=sent.fields - {"occurred_at"})
    elif (known := await find_entry(connection, id)) is None:
        return None, sent, []

    is_resolved = known.incident.status == "resolved"
    if not (is_resolved if overwrite is None else overwrite):
        sent = await _additions(known, sent, sent.fields)
    lost = entries.overwritten(known, sent)
    if not lost or (overwrite and not is_resolved):
        return known, sent, []
    return (
        known,
        sent,
        ["It was resolved already. " * is_resolved + _replacement_warning(known, lost)],
    )


async def _by_resolved_diagnosis(
    connection: AsyncConnection, known: Entry, sent: RecordPatch
) -> _Plan:
    """Handle a request to resolve, by diagnosis id, an incident that is already resolved.

    Returns the incident, a patch of additions and warnings. A rewrite raises `ConflictError`.
    """
    added = await _additions(known, sent, sent.fields - {"occurred_at", "resolved_at"})
    said = f"This diagnosis was already resolved as {known.incident.id}"
    if lost := IDENTITY.intersection(entries.overwritten(known, added)):
        advice = "Nothing was saved; correct that record instead."
        raise ConflictError(f"{said}, with another {_field_names(lost)}. {advice}")
    return await _sent_again(connection, known, added, f"{said}.")


async def _by_words(connection: AsyncConnection, sent: RecordPatch, keyed: bool) -> _Plan:
    """Decide whether a resolve request without an id is a new incident or a repeated request.

    `keyed` says that the request has an idempotency key.
    """
    incident = sent.admitted.incident
    key, number = incident.id, 1
    while known := await find_entry(connection, key):
        # The same words with no date are a retry if they come soon, with no key of their own.
        retry = not keyed and datetime.now(UTC) - known.created_at <= _RETRY_WITHIN
        if retry or incident.occurred_at:
            added = await _additions(known, sent, sent.fields - IDENTITY)
            said = f"The same words were already recorded as {key}."
            return await _sent_again(connection, known, added, said)
        key = f"{incident.id}-{(number := number + 1)}"
    renamed = replace(sent.admitted, incident=incident.model_copy(update={"id": key}))
    return None, replace(sent, admitted=renamed), []


async def _additions(known: Entry, sent: RecordPatch, fields: Collection[str]) -> RecordPatch:
    """Build a patch that appends the `sent` values of `fields` to the stored incident's values."""
    stored, digest = known.incident, sent.admitted.log_digest
    values = await asyncio.to_thread(added_to, stored, sent.admitted.incident, fields)
    if "trigger" in fields and stored.trigger_proposed_by and sent.admitted.incident.trigger:
        values["trigger"] = sent.admitted.incident.trigger  # the same one, sent, is confirmed
    validate_fields(values)
    if values.get("logs", sent.admitted.incident.logs) != sent.admitted.incident.logs:
        digest = await digest_of(values["logs"])
    record = MaskedRecord(stored.model_copy(update=values), digest)
    return RecordPatch(record, frozenset(values), adds_remedies=False)


async def _sent_again(
    connection: AsyncConnection, known: Entry, added: RecordPatch, said: str
) -> _Plan:
    """Handle a repeated request to resolve an incident, keeping people's later corrections.

    Returns the incident, the patch to apply, and a warning that starts with the text `said`.
    """
    history = await rows.load_summaries(connection, known.incident.id, range(known.revision + 1))
    corrected = {c.field for r in history if r.kind in ("corrected", "decided") for c in r.changes}
    patch = replace(added, fields=added.fields - corrected)
    parts = [said, f"This adds to its {_field_names(patch.fields)}." if patch.fields else ""]
    if lost := entries.overwritten(known, patch):
        parts.append(_replacement_warning(known, lost))
    if kept := added.fields & corrected:
        parts.append(f"Its {_field_names(kept)} stays as it was corrected since.")
    if not added.fields:
        parts.append("Nothing in this is new.")
    return known, patch, [" ".join(filter(None, parts))]


def _replacement_warning(known: Entry, fields: Collection[str]) -> str:
    return (
        f"This replaces its {_field_names(fields)}; revision {known.revision} keeps what it said."
    )


def _field_names(fields: Collection[str]) -> str:
    return ", ".join(name.replace("_", " ") for name in sorted(fields))
