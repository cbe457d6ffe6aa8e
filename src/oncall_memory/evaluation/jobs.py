"""The job engine: DBOS, on the ledger's Postgres. Importing this module loads DBOS."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from dbos import DBOS, SetWorkflowID
from sqlalchemy.exc import OperationalError

from oncall_memory.errors import UnavailableError

# DBOS would otherwise hash the source and its own version, and an upgrade would strand jobs.
# A workflow whose arguments or steps change gets a new name instead.
APPLICATION_VERSION = "1"
ABANDONED_AFTER = timedelta(days=30)

_PREFIX = "run/"
_POLL = 0.2  # seconds between looks at a queued workflow
_ACTIVE = ["ENQUEUED", "PENDING"]
_UNFINISHED = [*_ACTIVE, "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]

T = TypeVar("T")


class _Engine:
    """DBOS is one to a process, so its users share a launch and the last one out ends it."""

    def __init__(self) -> None:
        self.users = 0
        self.database_url = ""
        self._changing = False

    async def join(self, database_url: str, queues: Sequence[str]) -> None:
        async with self._alone():
            if not self.users:
                await _launch(database_url, queues)
                self.database_url = database_url
            elif queues or database_url != self.database_url:
                raise RuntimeError("the job engine is already open on another database or queue")
            self.users += 1

    async def leave(self) -> None:
        async with self._alone():
            self.users -= 1
            if not self.users:
                # DBOS lends the loop its own thread pool, and shuts that pool down as it ends.
                asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
                await asyncio.to_thread(DBOS.destroy)

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        # Not an asyncio.Lock, which would tie the engine to the first event loop that used it.
        while self._changing:
            await asyncio.sleep(0.01)
        self._changing = True
        try:
            yield
        finally:
            self._changing = False


_engine = _Engine()


async def _launch(database_url: str, queues: Sequence[str]) -> None:
    DBOS(
        config={
            "name": "oncall-memory",
            "system_database_url": database_url,
            "application_version": APPLICATION_VERSION,
            # A process takes over whatever is pending under its id, so no two may share one.
            "executor_id": uuid.uuid4().hex,
            "sys_db_pool_size": 5,
            "run_migrations": False,
            "log_level": "ERROR",
        }
    )
    try:
        await asyncio.to_thread(DBOS.migrate, database_url)
        DBOS.listen_queues(queues)
        DBOS.launch()  # on this thread, so that DBOS adopts this event loop
    except BaseException as error:
        DBOS.destroy()
        if isinstance(error, OperationalError):
            raise UnavailableError("The job engine cannot reach Postgres.") from error
        raise


@asynccontextmanager
async def open_jobs(database_url: str, *, queues: Sequence[str] = ()) -> AsyncIterator[None]:
    """Workflows may run while this is open. It may be opened many times at once.

    Only the first to open it can name `queues`, from which the process then takes jobs.
    """
    await _engine.join(database_url, queues)
    try:
        yield
    finally:
        await _engine.leave()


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
