"""An incident's timeline: its events, and how they are written and read with its revisions."""

import hashlib
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator
from sqlalchemy import Row, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.errors import InputError
from oncall_memory.records.models import (
    MAX_ITEM,
    MAX_ITEMS,
    MAX_TEXT,
    FrozenModel,
    Logs,
    Outcome,
    Remedy,
    Text,
)
from oncall_memory.records.tables import events, revisions

EventKind = Literal[
    "opened",
    "alert",
    "alert_stopped",
    "note",
    "remedy",
    "diagnosis",
    "change",
    "merged",
    "split",
    "corrected",
    "resolved",
    "retired",
    "restored",
]

MAX_NOTES = 2_000
_MOST_WRITTEN = MAX_TEXT // 2  # characters of notes: all must fit a diagnosis and the write-up
_MOST_AUTOMATIC = 200  # alerts and diagnoses shown; what people wrote is always shown whole
_AUTOMATIC = ("alert", "alert_stopped", "diagnosis")


class Event(FrozenModel):
    """One entry of a timeline."""

    at: datetime
    kind: EventKind
    author: str | None = None
    text: str = ""
    logs: str | None = Field(default=None, description="How pasted logs begin. The record has all.")
    outcome: Outcome | None = Field(default=None, description="Of a remedy.")
    about: str | None = Field(
        default=None, description="A diagnosis's id, another incident's id, or a change's address."
    )


def _as_text(value: object) -> object:
    is_lines = isinstance(value, list) and all(isinstance(line, str) for line in value)
    return "\n".join(value) if isinstance(value, list) and is_lines else value or ""


class Update(FrozenModel):
    """What a person has seen or tried since."""

    text: Annotated[Text, StringConstraints(max_length=MAX_ITEM), BeforeValidator(_as_text)] = ""
    logs: Annotated[Logs, BeforeValidator(_as_text)] = Field(
        default="", description="Added to the incident's earlier logs."
    )
    remedies: list[Remedy] = Field(default=[], max_length=MAX_ITEMS)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.logs or self.remedies):
            raise ValueError("an update needs text, logs or remedies")
        return self


async def append(
    connection: AsyncConnection, incident_id: str, event: Event, *, key: str | None = None
) -> bool:
    """Call it with the ledger's write lock. False: an event with that `key` is there already."""
    ours = events.c.incident_id == incident_id
    digest = hashlib.sha256((key or secrets.token_hex()).encode(errors="replace")).hexdigest()[:32]
    if key and await connection.scalar(select(func.count()).where(ours, events.c.key == digest)):
        return False
    is_note = events.c.kind == "note"
    counts = select(
        func.coalesce(func.max(events.c.number), 0),
        func.count().filter(is_note),
        func.coalesce(func.sum(func.length(events.c.text)).filter(is_note), 0),
    )
    last, notes, written = (await connection.execute(counts.where(ours))).one()
    if event.kind == "note" and (notes >= MAX_NOTES or written + len(event.text) > _MOST_WRITTEN):
        raise InputError(
            f"text: a timeline holds at most {MAX_NOTES:,} notes, of {_MOST_WRITTEN:,} characters "
            "in all. Send long output as logs.",
            field="text",
        )
    row = event.model_dump(exclude={"outcome"})
    await connection.execute(
        insert(events).values(incident_id=incident_id, number=last + 1, key=digest, **row)
    )
    return True


async def forget_title(connection: AsyncConnection, incident_id: str) -> None:
    """Of a deleted incident, in the merges and splits on other incidents' timelines."""
    for kind, text in (("merged", "Merged with"), ("split", "Split from")):
        naming = update(events).where(events.c.kind == kind, events.c.about == incident_id)
        await connection.execute(naming.values(text=f"{text} a deleted incident.", about=None))


async def read(connection: AsyncConnection, incident_id: str) -> list[Event]:
    """In the order in which they were recorded."""
    ours = select(events).where(events.c.incident_id == incident_id)
    automatic = events.c.kind.in_(_AUTOMATIC)
    latest = ours.where(automatic).order_by(events.c.number.desc()).limit(_MOST_AUTOMATIC)
    stored = [*await connection.execute(ours.where(~automatic)), *await connection.execute(latest)]
    found = [
        Event.model_validate({**row._mapping, "at": row.at.astimezone(UTC)})
        for row in sorted(stored, key=lambda row: row.number)
    ]
    # Alerts and pasted logs have events of their own, and their revisions can be large.
    told = select(revisions).where(
        revisions.c.incident_id == incident_id, revisions.c.kind.not_in(("alerted", "updated"))
    )
    for revision in await connection.execute(told.order_by(revisions.c.number)):
        found += _told_by(revision)
    return sorted(found, key=lambda event: event.at)


def _told_by(revision: Row[Any]) -> Iterator[Event]:
    signed = {"at": revision.at.astimezone(UTC), "author": revision.author}
    changes = {change["field"]: change for change in revision.changes}
    if remedies := changes.pop("remedies", None):
        for remedy in remedies["after"]:
            if remedy not in remedies["before"]:
                text = remedy["action"] + (f" ({remedy['note']})" if remedy.get("note") else "")
                yield Event(kind="remedy", text=text, outcome=remedy["outcome"], **signed)
    if revision.kind == "corrected" and changes:
        yield Event(kind="corrected", text=", ".join(changes).replace("_", " "), **signed)
    elif revision.kind in ("opened", "resolved", "retired", "restored"):
        yield Event(kind=revision.kind, **signed)
