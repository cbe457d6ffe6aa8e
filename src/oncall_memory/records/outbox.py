"""The outbox: the queue of changed incidents that wait to be indexed by Hindsight."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, Select, Text, bindparam, delete, exists, func, literal, select, update
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.db.schema import state
from oncall_memory.records import rows
from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.tables import incidents, outbox

STUCK_AFTER = 3  # failures while memory was up
# A request that was never answered may still land, after a newer one. What was delivered
# meanwhile is therefore delivered once more, this much later.
SETTLING = timedelta(minutes=2)

PENDING = ~outbox.c.delivered
_stuck = func.count().filter(outbox.c.failures >= STUCK_AFTER)
_LAG = select(func.count().label("pending"), _stuck.label("stuck")).where(PENDING)


class Lag(FrozenModel):
    """How many records wait to be indexed by Hindsight, and how many of those keep failing."""

    pending: int = 0
    stuck: int = 0


@dataclass
class OutboxBatch:
    """A batch of work for Hindsight: incidents to index, and ids of incidents to remove."""

    retain: list[Incident] = field(default_factory=list)
    forget: list[str] = field(default_factory=list)
    delivered: bool = False
    refused: bool = False

    def __len__(self) -> int:
        return len(self.retain) + len(self.forget)


async def enqueue(
    connection: AsyncConnection, ids: Collection[str], change: int, *, urgent: bool
) -> None:
    """Queue incidents for indexing by Hindsight, in the transaction that changed them.

    `change` is that transaction's ledger change number. Urgent ones are sent first.
    """
    fresh = {
        "change": literal(change),
        "urgent": literal(urgent),
        "due_at": func.now(),
        "failures": literal(0),
        "delivered": literal(False),
    }
    source = select(func.unnest(literal(list(ids), ARRAY(Text))), literal(False), *fresh.values())
    statement = insert(outbox).from_select(["id", "unanswered", *fresh], source)
    await connection.execute(statement.on_conflict_do_update(None, ["id"], set_=fresh))


class Outbox:
    """The Postgres queue of incidents that wait to be indexed by, or removed from, Hindsight."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def lag(self) -> Lag:
        async with self._database.reading() as connection:
            return Lag.model_validate(dict((await connection.execute(_LAG)).mappings().one()))

    async def progress(self) -> tuple[int, Lag]:
        """Return the number of incidents already sent to Hindsight, and the queue's backlog."""
        held = select(func.count()).select_from(_delivered_ids("resolved").subquery())
        async with self._database.probing() as connection:
            found = await connection.execute(
                _LAG.add_columns(held.correlate(None).scalar_subquery().label("held"))
            )
            counts = dict(found.mappings().one())
        return counts["held"], Lag.model_validate(counts)

    async def waiting(self, incident_id: str) -> bool:
        """Whether an incident's latest change still waits to be sent to Hindsight."""
        return await self._is_true(select(exists().where(outbox.c.id == incident_id, PENDING)))

    async def due(self) -> bool:
        """Whether any queued incident is ready to be sent to Hindsight now."""
        return await self._is_true(select(exists().where(outbox.c.due_at <= func.now())))

    async def _is_true(self, question: Select[tuple[bool]]) -> bool:
        async with self._database.reading() as connection:
            return bool(await connection.scalar(question))

    async def expected(self) -> tuple[int, str | None]:
        """Return how many incidents Hindsight should hold, and the name of their index there."""
        count = select(func.count()).select_from(_delivered_ids("resolved").subquery())
        async with self._database.reading() as connection:
            found = (await connection.execute(select(count.scalar_subquery(), state.c.bank))).one()
        return found[0], found[1]

    async def delivered_ids(self) -> tuple[set[str], set[str]]:
        """Return the incident ids that Hindsight should hold, and those that it should not."""
        async with self._database.snapshot() as connection:
            held = set(await connection.scalars(_delivered_ids("resolved")))
            return held, set(await connection.scalars(_delivered_ids("open", "retired")))

    async def add(self, ids: Collection[str]) -> None:
        """Queue these incidents to be sent to Hindsight."""
        async with self._database.writing() as (connection, change):
            await enqueue(connection, ids, change, urgent=False)

    async def add_all(self, bank: str) -> None:
        """Queue every resolved incident for indexing into the Hindsight index named `bank`."""
        async with self._database.writing() as (connection, change):
            resolved = select(incidents.c.id).where(incidents.c.status == "resolved")
            await enqueue(
                connection, list(await connection.scalars(resolved)), change, urgent=False
            )
            await connection.execute(update(state).values(bank=bank))

    async def adopt(self, bank: str) -> None:
        """Record `bank` as the name of the ledger's Hindsight index, unless one is recorded."""
        async with self._database.transaction() as connection:
            await connection.execute(update(state).where(state.c.bank.is_(None)).values(bank=bank))

    @asynccontextmanager
    async def claim(self, size: int, only: str | None = None) -> AsyncIterator[OutboxBatch]:
        """Lock and yield up to `size` queued incidents for the caller to send to Hindsight.

        The caller then sets the batch's `delivered` or `refused`. `only` limits it to one id. The
        locks are advisory, so they block no write and end with the process. Records are read after
        locking, so that no sender has an older version than the previous sender had.
        """
        async with self._database.transaction() as locks:
            ids = await _lock(locks, size, only)
            before = await self._mark_sent(ids) if ids else []
            ids = [attempt.id for attempt in before]
            batch = OutboxBatch()
            if ids:
                wanted = rows.among(incidents.c.id, ids) & (incidents.c.status == "resolved")
                found = (await locks.execute(rows.REMEMBERED.where(wanted))).all()
                batch.retain = await rows.to_incidents(found)
                batch.forget = sorted(set(ids) - {incident.id for incident in batch.retain})
            yield batch
            if batch.delivered or batch.refused:
                await _settle(locks, before, delivered=batch.delivered)

    async def _mark_sent(self, ids: Sequence[str]) -> Sequence[Row[Any]]:
        """Record that these incidents are about to be sent to Hindsight, in case of a crash.

        Returns their queue rows as they were before.
        """
        in_doubt = (outbox.c.unanswered & PENDING).label("in_doubt")
        async with self._database.transaction() as connection:
            await _lock_out_writers(connection)
            chosen = rows.among(outbox.c.id, ids)
            before = (await connection.execute(select(outbox, in_doubt).where(chosen))).all()
            await connection.execute(update(outbox).where(chosen).values(unanswered=True))
        return before


def _delivered_ids(*statuses: str) -> Select[tuple[str]]:
    """Build a query for the ids of incidents with these statuses that await no indexing."""
    waiting = exists().where(outbox.c.id == incidents.c.id, PENDING)
    return select(incidents.c.id).where(incidents.c.status.in_(statuses), ~waiting)


async def _lock_out_writers(connection: AsyncConnection) -> None:
    """Block ledger writes until this transaction ends, to avoid deadlocks on queue rows."""
    await connection.execute(select(state.c.id).with_for_update(read=True))


async def _lock(connection: AsyncConnection, size: int, only: str | None) -> list[str]:
    """Lock up to `size` incidents that are ready to be indexed, and return their ids.

    Those that another process has locked are skipped. `only` limits it to one id.
    """
    query = select(outbox.c.id, outbox.c.failures).where(outbox.c.due_at <= func.now())
    if only is not None:
        query = query.where(outbox.c.id == only)
    query = query.order_by(outbox.c.urgent.desc(), outbox.c.change, outbox.c.id).limit(size * 8)
    candidates = (await connection.execute(query)).all()
    # What failed before goes alone, so that one bad record cannot fail a second batch.
    fresh = [row.id for row in candidates if not row.failures]
    failed = [row.id for row in candidates if row.failures]
    for ids, limit in ((fresh, size), (failed, 1)):
        if not ids:
            continue
        candidate = func.unnest(literal(ids, ARRAY(Text))).column_valued("id")
        taken = func.pg_try_advisory_xact_lock(func.hashtextextended(candidate, 0))
        if locked := list(await connection.scalars(select(candidate).where(taken).limit(limit))):
            return locked
    return []


async def _settle(
    connection: AsyncConnection, attempts: Sequence[Row[Any]], *, delivered: bool
) -> None:
    """Dequeue the incidents that Hindsight accepted, or schedule a retry if it refused them.

    An incident that has changed since it was sent stays queued.
    """
    await _lock_out_writers(connection)
    unchanged = (outbox.c.id == bindparam("key")) & (outbox.c.change == bindparam("sent"))
    later = update(outbox).where(unchanged).values(due_at=func.now() + bindparam("delay", SETTLING))
    if delivered:
        steps = [
            (delete(outbox).where(unchanged), [a for a in attempts if not a.in_doubt]),
            (later.values(delivered=True, failures=0), [a for a in attempts if a.in_doubt]),
        ]
    else:
        steps = [(later.values(failures=outbox.c.failures + 1), list(attempts))]
    for statement, chosen in steps:
        values = [
            {
                "key": a.id,
                "sent": a.change,
                "delay": SETTLING if delivered else _retry_delay(a.failures),
            }
            for a in chosen
        ]
        if values:
            await connection.execute(statement, values)


def _retry_delay(failures: int) -> timedelta:
    return timedelta(seconds=min(4 ** min(failures, 5) - 1, 600))
