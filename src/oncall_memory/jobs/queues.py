"""Queues a background job with one SQL call, inside the caller's transaction."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from sqlalchemy import column, event, func, select, table, text
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.jobs.engine import APPLICATION_VERSION, install, wake

WORKFLOW = "job"
UNFINISHED = ("ENQUEUED", "DELAYED", "PENDING")

_STATUS = table(
    "workflow_status",
    *map(column, ("queue_name", "queue_partition_key", "status")),
    schema="dbos",
)
_ENQUEUE = text(
    """SELECT dbos.enqueue_workflow(
        :workflow, :queue,
        ARRAY[
            to_json(CAST(:queue AS text)),
            to_json(CAST(:key AS text)),
            to_json(CAST(:failures AS integer))
        ],
        workflow_id => :id, app_version => :version,
        queue_partition_key => :key, delay_until_epoch_ms => :not_before
    )"""
)


class Transactions(Protocol):
    """A database that opens transactions."""

    def transaction(self) -> AbstractAsyncContextManager[AsyncConnection]: ...


class JobQueue:
    """A Postgres-backed queue for one kind of background job.

    A job is only a key, such as an incident's id. Its data stays in the ledger, where it is masked,
    backed up and erased with the rest. Jobs of one key never run at the same time.
    """

    def __init__(self, database: Transactions, kind: str) -> None:
        self.database = database
        self.kind = kind
        self.prepared = False
        self._name: str | None = None
        self._preparing = asyncio.Lock()

    async def name(self) -> str:
        """Return the queue's name in DBOS, `kind@schema`, which keeps the demo's jobs apart."""
        if self._name is None:
            async with self.database.transaction() as connection:
                self._name = f"{self.kind}@{await connection.scalar(select(func.current_schema()))}"
        return self._name

    async def prepare(self) -> None:
        """Create DBOS's tables, once. Call it before opening the transaction for `add`."""
        async with self._preparing:
            if not self.prepared:
                await self.name()
                async with self.database.transaction() as connection:
                    url = connection.engine.url.set(drivername="postgresql")
                await install(url.render_as_string(hide_password=False))
                self.prepared = True

    async def add(
        self,
        connection: AsyncConnection,
        key: str,
        *,
        id: str | None = None,
        failures: int = 0,
        delay: float = 0,
    ) -> None:
        """Queue a job when the transaction commits, unless one with the same `id` exists."""
        assert self.prepared, "call prepare() first"
        values = {
            "workflow": WORKFLOW,
            "version": APPLICATION_VERSION,
            "queue": self._name,
            "key": key,
            "id": id and f"{self._name}/{id}",
            "failures": failures,
            "not_before": int(1000 * (time.time() + delay)) if delay else None,
        }
        await connection.execute(_ENQUEUE, values)
        # The event comes just before the commit. A wake that is still too early costs one poll.
        loop, name = asyncio.get_running_loop(), await self.name()
        event.listen(
            connection.sync_connection, "commit", lambda _: loop.call_later(0.05, wake, name)
        )

    async def unfinished(self) -> set[str]:
        """Return the keys of the jobs that are waiting or running."""
        await self.prepare()
        keys = select(_STATUS.c.queue_partition_key).where(
            _STATUS.c.queue_name == await self.name(), _STATUS.c.status.in_(UNFINISHED)
        )
        async with self.database.transaction() as connection:
            return set(await connection.scalars(keys))
