"""Starts and stops the DBOS job engine, of which a process can run only one."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from psycopg.errors import InsufficientPrivilege
from sqlalchemy import Engine, event, make_url
from sqlalchemy.exc import DBAPIError

from oncall_memory.errors import UnavailableError

# DBOS would otherwise hash the source and its own version, and an upgrade would strand jobs.
# A workflow whose arguments or steps change gets a new name instead.
APPLICATION_VERSION = "1"
# `DBOS.migrate` sets a timeout on its sessions unless the URL has one, and takes no setting for it.
_NO_TIMEOUT = " -c idle_in_transaction_session_timeout=0"


@event.listens_for(Engine, "do_connect")
def _strip_timeout_option(
    _dialect: Any, _record: Any, _args: Any, parameters: dict[str, Any]
) -> None:
    """Remove the idle-timeout option from a Postgres connection, as PgBouncer would refuse it."""
    if others := parameters.pop("options", "").removesuffix(_NO_TIMEOUT):
        parameters["options"] = others


class _Engine:
    """Reference-counts the DBOS job engine: started for its first user, stopped after its last."""

    def __init__(self) -> None:
        self.reserved: dict[str, Callable[[], None]] = {}
        self.users = 0
        self._database_url = ""
        self.queues: set[str] = set()
        self._changing = False

    async def join(self, database_url: str, queues: Sequence[str]) -> None:
        async with self._locked():
            if not self.users:
                self._database_url, self.queues = database_url, {*self.reserved, *queues}
                await _launch(database_url, sorted(self.queues), list(self.reserved.values()))
            elif database_url != self._database_url or not self.queues.issuperset(queues):
                raise UnavailableError("The job engine is open on another database or queue.")
            self.users += 1

    async def leave(self) -> None:
        from dbos import DBOS

        async with self._locked():
            self.users -= 1
            if not self.users:
                # DBOS lends the loop its own thread pool, and shuts that pool down as it ends.
                asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
                await asyncio.to_thread(DBOS.destroy)

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        # Not an asyncio.Lock, which would tie the engine to the first event loop that used it.
        while self._changing:
            await asyncio.sleep(0.01)
        self._changing = True
        try:
            yield
        finally:
            self._changing = False


_engine = _Engine()


async def install(database_url: str) -> None:
    """Create or upgrade DBOS's tables. It waits for open transactions, so call it outside one.

    DBOS holds a session lock meanwhile, which PgBouncer's transaction mode cannot keep.
    """

    def migrate() -> None:
        from dbos import DBOS, error

        try:
            given = make_url(database_url).query.get("options", "")
            url = make_url(database_url).update_query_dict({"options": f"{given}{_NO_TIMEOUT}"})
            DBOS.migrate(url.render_as_string(hide_password=False))
        except error.DBOSException as failure:
            raise UnavailableError(f"The job engine cannot start: {failure}") from failure

    with _as_unavailable():
        await asyncio.to_thread(migrate)


async def _launch(
    database_url: str, queues: Sequence[str], first: Sequence[Callable[[], None]]
) -> None:
    await install(database_url)
    from dbos import DBOS

    for step in first:
        step()
    DBOS(
        config={
            "name": "oncall-memory",
            "system_database_url": database_url,
            "application_version": APPLICATION_VERSION,
            # A process takes over whatever is pending under its id, so no two may share one.
            "executor_id": uuid.uuid4().hex,
            "sys_db_pool_size": 5,
            "run_migrations": False,
            # Behind a pooler it would stay on the session, and end the ledger's long transactions.
            "sys_db_idle_transaction_timeout_sec": 0,
            "use_listen_notify": False,  # a pooler drops notifications, and no job waits for one
            # Stopping waits out this sleep. With nobody listening, a poll sends no query.
            "notification_listener_polling_interval_sec": 0.2,
            "log_level": "ERROR",
        }
    )
    try:
        with _as_unavailable():
            DBOS.listen_queues(queues)
            DBOS.launch()  # on this thread, so that DBOS adopts this event loop
    except BaseException:
        DBOS.destroy()
        raise


@contextmanager
def _as_unavailable() -> Iterator[None]:
    """Turn the database's errors into an `UnavailableError` that says what to do."""
    try:
        yield
    except DBAPIError as error:
        if isinstance(error.orig, InsufficientPrivilege):
            raise UnavailableError(
                "Alerts and other jobs need the schema `dbos`, which the database user may not "
                "create. Have an administrator run `CREATE SCHEMA dbos AUTHORIZATION USER_NAME`."
            ) from error
        raise UnavailableError("The job engine cannot reach Postgres.") from error


@asynccontextmanager
async def open_jobs(database_url: str, *, queues: Sequence[str] = ()) -> AsyncIterator[None]:
    """Keep the DBOS job engine running inside the `async with` block, which may be nested.

    The process takes jobs from `queues`. DBOS fixes them at its launch, so a later caller can name
    only those that were named, or passed to `reserving`, by then.
    """
    await _engine.join(database_url, queues)
    try:
        yield
    finally:
        await _engine.leave()


@contextmanager
def reserving(queues: Sequence[str], *, before_launch: Callable[[], None]) -> Iterator[None]:
    """Make the DBOS job engine listen to these queues too, if it is launched inside the block."""
    _engine.reserved |= dict.fromkeys(queues, before_launch)
    try:
        yield
    finally:
        for queue in queues:
            _engine.reserved.pop(queue, None)


def is_running() -> bool:
    """Whether DBOS is launched in this process."""
    return _engine.users > 0


def wake(queue: str) -> None:
    """Have this process poll a job queue at once, if it is one of that queue's workers."""
    if is_running() and queue in _engine.queues:
        from dbos import DBOS

        DBOS.wake_queue(queue)
