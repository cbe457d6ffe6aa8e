"""A run's model calls on the job engine. Importing this module loads DBOS."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from dbos import DBOS, SetWorkflowID

from oncall_memory.db.database import Database
from oncall_memory.jobs.engine import open_jobs
from oncall_memory.jobs.workers import WorkerPool, watching, working
from oncall_memory.settings import Settings

ABANDONED_AFTER = timedelta(days=30)

_PREFIX = "run/"
_POLL = 0.2  # seconds between looks at a queued workflow
_ACTIVE = ["ENQUEUED", "PENDING"]
_UNFINISHED = [*_ACTIVE, "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]

T = TypeVar("T")


def queue_for(settings: Settings) -> str:
    """Named after a model and its settings, so a call only reaches workers that answer alike."""
    alike = (settings.model, settings.completion_tokens, settings.reasoning_effort)
    return f"model-{hashlib.sha256(repr(alike).encode()).hexdigest()[:16]}"


@asynccontextmanager
async def open_pool(database_url: str, queue: str) -> AsyncIterator[WorkerPool]:
    """Open the job engine, and follow who works on the queue."""
    async with (
        open_jobs(database_url),
        aclosing(Database(database_url)) as database,
        watching(database, queue) as pool,
    ):
        yield pool


@asynccontextmanager
async def join_pool(database_url: str, queue: str, slots: int) -> AsyncIterator[None]:
    """Take calls from the queue while this is open."""
    async with (
        open_jobs(database_url, queues=[queue]),
        aclosing(Database(database_url)) as database,
        working(database, queue, slots),
    ):
        yield


class Checkpoints:
    """The workflows of one run, each under an id made of the run and what it answers."""

    def __init__(self, run: str) -> None:
        self._prefix = f"{_PREFIX}{run}/"

    async def once(self, key: str, workflow: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Run the workflow, unless it has finished under this key: then return what it gave."""
        with SetWorkflowID(self._prefix + key):
            return await workflow(*arguments)

    async def queued(
        self,
        key: str,
        workflow: Callable[..., Coroutine[Any, Any, T]],
        *arguments: Any,
        queue: str,
        staffed: Callable[[], bool],
    ) -> T | None:
        """Like `once`, but a worker runs it. None: it was withdrawn, as no worker is left."""
        name = self._prefix + key
        with SetWorkflowID(name):
            handle = await DBOS.enqueue_workflow_async(queue, workflow, *arguments)
        while (await handle.get_status()).status in _ACTIVE:
            if not staffed():
                await DBOS.delete_workflow_async(name)
                return None
            await asyncio.sleep(_POLL)
        return await handle.get_result()

    async def recover(self) -> None:
        """Call with the run locked: whoever began its unfinished workflows is gone."""
        await _delete(workflow_id_prefix=self._prefix, status=_UNFINISHED)
        long_ago = datetime.now(UTC) - ABANDONED_AFTER
        await _delete(workflow_id_prefix=_PREFIX, end_time=long_ago.isoformat())

    async def discard(self) -> None:
        """Call once the run folder holds every result that is to be kept."""
        await _delete(workflow_id_prefix=self._prefix)


async def _delete(**filters: Any) -> None:
    while found := await DBOS.list_workflows_async(
        load_input=False, load_output=False, limit=5_000, **filters
    ):
        await DBOS.delete_workflows_async([workflow.workflow_id for workflow in found])
