"""Alerts become open incidents: one for those that fire together, however often they are sent."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import Field
from sqlalchemy import Row, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.incidents import entries, rows
from oncall_memory.incidents.alerts.answers import AlertJobs
from oncall_memory.incidents.alerts.tables import alerts, episodes
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.intake import MaskedRecord, admit
from oncall_memory.incidents.model import MAX_TEXT, FrozenModel, Incident
from oncall_memory.incidents.tables import incidents
from oncall_memory.masking import mask

# A group's end is not always reported, so an unknown alert joins it only if they began this close.
TOGETHER = timedelta(hours=1)
_MOST_SYMPTOMS = 200  # in the record; every alert is kept beside it


@dataclass(frozen=True, kw_only=True)
class Alert:
    identity: str
    occurrence: str  # tells one firing of it from the next
    firing: bool
    starts_at: datetime
    text: str
    changed_at: datetime | None = None  # from senders whose alerts can fire again

    @property
    def key(self) -> str:
        return _digest(self.identity, self.occurrence)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """One call of a webhook."""

    source: str
    group: str
    record: Incident  # what a new incident would be; its id is used if `named`
    alerts: Sequence[Alert] = ()
    named: bool = False
    note: str | None = None  # from a responder
    doubt: str | None = None


class Receipt(FrozenModel):
    id: str | None = Field(description="The incident. Null for an event that says nothing of one.")
    created: bool = False


class AlertView(FrozenModel):
    firing: bool
    starts_at: datetime
    text: str


class Episode(FrozenModel):
    """The alerts behind an incident."""

    firing: bool = Field(description="False: they have stopped, and it awaits its resolution.")
    doubt: str | None = Field(description="Why they may have stopped without a recovery.")
    diagnosis_id: str | None
    total: int
    alerts: list[AlertView] = Field(description=f"The first {_MOST_SYMPTOMS}.")


class Alerts:
    def __init__(self, database: Database, jobs: AlertJobs) -> None:
        self._database = database
        self._jobs = jobs

    async def receive(self, delivery: Delivery) -> Receipt:
        """Stored, with the job that diagnoses it, when this returns."""
        record, texts = await asyncio.to_thread(_masked, delivery)
        await self._jobs.queue.prepare()
        async with self._database.writing() as (connection, change):
            found = await connection.execute(select(alerts).where(rows.among(alerts.c.key, texts)))
            known = {row.key: row for row in found}
            fresh = [alert for alert in _once(delivery.alerts) if alert.key not in known]
            home = await _home(connection, delivery, known, fresh)
            created = False
            if fresh or delivery.note:
                home = home or _new_id(delivery, record, fresh)
                lines = [texts[alert.key] for alert in fresh]
                created = await _write_record(connection, change, home, record, lines, delivery)
            begun = await _add(connection, str(home), delivery, fresh, texts) if fresh else []
            for alert in delivery.alerts:
                if alert.key in known and _supersedes(alert, known[alert.key]):
                    state = {"firing": alert.firing, "changed_at": alert.changed_at}
                    await connection.execute(
                        update(alerts).where(alerts.c.key == alert.key).values(state)
                    )
            touched = {home, *(row.episode for row in known.values())}
            changed = await _refresh(connection, touched, delivery)
            await self._jobs.add(connection, [*begun, *changed])
        return Receipt(
            id=home or next((row.episode for row in known.values()), None), created=created
        )

    async def episode(self, incident_id: str) -> Episode | None:
        ours = alerts.c.episode == incident_id
        async with self._database.snapshot() as connection:
            found = await connection.execute(select(episodes).where(episodes.c.id == incident_id))
            if (episode := found.mappings().first()) is None:
                return None
            first = select(alerts).where(ours).order_by(alerts.c.starts_at, alerts.c.text)
            listed = (await connection.execute(first.limit(_MOST_SYMPTOMS))).mappings().all()
            total = await connection.scalar(select(func.count()).where(ours))
        return Episode.model_validate({**episode, "total": total, "alerts": map(dict, listed)})


def _masked(delivery: Delivery) -> tuple[MaskedRecord, dict[str, str]]:
    return admit(delivery.record), {alert.key: mask(alert.text) for alert in delivery.alerts}


def _once(sent: Sequence[Alert]) -> list[Alert]:
    return list({alert.key: alert for alert in sent}.values())


def _supersedes(alert: Alert, stored: Row[Any]) -> bool:
    """A late retry of "firing" must not undo "resolved"."""
    if alert.changed_at and stored.changed_at:
        return bool(alert.changed_at > stored.changed_at)
    return bool(stored.firing) and not alert.firing


async def _home(
    connection: AsyncConnection,
    delivery: Delivery,
    known: dict[str, Row[Any]],
    fresh: Sequence[Alert],
) -> str | None:
    """The episode that the new alerts belong to, if it exists."""
    still_firing = (known[a.key].episode for a in delivery.alerts if a.firing and a.key in known)
    beside: str | None = next(still_firing, None)
    if not fresh or delivery.named:
        return beside
    status = select(incidents.c.status).where(incidents.c.id == beside)
    if beside and await connection.scalar(status) == "open":
        return beside
    start = min(alert.starts_at for alert in fresh)
    near = (
        select(episodes.c.id)
        .join(alerts)
        .where(episodes.c.group_key == _digest(delivery.source, delivery.group), episodes.c.firing)
        .where(alerts.c.starts_at.between(start - TOGETHER, start + TOGETHER))
    )
    home: str | None = await connection.scalar(near.order_by(alerts.c.starts_at.desc()).limit(1))
    return home


def _new_id(delivery: Delivery, record: MaskedRecord, fresh: Sequence[Alert]) -> str:
    if delivery.named:
        return record.incident.id
    return f"{delivery.source}:{min(alert.key for alert in fresh)[:12]}"


async def _write_record(
    connection: AsyncConnection,
    change: int,
    id: str,
    record: MaskedRecord,
    lines: Sequence[str],
    delivery: Delivery,
) -> bool:
    """Returns whether it is new. What a person has resolved or corrected is left as it is."""
    entry = (await rows.load(connection, [id])).get(id)
    before = entry.incident if entry else record.incident
    if before.status != "open":
        return False
    said = [line for line in dict.fromkeys([*before.symptoms, *lines]) if line != before.title]
    values: dict[str, Any] = {"symptoms": said[:_MOST_SYMPTOMS]}
    if delivery.note and (note := mask(delivery.note)) not in (before.narrative or ""):
        values["narrative"] = f"{before.narrative or ''}\n\n{note}".strip()[:MAX_TEXT]
    if delivery.named and lines:  # a note may have come first, knowing neither
        values |= {"service": record.incident.service, "occurred_at": record.incident.occurred_at}
    if entry:
        allowed = {name: value for name, value in values.items() if name not in entry.corrected}
        changed = entries.revised(entry, allowed, "alerted", delivery.source)
    else:
        incident = before.model_copy(update={**values, "id": id})
        changed = entries.created(
            MaskedRecord(incident, record.log_digest), "alerted", delivery.source
        )
    if changed.unsaved:
        await rows.store(connection, [changed], change)
    return entry is None


async def _add(
    connection: AsyncConnection,
    home: str,
    delivery: Delivery,
    fresh: Sequence[Alert],
    texts: dict[str, str],
) -> Sequence[str]:
    """Returns the episode, if it is new."""
    episode = insert(episodes).values(
        id=home,
        group_key=_digest(delivery.source, delivery.group),
        firing=True,
        pending=False,
        announced=False,
        reminded=False,
    )
    begun = await connection.scalars(episode.on_conflict_do_nothing().returning(episodes.c.id))
    added = [
        {
            **{name: getattr(alert, name) for name in ("key", "firing", "starts_at", "changed_at")},
            "episode": home,
            "text": texts[alert.key],
        }
        for alert in fresh
    ]
    await connection.execute(insert(alerts), added)
    return begun.all()


async def _refresh(
    connection: AsyncConnection, ids: set[str | None], delivery: Delivery
) -> Sequence[str]:
    """An episode fires while any of its alerts does. Returns those for which that changed."""
    firing = select(alerts).where(alerts.c.episode == episodes.c.id, alerts.c.firing).exists()
    changed = update(episodes).where(rows.among(episodes.c.id, filter(None, ids)))
    found = await connection.scalars(
        changed.where(episodes.c.firing != firing)
        .values(
            firing=firing,
            doubt=delivery.doubt and mask(delivery.doubt),
            reminded=False,
        )
        .returning(episodes.c.id)
    )
    return found.all()


def _digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
