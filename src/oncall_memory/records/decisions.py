"""Decisions: people's undoable actions on incidents, such as reviews and labels.

To add a kind, name it in `DecisionKind` and call `Decisions.make` with the values that it gives the
records' fields. Listing, undoing, exporting, backing up and deleting then need nothing more. Only a
kind that changes something outside the records gives `Decisions` a function that undoes that part.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError, NotFoundError
from oncall_memory.masking.secrets import mask
from oncall_memory.records import entries, rows
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import clipped
from oncall_memory.records.ledger import admit_correction, load_entry, save_entry
from oncall_memory.records.models import FrozenModel, Incident, validate_fields
from oncall_memory.records.retries import IdempotentRequest
from oncall_memory.records.revisions import Actor, Change, corrected_fields
from oncall_memory.records.tables import decisions

IN_FORCE = decisions.c.undone_at.is_(None)
_LONGEST_SUMMARY = 500

DecisionKind = Literal["review", "label", "split", "relevance", "action_item", "duplicate"]


class Decision(FrozenModel):
    """A person's undoable action on incident records, such as a review or a label."""

    id: str
    kind: DecisionKind
    summary: str
    at: datetime
    author: str | None
    undone_at: datetime | None
    undone_by: str | None


@dataclass(frozen=True)
class Edit:
    """New field values for an incident, with the version of it that the editor saw."""

    seen: Incident
    values: Mapping[str, Any]


@dataclass(frozen=True)
class NewDecision:
    """A person's undoable action on incident records, such as a review, before it is stored.

    `details` is extra data for this kind of action. It must hold no text from a record.
    """

    kind: DecisionKind
    summary: str
    edits: Sequence[Edit]
    details: Mapping[str, Any] = field(default_factory=dict)


# Takes the stored decision, already marked as undone, and the number of the ledger's change.
UndoElsewhere = Callable[[AsyncConnection, Row[Any], int], Awaitable[None]]


class Decisions:
    """Stores, lists and undoes people's actions on incidents, such as reviews and labels."""

    def __init__(
        self, database: Database, undo_elsewhere: Mapping[DecisionKind, UndoElsewhere]
    ) -> None:
        self._database = database
        self._undo_elsewhere = undo_elsewhere

    async def make(
        self, decide: Callable[[], NewDecision], *, actor: Actor, sent: object = None
    ) -> str | None:
        """Save a person's action on incidents, such as a review, so that it can be undone.

        `decide()` builds the action. Returns its id, or None if it changes nothing. `sent` is the
        request's content, used to recognise a retry. Raises `ConflictError` if an edited field has
        changed since the person saw the record.
        """
        request = await IdempotentRequest.of(actor, sent)
        async with self._database.writing() as (connection, change):
            if first := await request.earlier(connection, ["decide"]):
                return str(first.remembered) or None
            new, edits = await asyncio.to_thread(decide), []
            for edit in new.edits:
                entry = await load_entry(connection, edit.seen.id)
                entries.expect(entry, actor.expected_revision)
                if any(getattr(entry.incident, n) != getattr(edit.seen, n) for n in edit.values):
                    raise ConflictError(f"Someone has just changed {edit.seen.id}. Read it again.")
                values = entries.sent_values(entry, await admit_correction(edit.values))
                edits.append(Edit(entry.incident, values))
            id = None
            if any(edit.values for edit in edits):
                id = await store(connection, change, replace(new, edits=edits), actor)
            await request.done(connection, "decide", edits[0].seen.id, id or "")
        return id

    async def of(self, incident_id: str) -> list[Decision]:
        """List the reviews, labels and other decisions made on an incident, oldest first.

        Undone ones are included. `incident_id` must be the stored id, with secrets masked.
        """
        query = select(*decisions.c[tuple(Decision.model_fields)])
        ours = query.where(decisions.c.incident_id == incident_id)
        async with self._database.reading() as connection:
            found = await connection.execute(ours.order_by(decisions.c.at, decisions.c.id))
        return [Decision.model_validate(_in_utc(row)) for row in found.mappings()]

    async def undo(self, decision_id: str, *, actor: Actor) -> list[Incident]:
        """Undo a person's decision, such as a review, and return the incidents it concerned.

        Later edits by others are kept. Undoing it again does nothing.
        """
        request = await IdempotentRequest.of(actor, decision_id)
        async with self._database.writing() as (connection, change):
            is_retry = await request.earlier(connection, ["undo"])
            this = decisions.c.id == decision_id
            parts = await _load(connection, this) if decision_id.isalnum() else []
            if not parts:
                raise NotFoundError("There is no decision with that id.")
            undone = {"undone_at": datetime.now(UTC), "undone_by": actor.author}
            await connection.execute(update(decisions).where(this, IN_FORCE).values(undone))
            records = []
            for part in parts:
                entry = await load_entry(connection, part.incident_id)
                if part.undone_at is None:
                    entry = await _without_decision(connection, entry, part, actor.author)
                    await _save(connection, entry, change)
                    if undo_elsewhere := self._undo_elsewhere.get(part.kind):
                        await undo_elsewhere(connection, part, change)
                records.append(entry.incident)
            if not is_retry:
                await request.done(connection, "undo", records[0].id)
        return records


async def store(connection: AsyncConnection, change: int, new: NewDecision, actor: Actor) -> str:
    """Apply a person's decision to its incidents, save it for undoing, and return its id.

    Call it inside `Database.writing`, which gives `change`. Secrets must be masked already.
    """
    about = {
        "id": secrets.token_hex(6),
        "kind": new.kind,
        "summary": clipped(mask(new.summary), _LONGEST_SUMMARY),
        "details": dict(new.details),
        "at": datetime.now(UTC),
        "author": actor.author,
    }
    for edit in new.edits:
        validate_fields(edit.values)
        entry = await load_entry(connection, edit.seen.id)
        after = entries.revised(entry, dict(edit.values), "decided", actor.author)
        old, now = (
            e.incident.model_dump(mode="json", include=set(edit.values)) for e in (entry, after)
        )
        changes = [{"field": n, "before": old[n], "after": now[n]} for n in old if old[n] != now[n]]
        if edit.values:
            await _save(connection, after, change)
        row = about | {"incident_id": edit.seen.id, "changes": changes}
        await connection.execute(insert(decisions).values(row))
    return str(about["id"])


async def in_force(
    connection: AsyncConnection, kind: DecisionKind, ids: Iterable[str]
) -> dict[str, list[Row[Any]]]:
    """Load these incidents' decisions of one kind, such as reviews, that were not undone.

    Returns the rows by incident id, oldest first.
    """
    wanted = rows.among(decisions.c.incident_id, ids) & (decisions.c.kind == kind) & IN_FORCE
    found = defaultdict(list)
    for row in await _load(connection, wanted):
        found[row.incident_id].append(row)
    return found


async def _without_decision(
    connection: AsyncConnection, entry: Entry, decision: Row[Any], author: str | None
) -> Entry:
    """Return a stored incident with one review or label undone, and later edits kept."""
    id, fields = entry.incident.id, {change["field"] for change in decision.changes}
    others = await _load(connection, decisions.c.incident_id == id)
    # What this one replaced may be the work of a decision that has been undone in the meantime.
    overtaken = [d for d in others if d.undone_at and d.at < decision.at < d.undone_at]
    values = entry.incident.model_dump(mode="json", include=fields)
    for change in (c for one in (decision, *reversed(overtaken)) for c in one.changes):
        if (name := change["field"]) in fields:
            values[name] = reverted(Change.model_validate(change), values[name])
    checked = validate_fields(values)
    undone = entries.revised(entry, {n: getattr(checked, n) for n in fields}, "undone", author)

    # Imports may again update a field that no other word of a person's stands on.
    history = await rows.load_summaries(connection, id, range(entry.revision + 1))
    claimed = corrected_fields(r for r in history if r.kind not in ("decided", "undone"))
    claimed |= {c["field"] for d in others if not d.undone_at for c in d.changes}
    return replace(undone, corrected=undone.corrected - (fields - claimed))


async def _save(connection: AsyncConnection, entry: Entry, change: int) -> None:
    """Save an incident after a review or label, even if that made no new revision."""
    if entry.unsaved:
        await save_entry(connection, entry, change)
    else:
        await rows.store_findings(connection, entry.incident, change)


async def _load(connection: AsyncConnection, which: ColumnElement[bool]) -> Sequence[Row[Any]]:
    query = select(decisions).where(which).order_by(decisions.c.at, decisions.c.incident_id)
    return (await connection.execute(query)).all()


def _in_utc(row: Mapping[Any, Any]) -> dict[str, Any]:
    return {n: v.astimezone(UTC) if isinstance(v, datetime) else v for n, v in row.items()}


def reverted(change: Change, value: Any) -> Any:
    """Undo an earlier edit to an incident field, and return the field's new JSON value."""
    before: Any = change.before
    after: Any = change.after
    if value == after and not change.unchanged:
        return before
    if isinstance(value, str) and after:
        lines = _reverted_items((before or "").splitlines(), after.splitlines(), value.splitlines())
        return "\n".join(lines)
    return _reverted_items(before or [], after or [], value) if isinstance(value, list) else value


def _reverted_items(before: list[Any], after: list[Any], items: list[Any]) -> list[Any]:
    """Revert the list edit from `before` to `after` in the current list, `items`."""
    added = [item for item in after if item not in before]
    kept = [item for item in items if item not in added]
    if any(item not in items for item in added):  # someone has replaced it, and what it replaced
        return kept
    return [*kept, *(item for item in before if item not in after and item not in kept)]
