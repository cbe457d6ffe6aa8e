"""What alerts write into an incident's record and timeline."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts.grouping import Arrival
from oncall_memory.alerts.models import MOST_SYMPTOMS, Alert, Delivery
from oncall_memory.alerts.tables import alerts, episodes
from oncall_memory.records import entries, rows, updates
from oncall_memory.records.intake import MaskedRecord
from oncall_memory.records.ledger import save_entry
from oncall_memory.records.models import MAX_TITLE, Incident
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import incidents
from oncall_memory.records.timeline import Event, append

_MOST_FAULTS = 800  # lines in a record, which leaves room for a merge
_NAMED = 3  # alerts in one event


async def take_in(
    connection: AsyncConnection, change: int, arrivals: Sequence[Arrival], delivery: Delivery
) -> tuple[str, bool]:
    """Returns the incident, and whether it is new. What a person resolved or corrected stays."""
    first, source = arrivals[0], delivery.source
    fresh = [(arrival, alert) for arrival in arrivals for alert in arrival.fresh]
    id = first.home or await free_id(connection, source, [alert.key for _, alert in fresh])
    entry = (await rows.load(connection, [id])).get(id)
    before = entry.incident if entry else _storm(arrivals) if first.storm else first.fault.record
    values: dict[str, Any] = {"symptoms": _symptoms(before, arrivals)}
    if delivery.named:  # a note may have come first, knowing neither
        record = first.fault.record
        values |= {"service": record.service, "occurred_at": record.occurred_at}
    if entry is None:
        new = MaskedRecord(before.model_copy(update={**values, "id": id}), "")
        await save_entry(connection, entries.created(new, "alerted", source), change)
    elif before.status == "open":
        allowed = {name: value for name, value in values.items() if name not in entry.corrected}
        await save_entry(connection, entries.revised(entry, allowed, "alerted", source), change)

    named = list(dict.fromkeys(label(*one) for one in fresh))[:_NAMED]
    more = [f"and {len(fresh) - len(named):,} more"] if len(fresh) > len(named) else []
    # One that joins is dated by its arrival, so that it is seen to be later than the diagnosis.
    at = datetime.now(UTC)
    at = at if entry else min(at, *(arrival.start for arrival in arrivals))
    event = Event(at=at, kind="alert", author=source, text="\n".join(named + more))
    await append(connection, id, event)
    return id, entry is None


def _symptoms(before: Incident, arrivals: Sequence[Arrival]) -> list[str]:
    """Each fault gets a line, so that a search finds it. Its other alerts get what room is left."""
    firsts = (symptom(one, one.fresh[0]) for one in arrivals if not one.repeats)
    kept = [*dict.fromkeys([before.title, *before.symptoms, *firsts])]
    every = dict.fromkeys([*kept, *(symptom(one, a) for one in arrivals for a in one.fresh)])
    return [*every][1 : max(len(kept), MOST_SYMPTOMS + 1)][:_MOST_FAULTS]


def symptom(arrival: Arrival, alert: Alert) -> str:
    """A storm has no one service, and may have no one rule, so each line names its own."""
    if not arrival.storm:
        return alert.text
    rule = "" if arrival.storm == arrival.hashes["rule"] else arrival.fault.rule
    names = (arrival.fault.record.service, "" if rule in alert.text else rule)
    return ": ".join(filter(None, [*names, alert.text]))


def label(arrival: Arrival, alert: Alert) -> str:
    return symptom(arrival, alert) + (f" ({alert.place})" if alert.place else "")


def _storm(arrivals: Sequence[Arrival]) -> Incident:
    first = arrivals[0]
    if first.storm == first.hashes["rule"]:
        title = f"{first.fault.rule} is firing on many services"
    else:
        title = f"Many different {first.fault.severity} alerts are firing".replace("  ", " ")
    return Incident(
        title=title[:MAX_TITLE],
        description="An alert storm, kept as one incident. Split off what has a cause of its own.",
        status="open",
        occurred_at=min(arrival.start for arrival in arrivals),
        tags=["alert storm"],
    )


async def free_id(connection: AsyncConnection, source: str, keys: Collection[str]) -> str:
    base = f"{source}:{min(keys)[:12]}"
    taken = set(
        await connection.scalars(select(incidents.c.id).where(incidents.c.id.startswith(base)))
    )
    return next(id for n in count(1) if (id := base if n == 1 else f"{base}-{n}") not in taken)


async def begin_episode(
    connection: AsyncConnection, id: str, *, storm: str | None = None, announced: bool = False
) -> bool:
    """False if the incident has one already."""
    episode = insert(episodes).values(
        id=id,
        storm=storm,
        firing=True,
        firings=1,
        truncated=False,
        pending=False,
        announced=announced,
        announced_firings=1,
        reminded=False,
    )
    return bool(await connection.scalar(episode.on_conflict_do_nothing().returning(episodes.c.id)))


async def add_note(connection: AsyncConnection, change: int, id: str, delivery: Delivery) -> None:
    """Also after the resolution, which is when a responder has time to write down the cause."""
    note, source = delivery.note, delivery.source
    assert note
    entry = (await rows.load(connection, [id])).get(id)
    if entry is None:
        entry = entries.created(MaskedRecord(delivery.record, ""), "alerted", source)
        await save_entry(connection, entry, change)
        entry = (await rows.load(connection, [id]))[id]
    author = Actor(note.author or source).author
    event = Event(at=datetime.now(UTC), kind="note", author=author, text=note.text)
    key = f"{source} {note.id} {hashlib.sha256(note.text.encode()).hexdigest()}"
    entry = await updates.following_merges(connection, entry)
    await save_entry(
        connection, await updates.add_note(connection, entry, event, key) or entry, change
    )


async def refresh(
    connection: AsyncConnection,
    doubts: Mapping[str, str | None],
    joined: Collection[str],
    source: str | None,
) -> list[str]:
    """An episode fires while any of its alerts does. Returns those for which that changed.

    `joined` got new alerts. If they had all ended, a firing came and went between two notices.
    """
    of_it = alerts.c.episode == episodes.c.id
    query = select(
        *episodes.c["id", "firing", "firings", "truncated"],
        select(alerts).where(of_it, alerts.c.firing).exists().label("any_firing"),
        select(func.max(alerts.c.ends_at)).where(of_it).scalar_subquery().label("end"),
    )
    changed, now = [], datetime.now(UTC)
    for row in await connection.execute(query.where(rows.among(episodes.c.id, doubts))):
        firing = row.any_firing or (row.firing and row.truncated)
        again = not row.firing and (firing or row.id in joined)
        if firing == row.firing and not again:
            continue
        doubt, firings = None if firing else doubts[row.id], row.firings + again
        state = {"firing": firing, "firings": firings, "doubt": doubt, "reminded": False}
        await connection.execute(update(episodes).where(episodes.c.id == row.id).values(state))
        changed.append(row.id)
        if not firing:
            at = min(row.end or now, now)
            event = Event(at=at, kind="alert_stopped", author=source, text=doubt or "")
            await append(connection, row.id, event)
        elif row.id not in joined:
            event = Event(at=now, kind="alert", author=source, text="Firing again.")
            await append(connection, row.id, event)
    return changed
