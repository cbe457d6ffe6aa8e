"""Tracks who is working on a queue, and takes over the jobs of those who died.

DBOS recovers only a process's own jobs when it restarts under the same id, and does not notice a
dead one, so each keeps a heartbeat in Postgres. Importing this module loads DBOS.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import sqlalchemy as sa
from dbos import DBOS
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.schema import CreateTable

from oncall_memory.errors import UnavailableError
from oncall_memory.jobs.queues import Transactions

BEAT = 4.0  # seconds
DEAD_AFTER = timedelta(seconds=15)

_QUEUE_POLL = 0.1  # seconds
_LOOK = 1.0  # seconds
_CREATION_LOCK = 0x6F6E63616C6C02

# Beside the job engine's tables, since it is no more part of the ledger than they are.
_WORKERS = sa.Table(
    "oncall_workers",
    sa.MetaData(schema="dbos"),
    sa.Column("id", sa.Text, primary_key=True),  # EXECUTOR/QUEUE
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("alive_until", sa.DateTime(timezone=True), nullable=False),
)

logger = logging.getLogger(__name__)


class WorkerPool:
    """Tracks the live worker processes of one job queue, by their heartbeats in Postgres."""

    def __init__(self, database: Transactions, queue: str) -> None:
        self.queue = queue
        self.slots = 0  # jobs that they can run at once, as of the last refresh
        self._database = database

    async def refresh(self) -> None:
        """Count the live workers' slots, and put dead workers' jobs back on the queue."""
        ours, alive = _WORKERS.c.queue == self.queue, _WORKERS.c.alive_until > sa.func.now()
        executor = sa.func.split_part(_WORKERS.c.id, "/", 1)
        async with self._database.transaction() as connection:
            # One at a time, so that no job is put back twice.
            alone = sa.func.pg_try_advisory_xact_lock(sa.func.hashtext(self.queue))
            if await connection.scalar(sa.select(alone)):
                expired = sa.delete(_WORKERS).where(ours, ~alive).returning(executor)
                dead = set(await connection.scalars(expired))
                living = set(await connection.scalars(sa.select(executor).where(ours)))
                await self._take_over(dead, living)
            total = sa.select(sa.func.sum(_WORKERS.c.slots)).where(ours, alive)
            self.slots = await connection.scalar(total) or 0

    async def _take_over(self, dead: set[str], living: set[str]) -> None:
        """Queue again the running jobs of workers that are gone."""
        running = await DBOS.list_workflows_async(
            status="PENDING", queue_name=self.queue, load_input=False, load_output=False
        )
        # A process may take a job and die before its first heartbeat, or after its last.
        long_ago = 1000 * (time.time() - DEAD_AFTER.total_seconds())
        orphans = [
            job.workflow_id
            for job in running
            if job.executor_id not in {*living, DBOS.executor_id}
            and (job.executor_id in dead or (job.dequeued_at or 0) < long_ago)
        ]
        if orphans:
            await DBOS.resume_workflows_async(orphans, queue_name=self.queue)

    async def heartbeat(self, slots: int, lasting: timedelta) -> None:
        """Record that this process is a live worker, for as long as `lasting`."""
        state = {"queue": self.queue, "slots": slots, "alive_until": sa.func.now() + lasting}
        row = insert(_WORKERS).values(id=f"{DBOS.executor_id}/{self.queue}", **state)
        async with self._database.transaction() as connection:
            await connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=state))


@asynccontextmanager
async def watching(
    database: Transactions, queue: str, every: float = _LOOK
) -> AsyncIterator[WorkerPool]:
    """Yield a queue's `WorkerPool`, and keep it up to date. The job engine must be open."""
    async with database.transaction() as connection:
        await connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
        await connection.execute(CreateTable(_WORKERS, if_not_exists=True))
    pool = WorkerPool(database, queue)
    await pool.refresh()
    async with _repeating(pool.refresh, every):
        yield pool


@asynccontextmanager
async def working(
    database: Transactions,
    queue: str,
    slots: int,
    *,
    by_key: bool = False,
    poll: float = _QUEUE_POLL,
) -> AsyncIterator[None]:
    """Run a queue's jobs in this process, `slots` at a time, inside the `async with` block.

    DBOS must already listen to the queue. The latest worker's `slots` applies to all of them.
    `by_key` runs the jobs of one partition key one after another.
    """
    async with watching(database, queue, BEAT) as pool:
        await pool.heartbeat(slots, DEAD_AFTER)
        await DBOS.register_queue_async(
            queue,
            worker_concurrency=slots,
            partition_concurrency=1 if by_key else None,
            polling_interval_sec=poll,
            on_conflict="always_update",
        )
        try:
            async with _repeating(lambda: pool.heartbeat(slots, DEAD_AFTER), BEAT):
                yield
        finally:
            # It may take jobs until the engine has stopped, so those too must be taken over.
            with suppress(UnavailableError):
                await pool.heartbeat(0, timedelta(seconds=2 * _LOOK))


@asynccontextmanager
async def _repeating(action: Callable[[], Awaitable[None]], every: float) -> AsyncIterator[None]:

    async def repeat() -> None:
        while True:
            await asyncio.sleep(every)
            try:
                await action()
            except Exception as error:  # without a heartbeat, running jobs would be run again
                logger.warning("The workers' heartbeat failed: %s", error)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
