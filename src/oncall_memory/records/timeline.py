"""An incident's timeline: its events, and how they are written and read with its revisions."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, model_validator
from sqlalchemy import ColumnElement, Row, exists, func, literal, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.errors import InputError
from oncall_memory.records.models import (
    MAX_ITEM,
    MAX_ITEMS,
    MAX_TEXT,
    FrozenModel,
    Incident,
    Logs,
    Outcome,
    Remedy,
    Text,
    joined_lines,
)
from oncall_memory.records.tables import events, incidents, revisions

EventKind = Literal[
    "opened",
    "alert",
    "alert_stopped",
    "note",
    "remedy",
    "diagnosis",
    "ruled_out",
    "reconsidered",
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
# Revisions whose alerts, logs and notes have events of their own, and those of decisions.
_NOT_ON_THE_TIMELINE = ("alerted", "updated", "noted", "decided", "undone")
_MERGED_AWAY = (incidents.c.status == "retired") & exists().where(
    events.c.incident_id == incidents.c.id,
    events.c.kind == "merged",
    events.c.about == incidents.c.duplicate_of,
)


class Event(FrozenModel):
    """One entry on an incident's timeline, such as an alert, a note or a diagnosis."""

    at: datetime
    kind: EventKind
    author: str | None = None
    text: str = ""
    logs: str | None = Field(default=None, description="How pasted logs begin. The record has all.")
    outcome: Outcome | None = Field(default=None, description="Of a remedy.")
    about: str | None = Field(
        default=None,
        description="The id of a diagnosis or an incident, a cause's key, or a change's address.",
    )


class Update(FrozenModel):
    """A note, logs or remedies to add to an incident: what a person has seen or tried."""

    model_config = ConfigDict(extra="forbid")  # `log` for `logs` would lose them in silence

    text: Annotated[Text, StringConstraints(max_length=MAX_ITEM), BeforeValidator(joined_lines)] = (
        ""
    )
    logs: Annotated[Logs, BeforeValidator(joined_lines)] = Field(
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
    """Add an event to an incident's timeline. Returns False if one with `key` is there.

    The caller must hold the ledger's write lock.
    """
    ours = events.c.incident_id == incident_id
    digest = hashlib.sha256((key or secrets.token_hex()).encode(errors="replace")).hexdigest()[:32]
    if key and await connection.scalar(select(func.count()).where(ours, events.c.key == digest)):
        return False
    row = event.model_dump(exclude={"outcome"})
    number = _last_number(incident_id) + 1
    await connection.execute(
        insert(events).values(incident_id=incident_id, number=number, key=digest, **row)
    )
    if event.kind == "note":
        await _check_room(connection, incident_id)
    return True


async def copy_events(connection: AsyncConnection, source: str, target: str) -> None:
    """Copy notes, alerts and ruled-out causes from one incident's timeline to another's.

    Those that `target` has are skipped. A copied note or alert names its original incident.
    """
    had = events.alias()
    same = (had.c[name] == events.c[name] for name in ("at", "kind", "text"))
    copies = {
        **{column.name: column for column in events.c},
        "incident_id": literal(target),
        "number": _last_number(target) + func.row_number().over(order_by=events.c.number),
        "about": func.coalesce(events.c.about, source),
    }
    lacking = select(*copies.values()).where(
        events.c.incident_id == source,
        events.c.kind.in_(("note", "alert", "ruled_out", "reconsidered")),
        ~exists().where(had.c.incident_id == target, *same),
    )
    copying = insert(events).from_select(list(copies), lacking)
    await connection.execute(copying.on_conflict_do_nothing())
    await _check_room(connection, target)


def _last_number(incident_id: str) -> ColumnElement[int]:
    all_of = events.alias().c
    last = select(func.coalesce(func.max(all_of.number), 0))
    return last.where(all_of.incident_id == incident_id).scalar_subquery()


async def _check_room(connection: AsyncConnection, incident_id: str) -> None:
    """Raise `InputError` if an incident's notes exceed the limit on their number or length."""
    # Notes that came with a merge are not counted, so that there is room to go on after one.
    sizes = select(
        func.count().filter(events.c.about.is_(None)), func.sum(func.length(events.c.text))
    )
    notes = sizes.where(events.c.incident_id == incident_id, events.c.kind == "note")
    count, characters = (await connection.execute(notes)).one()
    if count > MAX_NOTES or (characters or 0) > _MOST_WRITTEN:
        raise InputError(
            f"text: a timeline holds at most {MAX_NOTES:,} notes, of {_MOST_WRITTEN:,} characters "
            "in all. Send long output as logs.",
            field="text",
        )


async def forget_title(connection: AsyncConnection, incident_id: str) -> None:
    """Remove a deleted incident's title from merge and split events on other timelines."""
    for kind, text in (("merged", "Merged with"), ("split", "Split from")):
        naming = update(events).where(events.c.kind == kind, events.c.about == incident_id)
        await connection.execute(naming.values(text=f"{text} a deleted incident.", about=None))


async def read(connection: AsyncConnection, incident_id: str) -> list[Event]:
    """Return an incident's timeline, oldest first."""
    ours = select(events).where(events.c.incident_id == incident_id)
    automatic = events.c.kind.in_(_AUTOMATIC)
    latest = ours.where(automatic).order_by(events.c.number.desc()).limit(_MOST_AUTOMATIC)
    stored = [*await connection.execute(ours.where(~automatic)), *await connection.execute(latest)]
    found = [
        Event.model_validate({**row._mapping, "at": row.at.astimezone(UTC)})
        for row in sorted(stored, key=lambda row: row.number)
    ]
    told = select(revisions).where(
        revisions.c.incident_id == incident_id,
        revisions.c.kind.not_in(_NOT_ON_THE_TIMELINE),
    )
    for revision in await connection.execute(told.order_by(revisions.c.number)):
        found += _events_of(revision)
    return sorted(found, key=lambda event: event.at)


def notes_in(timeline: Sequence[Event]) -> list[str]:
    """Return the texts of a timeline's notes, oldest first."""
    return [event.text for event in timeline if event.kind == "note" and event.text]


def end_of_alerts(incident: Incident, timeline: Sequence[Event]) -> datetime | None:
    """Estimate an incident's end time from when its alerts stopped, or return None."""
    # Those that came with a merge name their source, and say nothing of what fires now.
    alerts = [e for e in timeline if e.kind in ("alert", "alert_stopped") and not e.about]
    if not alerts or alerts[-1].kind == "alert" or alerts[-1].text:  # a text is a doubt
        return None
    # A person who was still at work after the alerts had stopped knows better when it ended. And
    # a form keeps only minutes, which must not put the end before the start.
    least = [event.at for event in timeline if event.kind == "remedy"]
    least += [incident.occurred_at + timedelta(minutes=1)] if incident.occurred_at else []
    return None if any(moment > alerts[-1].at for moment in least) else alerts[-1].at


async def merged_into(connection: AsyncConnection, incident: Incident) -> str | None:
    """Return the id of the incident that this one was merged into, if it was."""
    if incident.status != "retired" or not incident.duplicate_of:
        return None
    query = select(incidents.c.duplicate_of).where(incidents.c.id == incident.id, _MERGED_AWAY)
    into: str | None = await connection.scalar(query)
    return into


async def merged_from(connection: AsyncConnection, incident_id: str) -> list[str]:
    """Return the ids of the incidents that were merged into this one, and are still retired."""
    query = select(incidents.c.id).where(incidents.c.duplicate_of == incident_id, _MERGED_AWAY)
    return list(await connection.scalars(query.order_by(incidents.c.id)))


async def merge_partners(connection: AsyncConnection, incident_id: str) -> set[str]:
    """Return an incident's id and those of all incidents merged with it, even indirectly."""
    found, new = set[str](), {incident_id}
    while new:
        found |= new
        merges = select(events.c.about).where(
            events.c.kind == "merged", events.c.incident_id.in_(new)
        )
        new = set(await connection.scalars(merges.where(events.c.about.is_not(None)))) - found
    return found


def _events_of(revision: Row[Any]) -> Iterator[Event]:
    """Yield the timeline events for a revision, such as a remedy added or a resolution."""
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
