"""Writes the whole ledger to one file, and restores it. Hindsight is rebuilt from the ledger.

The file is a ZIP archive of `manifest.json` and each table in Postgres's COPY text format.
"""

import asyncio
import json
import shutil
import tempfile
import time
import zipfile
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import psycopg
from psycopg import errors, sql
from sqlalchemy import exc, func, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db import schema
from oncall_memory.db.database import Database, upgrade
from oncall_memory.db.schema import TRANSIENT, whole_schema
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.records import rows, tables
from oncall_memory.records.outbox import enqueue

FORMAT_VERSION = 1

_MANIFEST = "manifest.json"
_BLOCK = 1 << 20
_PATIENCE = 30  # seconds that a restore waits for others to finish reading


async def write_backup(database: Database, file: IO[bytes]) -> int:
    """Write a consistent backup of the ledger to `file`, and return its number of incidents."""
    # Through a file of our own, so that a slow reader of `file` holds no lock.
    with tempfile.TemporaryFile() as spool:
        count = await _dump(database, spool)
        spool.seek(0)
        await asyncio.to_thread(shutil.copyfileobj, spool, file)
    return count


async def _dump(database: Database, file: IO[bytes]) -> int:
    kept = [t for t in whole_schema().sorted_tables if t.info != TRANSIENT]
    async with database.snapshot() as connection:
        manifest = {
            "format_version": FORMAT_VERSION,
            "created_at": datetime.now(UTC).isoformat(),
            "revision": await connection.scalar(text("SELECT version_num FROM ledger_version")),
            "tables": {table.name: list(table.columns.keys()) for table in kept},
        }
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
            for name, columns in manifest["tables"].items():
                async with await _copy(connection, name, columns, "TO STDOUT") as copy:
                    with archive.open(f"{name}.copy", "w", force_zip64=True) as member:
                        async for data in copy:
                            member.write(data)
        return await _count(connection)


async def restore_backup(database: Database, path: Path, *, replace: bool) -> int:
    """Restore the ledger from a backup atomically, and return its number of incidents.

    An older backup is migrated. Unless `replace` is set, the ledger must be empty.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer OnCall Memory; upgrade this one.")
            async with database.transaction() as connection:
                await _lock_all(connection)
                before = set(await connection.scalars(select(tables.incidents.c.id)))
                if before and not replace:
                    raise ConflictError(
                        f"The ledger holds {len(before):,} incidents. --replace discards them."
                    )
                before |= set(await connection.scalars(select(tables.outbox.c.id)))
                change = (await connection.execute(select(schema.state.c.change))).scalar_one()
                await _load(connection, archive, manifest)
                await _record_restore(connection, change, before)
                return await _count(connection)
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError),
        *(psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError),
    ):
        raise InputError(f"{path} is damaged, or not a backup. Nothing was changed.") from None


async def _lock_all(connection: AsyncConnection) -> None:
    """Lock all ledger tables, retrying with short timeouts so as not to stall other queries."""
    names = ", ".join(["ledger_version", *(t.name for t in whole_schema().sorted_tables)])
    give_up = time.monotonic() + _PATIENCE
    while True:
        try:
            async with connection.begin_nested():
                await connection.execute(text("SET LOCAL lock_timeout = 150"))
                await connection.execute(text(f"LOCK TABLE {names}"))
                await connection.execute(text("SET LOCAL lock_timeout TO DEFAULT"))
            return
        except exc.OperationalError as error:
            if not isinstance(error.orig, errors.LockNotAvailable | errors.DeadlockDetected):
                raise
        if time.monotonic() > give_up:
            raise ConflictError(
                f"Another program has been using the ledger for {_PATIENCE} s without a pause, "
                "such as a backup or an open SQL session. Nothing was changed; try again after it."
            )
        await asyncio.sleep(0.3)


async def _load(connection: AsyncConnection, archive: zipfile.ZipFile, manifest: Any) -> None:
    await connection.run_sync(whole_schema().drop_all)
    await connection.execute(text("DROP TABLE ledger_version"))
    await connection.run_sync(upgrade, str(manifest["revision"]))
    await connection.execute(text("DELETE FROM ledger_state"))
    for name, columns in manifest["tables"].items():
        async with await _copy(connection, name, columns, "FROM STDIN") as copy:
            with archive.open(f"{name}.copy") as member:
                while data := member.read(_BLOCK):
                    await copy.write(data)
    await connection.run_sync(upgrade)
    await rows.derive_missing(connection)


async def _record_restore(connection: AsyncConnection, change: int, before: set[str]) -> None:
    """After a restore, mark every incident as changed, so that indexes are rebuilt.

    `change` and `before` are the ledger's change number and incident ids before the restore.
    """
    change = max(change, await connection.scalar(select(schema.state.c.change)) or 0) + 1
    state = {"change": change, "last_deletion": change, "bank": None}
    await connection.execute(update(schema.state).values(state))
    for table in (tables.incidents, tables.feedback):
        await connection.execute(update(table).values(change=change))
    now = set(await connection.scalars(select(tables.incidents.c.id)))
    await enqueue(connection, before | now, change, urgent=False)


async def _copy(connection: AsyncConnection, table: str, columns: list[str], way: str) -> Any:
    driver: Any = (await connection.get_raw_connection()).driver_connection
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    statement = sql.SQL("COPY {} ({}) {}").format(sql.Identifier(table), names, sql.SQL(way))
    return driver.cursor().copy(statement)


async def _count(connection: AsyncConnection) -> int:
    return await connection.scalar(select(func.count(tables.incidents.c.id))) or 0
