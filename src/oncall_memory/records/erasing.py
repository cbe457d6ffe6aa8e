"""Erases a deleted incident's text from the incidents that it was merged with."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import pairwise
from typing import Any

from sqlalchemy import Row, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.records import rows, tables
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import digest_of
from oncall_memory.records.models import Incident, validate
from oncall_memory.records.outbox import enqueue
from oncall_memory.records.revisions import Change, Revision, versions
from oncall_memory.records.timeline import merge_partners

# The fields to which a merge adds text. The other's title and description become symptoms.
_GROWN = frozenset(
    {"symptoms", "logs", "root_cause", "contributing_factors", "narrative", "remedies", "tags"}
    | {"action_items", "extra", "source_url"}
)
_TEXTS = _GROWN | {"title", "description"}
_SIDES = ("before", "after")

History = tuple[Incident, list[Revision]]


async def erase_merged_text(
    connection: AsyncConnection, gone: Incident, revisions: Sequence[Revision], change: int
) -> list[History]:
    """Erase a to-be-deleted incident's text from the incidents that it was merged with.

    Their revisions are rewritten too. Call it before `gone` is deleted. Returns each affected
    incident and its revisions, as they were before.
    """
    if not (ids := await merge_partners(connection, gone.id) - {gone.id}):
        return []
    others, past = await rows.load(connection, ids), await rows.load_revisions(connection, ids)
    events = tables.events.c
    copies = delete(tables.events).where(
        events.about == gone.id, events.kind.in_(("note", "alert"))
    )
    copied = (await connection.execute(copies.returning(events.incident_id, events.text))).all()
    notes = select(events.text).where(rows.among(events.incident_id, ids), events.kind == "note")
    other_notes = list(await connection.scalars(notes))
    theirs = select(tables.decisions).where(rows.among(tables.decisions.c.incident_id, ids))
    decisions = (await connection.execute(theirs)).all()

    def lines_to_erase() -> set[str]:
        noted = set(_lines([row.text for row in copied]))
        lines = noted.union(*map(_all_lines, versions(gone, revisions))) - set(_lines(other_notes))
        for id, entry in others.items():
            merges = [d for d in decisions if (d.incident_id, d.kind) == (id, "duplicate")]
            # Closing puts copied notes in the write-up, which does not make them its own.
            lines -= _own_lines(entry.incident, past[id], noted.union(*map(_added_lines, merges)))
        return lines

    lines, changed = await asyncio.to_thread(lines_to_erase), []
    for id, entry in others.items():
        left = await asyncio.to_thread(_entry_without, entry, past[id], lines)
        is_same = left.incident == entry.incident and list(left.unsaved) == past[id]
        if is_same and all(row.incident_id != id for row in copied):
            continue
        left = replace(left, log_digest=await digest_of(left.incident.logs))
        await connection.execute(
            delete(tables.revisions).where(tables.revisions.c.incident_id == id)
        )
        await rows.store(connection, [left], change)
        for decision in (one for one in decisions if one.incident_id == id):
            changes = await asyncio.to_thread(_changes_without, decision, lines, left.incident)
            this = update(tables.decisions).filter_by(incident_id=id, id=decision.id)
            await connection.execute(this.values(changes=changes))
        answers = update(tables.requests).where(tables.requests.c.incident_id == id)
        await connection.execute(answers.values(remembered=""))
        await enqueue(connection, [id], change, urgent=True)
        changed.append((entry.incident, past[id]))
    return changed


def _own_lines(incident: Incident, revisions: Sequence[Revision], copied: Set[str]) -> set[str]:
    """Return an incident's lines of text, past or present, that were not copied from another."""
    *_, first = versions(incident, revisions)
    own, merged = _all_lines(first), set(copied)
    for revision in revisions:
        added = _all_lines({change.field: change.after for change in revision.changes})
        if revision.kind == "merged":
            merged |= added
        else:
            own |= added - merged
    return own


def _added_lines(decision: Row[Any]) -> set[str]:
    """Return the lines of text that a person's action, such as a review, added to an incident."""
    before, after = ({c["field"]: c[side] for c in decision.changes} for side in _SIDES)
    return _all_lines(after) - _all_lines(before)


def _changes_without(decision: Row[Any], lines: Set[str], left: Incident) -> list[dict[str, Any]]:
    """Return the saved edits of a person's action, such as a review, with `lines` erased.

    `left` is the edited incident, from which those lines are already erased.
    """

    def without(name: str, value: Any) -> Any:
        if name == "findings":
            return [finding for finding in value if finding["quote"] in (left.narrative or "")]
        return _field_without(name, value, lines)

    return [c | {side: without(c["field"], c[side]) for side in _SIDES} for c in decision.changes]


def _entry_without(entry: Entry, revisions: Sequence[Revision], lines: Set[str]) -> Entry:
    """Return a stored incident with the given lines erased from it and all its revisions."""
    rewritten = []
    steps = pairwise(versions(entry.incident, revisions))
    for revision, (after, before) in zip(reversed(revisions), steps, strict=True):
        changes = []
        for name in (change.field for change in revision.changes):
            old, new = (_field_without(name, side[name], lines) for side in (before, after))
            if old != new:
                changes.append(Change(field=name, before=old, after=new).narrowed())
        rewritten.append(revision.model_copy(update={"changes": changes}))
    record = entry.incident.model_dump(mode="json")
    left = validate(Incident, {n: _field_without(n, value, lines) for n, value in record.items()})
    return replace(entry, incident=left.with_findings(left.findings), unsaved=(*rewritten[::-1],))


def _field_without(name: str, value: Any, lines: Set[str]) -> Any:
    """Remove the given lines from an incident field's JSON value, dropping emptied items."""
    if name not in _GROWN or not value:
        return value
    if isinstance(value, str):
        return _text_without(value, lines) or ("" if name == "logs" else None)
    if isinstance(value, dict):
        return {key: left for key, text in value.items() if (left := _text_without(text, lines))}
    return [
        item | {"note": _text_without(item["note"], lines) or None} if _has_note(item) else item
        for item in value
        if _text_without(_wording(item), lines)
    ]


def _text_without(text: str, lines: Set[str]) -> str:
    whole = text.split("\n")
    left = [line for line in whole if line.strip() not in lines]
    return text if left == whole else "\n".join(left).strip("\n")


def _all_lines(record: Mapping[str, Any]) -> set[str]:
    return {line for name in _TEXTS & record.keys() for line in _lines(record[name])}


def _lines(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from filter(None, map(str.strip, value.split("\n")))
    elif value:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _lines(_wording(item))
            yield from _lines(item["note"] if _has_note(item) else None)


def _wording(item: Any) -> str:
    """Return the text of a list item, which is a string, a remedy or an action item."""
    return str(item if isinstance(item, str) else item.get("action") or item["text"])


def _has_note(item: Any) -> bool:
    return isinstance(item, dict) and bool(item.get("note"))
