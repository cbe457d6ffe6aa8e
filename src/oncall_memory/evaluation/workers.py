"""Worker processes: who is alive, and taking over the jobs of those that are not.

DBOS does not notice a dead process, so each worker keeps a heartbeat in Postgres. A queue is named
after a model and its settings, so a job only reaches workers that would answer it alike.
"""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import sqlalchemy as sa
from dbos import DBOS
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.schema import CreateTable

from oncall_memory.errors import UnavailableError
from oncall_memory.evaluation.jobs import open_jobs
from oncall_memory.incidents import Database
from oncall_memory.settings import Settings

BEAT = 1.0  # seconds
DEAD_AFTER = timedelta(seconds=15)

_QUEUE_POLL = 0.1  # seconds
_CREATION_LOCK = 0x6F6E63616C6C02

# Beside the job engine's tables, since it is no more part of the ledger than they are.
_WORKERS = sa.Table(
    "oncall_workers",
    sa.MetaData(schema="dbos"),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("alive_until", sa.DateTime(timezone=True), nullable=False),
)

logger = logging.getLogger(__name__)


def queue_for(settings: Settings) -> str:
    alike = (settings.model, settings.completion_tokens, settings.reasoning_effort)
    return f"model-{hashlib.sha256(repr(alike).encode()).hexdigest()[:16]}"


class WorkerPool:
    """The live workers of one queue."""

    def __init__(self, database: Database, queue: str) -> None:
        self.queue = queue
        self.slots = 0  # jobs that they can run at once, as of the last look
        self._database = database

    async def look(self) -> None:
        """Count the living, and put the jobs of the dead back on the queue."""
        ours, alive = _WORKERS.c.queue == self.queue, _WORKERS.c.alive_until > sa.func.now()
        async with self._database.transaction() as connection:
            # Whoever deletes the row takes over, so no job is put back twice.
            burial = sa.delete(_WORKERS).where(ours, ~alive).returning(_WORKERS.c.id)
            for dead in (await connection.scalars(burial)).all():
                jobs = await DBOS.list_workflows_async(
                    status="PENDING", executor_id=dead, load_input=False, load_output=False
                )
                if ids := [job.workflow_id for job in jobs if job.queue_name == self.queue]:
                    await DBOS.resume_workflows_async(ids, queue_name=self.queue)
            total = sa.select(sa.func.sum(_WORKERS.c.slots)).where(ours, alive)
            self.slots = await connection.scalar(total) or 0

    async def beat(self, slots: int, lasting: timedelta) -> None:
        """Say that this process is a worker, for that long."""
        state = {"queue": self.queue, "slots": slots, "alive_until": sa.func.now() + lasting}
        row = insert(_WORKERS).values(id=DBOS.executor_id, **state)
        async with self._database.transaction() as connection:
            await connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=state))


@asynccontextmanager
async def watch_crew(database_url: str, queue: str) -> AsyncIterator[WorkerPool]:
    """A crew that is kept up to date. Call it with the job engine open."""
    database = Database(database_url)
    try:
        async with database.transaction() as connection:
            await connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
            await connection.execute(CreateTable(_WORKERS, if_not_exists=True))
        crew = WorkerPool(database, queue)
        await crew.look()
        async with _every_beat(crew.look):
            yield crew
    finally:
        await database.aclose()


@asynccontextmanager
async def working(
    database_url: str, queue: str, slots: int, *, dead_after: timedelta = DEAD_AFTER
) -> AsyncIterator[None]:
    """Take jobs from the queue while this is open. The latest worker sets `slots` for all."""
    async with open_jobs(database_url, queues=[queue]), watch_crew(database_url, queue) as crew:
        await crew.beat(slots, dead_after)
        await DBOS.register_queue_async(
            queue,
            worker_concurrency=slots,
            polling_interval_sec=_QUEUE_POLL,
            on_conflict="always_update",
        )
        try:
            async with _every_beat(lambda: crew.beat(slots, dead_after)):
                yield
        finally:
            # It may take jobs until the engine has stopped, so those too must be taken over.
            with suppress(UnavailableError):
                await crew.beat(0, timedelta(seconds=2 * BEAT))


@asynccontextmanager
async def _every_beat(action: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            await asyncio.sleep(BEAT)
            try:
                await action()
            except UnavailableError as error:
                logger.warning("The workers' heartbeat failed: %s", error)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
