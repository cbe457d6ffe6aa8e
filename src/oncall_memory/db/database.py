"""Connections to the ledger's Postgres, and its migrations."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from psycopg import errors
from sqlalchemy import Connection, Dialect, Engine, event, exc, func, make_url, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.schema import CreateSchema

from oncall_memory.db.schema import state
from oncall_memory.errors import InputError, UnavailableError

_MIGRATION_LOCK = 0x6F6E63616C6C  # "oncall"

# A server that vanishes without closing its sockets is noticed in seconds.
_CONNECTION = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
    "client_encoding": "utf8",
}
_DOWN = (
    "Postgres, which holds the ledger, is down or refuses the connection. "
    "Try again when it is back."
)
_LOCKED = "The ledger is locked, as during a restore or an upgrade. Try again."
_FAULTS: dict[type, str] = {
    errors.DiskFull: "The database's disk is full. Nothing was stored.",
    errors.ReadOnlySqlTransaction: "The database is read-only. Nothing was stored.",
    errors.LockNotAvailable: _LOCKED,
    errors.DeadlockDetected: _LOCKED,
    errors.InsufficientPrivilege: "The user in ONCALL_DATABASE_URL may not create or change the "
    "ledger's tables.",
}
# Errors in connecting carry no code, so these are Postgres's and PgBouncer's words.
_REFUSALS = {
    "authentication failed": "Postgres refused the user or password in ONCALL_DATABASE_URL.",
    "no password supplied": "Postgres wants a password, and ONCALL_DATABASE_URL has none.",
    "does not exist": "Postgres has no such user or database as ONCALL_DATABASE_URL names.",
    "no such database": "The pooler has no such database as ONCALL_DATABASE_URL names.",
    "pg_hba.conf": "Postgres admits no such connection. It may need ?sslmode=require.",
    "certificate": "Postgres's TLS certificate was not accepted. See sslmode and sslrootcert.",
    "too many": "Postgres has no connection left. Try again.",
    "unsupported startup parameter": "The pooler refuses a parameter in ONCALL_DATABASE_URL.",
}


@event.listens_for(Engine, "do_connect")
def _prepare_nothing(dialect: Dialect, _record: Any, _args: Any, options: dict[str, Any]) -> None:
    """Disable prepared statements, which break behind a connection pooler like PgBouncer.

    It applies to every engine, since the DBOS job library makes some that cannot be configured.
    """
    if dialect.driver == "psycopg":
        options["prepare_threshold"] = None


class Database:
    """The ledger's connection pool. Any use raises `UnavailableError` if Postgres is down."""

    def __init__(self, url: str, *, schema: str | None = None) -> None:
        """Create the connection pools. `schema` is the Postgres schema for the tables, if any."""
        try:
            address = make_url(url)
        except (exc.ArgumentError, ValueError):
            raise InputError(
                "ONCALL_DATABASE_URL: write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE",
                field="ONCALL_DATABASE_URL",
            ) from None
        self._schema = schema
        engine = partial(
            create_async_engine,
            address.set(drivername="postgresql+psycopg"),
            connect_args={k: v for k, v in _CONNECTION.items() if k not in address.query},
            pool_pre_ping=True,
            hide_parameters=True,
        )
        self._engine = engine(pool_size=8, max_overflow=8)
        self._probe = engine(pool_size=1, max_overflow=2)
        if schema:
            # For each transaction: a pooler refuses it at connecting, and would not keep it.
            choose = f"SET LOCAL search_path = {schema}"
            for each in (self._engine, self._probe):
                event.listen(each.sync_engine, "begin", lambda c: c.exec_driver_sql(choose))
        # Writers wait for each other, and must not hold every connection while they do.
        self._writers = asyncio.Semaphore(4)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        async with _availability(), self._engine.begin() as connection:
            yield connection

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[AsyncConnection]:
        """Yield a connection for single statements, which need no transaction."""
        async with _availability(), self._engine.connect() as connection:
            if not self._schema:  # which only a transaction can choose
                await connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @asynccontextmanager
    async def probing(self) -> AsyncIterator[AsyncConnection]:
        """Yield a health-check connection, from a separate pool and with a short lock timeout."""
        async with _availability(), self._probe.begin() as connection:
            await connection.execute(text("SET LOCAL lock_timeout = 400"))
            yield connection

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """Yield a connection whose queries all see one consistent snapshot of the database."""
        async with _availability(), self._engine.connect() as connection:
            yield await connection.execution_options(isolation_level="REPEATABLE READ")

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[tuple[AsyncConnection, int]]:
        """Begin a transaction with the ledger's global write lock.

        Yields the connection and the change number, a counter that every write increments.
        """
        count = state.c.change
        async with self._writers, self.transaction() as connection:
            raised = update(state).values(change=count + 1).returning(count)
            yield connection, (await connection.execute(raised)).scalar_one()

    async def check_room(self) -> None:
        """Raise if Postgres is read-only or its disk is full, without changing or locking a row."""
        async with self.probing() as connection:
            if await connection.scalar(text("SHOW transaction_read_only")) == "on":
                raise UnavailableError("The database is read-only.")
            # These rows outgrow the memory, so Postgres writes some 300 kB to a temporary file.
            await connection.execute(text("SET LOCAL work_mem = '64kB'"))
            await connection.execute(text("SELECT count(*) FROM generate_series(1, 20000)"))

    async def check_writable(self) -> None:
        """Raise `UnavailableError` unless a write to the ledger succeeds."""
        async with self.transaction() as connection:
            await connection.execute(update(state).values(id=state.c.id))

    async def migrate(self, *then: Callable[[AsyncConnection], Awaitable[None]]) -> None:
        """Run the schema migrations, then the `then` callbacks, all in one transaction."""
        async with self.transaction() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            if self._schema:
                await connection.execute(CreateSchema(self._schema, if_not_exists=True))
            await connection.run_sync(upgrade)
            for step in then:
                await step(connection)

    async def aclose(self) -> None:
        await self._engine.dispose()
        await self._probe.dispose()


@asynccontextmanager
async def _availability() -> AsyncIterator[None]:
    """Turn the driver's errors into an `UnavailableError` that says what is wrong."""
    try:
        yield
    except exc.TimeoutError as error:
        raise UnavailableError("The database is too busy. Try again.") from error
    except exc.DBAPIError as error:
        if message := _FAULTS.get(type(error.orig)):
            raise UnavailableError(message) from error
        if not isinstance(error, exc.OperationalError | exc.InterfaceError):
            raise
        refusal = str(error.orig) if error.statement is None else ""
        known = (message for words, message in _REFUSALS.items() if words in refusal)
        raise UnavailableError(next(known, _DOWN)) from error


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Run the migrations up to `revision`, in the connection's transaction."""
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    folder = str(Path(__file__).parent / "migrations")
    config.set_main_option("script_location", folder.replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise UnavailableError(
            f"The ledger was written by a newer OnCall Memory; upgrade this one. ({error})"
        ) from error
