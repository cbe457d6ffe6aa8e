"""Runs the handlers of background jobs, and tries again those that fail."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from oncall_memory.errors import UnavailableError
from oncall_memory.jobs.engine import is_running, open_jobs, reserving, wake
from oncall_memory.jobs.queues import WORKFLOW, JobQueue

_POLL = 1.0  # seconds, as are the next three
_START_UP = 10.0
_RECOVER_EVERY = 5.0
_PRUNE_EVERY = 3_600.0
_REMEMBERED = timedelta(days=1)  # how long a finished job's id keeps its repeats out

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One attempt at a background job. `key` names its subject, such as an incident's id."""

    key: str
    failures: int  # of earlier attempts


class RetryLater(Exception):
    """Raised by a job's handler to run again after `seconds`, without counting as a failure."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"again in {seconds} s")
        self.seconds = seconds


@dataclass(frozen=True)
class Consumer:
    """A queue and the function that handles its jobs.

    `handle` runs at least once for a job, so it records each step that must not be repeated. If it
    raises, the job is tried again after 1, 2, 4 and at most 1,024 seconds, until it returns.
    """

    queue: JobQueue
    handle: Callable[[Job], Awaitable[None]]
    slots: int = 4  # jobs at once, in each process
    # Adds the jobs that the ledger calls for and the queue lacks, as after restoring a backup.
    recover: Callable[[], Awaitable[None]] | None = None


# A workflow's arguments are stored in the database, so it finds its consumer by the queue's name.
_consumers: dict[str, Consumer] = {}
_running: dict[asyncio.Task[None], str] = {}


@asynccontextmanager
async def consuming(database_url: str, *consumers: Consumer) -> AsyncIterator[None]:
    """Process these queues' background jobs for the duration of the `async with` block.

    Jobs that are unfinished at its end are left for another process to take over.
    """
    ours = {await consumer.queue.name(): consumer for consumer in consumers}
    with reserving(list(ours), before_launch=_register_workflow):
        _consumers.update(ours)
        task = asyncio.create_task(_keep_consuming(database_url, ours))
        try:
            yield
        finally:
            await _cancel_running(ours)
            task.cancel()
            await asyncio.wait([task])


async def _keep_consuming(database_url: str, ours: dict[str, Consumer]) -> None:
    await _wait_for_start_up(list(ours.values()))
    while True:
        try:
            await _consume(database_url, ours)
        except Exception as error:
            trace = None if isinstance(error, UnavailableError) else error
            logger.warning("Background jobs are waiting: %s", error, exc_info=trace)
            await asyncio.sleep(_RECOVER_EVERY)


async def _wait_for_start_up(consumers: Sequence[Consumer]) -> None:
    """Delay loading DBOS until there is a job, so that the server and Hindsight start sooner."""
    until = time.monotonic() + _START_UP
    await _recover(consumers)
    while not (
        is_running() or any(c.queue.prepared for c in consumers) or time.monotonic() > until
    ):
        await asyncio.sleep(0.05)


async def _consume(database_url: str, ours: dict[str, Consumer]) -> None:
    for consumer in ours.values():
        await consumer.queue.prepare()  # which loads DBOS, on another thread
    from oncall_memory.jobs.workers import working

    async with AsyncExitStack() as stack:
        await stack.enter_async_context(open_jobs(database_url, queues=list(ours)))
        for name, consumer in ours.items():
            worker = working(consumer.queue.database, name, consumer.slots, by_key=True, poll=_POLL)
            await stack.enter_async_context(worker)
        while True:
            await _prune(list(ours))
            for _ in range(int(_PRUNE_EVERY / _RECOVER_EVERY)):
                await _recover(list(ours.values()))
                await asyncio.sleep(_RECOVER_EVERY)


async def _recover(consumers: Sequence[Consumer]) -> None:
    """Run each consumer's `recover` hook, which queues lost jobs again, as after a restore."""
    for recover in filter(None, (consumer.recover for consumer in consumers)):
        try:
            with suppress(UnavailableError):  # the health report says what is down
                await recover()
        except Exception:
            logger.exception("Looking for lost jobs failed, and will be tried again")


async def _prune(queues: list[str]) -> None:
    """Delete the queues' jobs that finished over a day ago."""
    from dbos import DBOS

    while finished := await DBOS.list_workflows_async(
        queue_name=queues,
        status=["SUCCESS", "ERROR"],
        end_time=(datetime.now(UTC) - _REMEMBERED).isoformat(),
        load_input=False,
        load_output=False,
        limit=5_000,
    ):
        await DBOS.delete_workflows_async([job.workflow_id for job in finished])


async def _cancel_running(ours: dict[str, Consumer]) -> None:
    """Cancel this process's running jobs. They stay pending, so another process takes them over."""
    for name in ours:
        _consumers.pop(name, None)
    tasks = [task for task, queue in _running.items() if queue in ours]
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@cache
def _register_workflow() -> None:
    from dbos import DBOS

    @DBOS.workflow(name=WORKFLOW)
    async def run(queue: str, key: str, failures: int) -> None:
        task = asyncio.current_task()
        if task is None or queue not in _consumers:
            raise asyncio.CancelledError
        _running[task] = queue
        try:
            await _attempt(_consumers[queue], Job(key, failures))
        finally:
            del _running[task]
            task.get_loop().call_later(0.05, wake, queue)  # for a job that waited on this one


async def _attempt(consumer: Consumer, job: Job) -> None:
    """Run a job's handler, and queue a delayed retry if it fails.

    DBOS's own retries would hold a slot and the job's key for as long as they wait.
    """
    queue = consumer.queue
    try:
        return await consumer.handle(job)
    except RetryLater as wait:
        failures, delay = job.failures, wait.seconds
    except Exception as error:
        trace = None if isinstance(error, UnavailableError) else error
        message = "The %s job of %s will be tried again: %s"
        logger.warning(message, queue.kind, job.key, error, exc_info=trace)
        failures, delay = job.failures + 1, 2 ** min(job.failures, 10)
    while True:
        with suppress(UnavailableError):
            async with queue.database.transaction() as connection:
                return await queue.add(connection, job.key, failures=failures, delay=delay)
        await asyncio.sleep(1)
