"""The whole ledger as one file, and back. Hindsight is left out: it is rebuilt from the ledger.

The file is a ZIP archive of `manifest.json` and each table in Postgres's COPY text format.
"""

import json
import zipfile
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import psycopg
from psycopg import sql
from sqlalchemy import func, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.errors import ConflictError, InputError
from oncall_memory.incidents import tables
from oncall_memory.incidents.database import Database, upgrade
from oncall_memory.incidents.outbox import enqueue

FORMAT_VERSION = 1

_MANIFEST = "manifest.json"
_BLOCK = 1 << 20


async def write_backup(database: Database, file: IO[bytes]) -> int:
    """As of one moment, while writes go on. Returns the number of incidents."""
    kept = [t for t in tables.whole_schema().sorted_tables if t.info != tables.TRANSIENT]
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
    """All or nothing. A backup of an earlier release is migrated. Returns the incidents."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer OnCall Memory; upgrade this one.")
            async with database.writing() as (connection, change):
                before = set(await connection.scalars(select(tables.incidents.c.id)))
                if before and not replace:
                    raise ConflictError(
                        f"The ledger holds {len(before):,} incidents. --replace discards them."
                    )
                before |= set(await connection.scalars(select(tables.outbox.c.id)))
                await _load(connection, archive, manifest)
                await _announce(connection, change, before)
                return await _count(connection)
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError),
        *(psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError),
    ):
        raise InputError(f"{path} is damaged, or not a backup. Nothing was changed.") from None


async def _load(connection: AsyncConnection, archive: zipfile.ZipFile, manifest: Any) -> None:
    await connection.run_sync(tables.whole_schema().drop_all)
    await connection.execute(text("DROP TABLE ledger_version"))
    await connection.run_sync(upgrade, str(manifest["revision"]))
    await connection.execute(text("DELETE FROM ledger_state"))
    for name, columns in manifest["tables"].items():
        async with await _copy(connection, name, columns, "FROM STDIN") as copy:
            with archive.open(f"{name}.copy") as member:
                while data := member.read(_BLOCK):
                    await copy.write(data)
    await connection.run_sync(upgrade)


async def _announce(connection: AsyncConnection, change: int, before: set[str]) -> None:
    """Make it all one new change, so that running servers and Hindsight follow."""
    change = max(change, await connection.scalar(select(tables.state.c.change)) or 0) + 1
    state = {"change": change, "last_deletion": change, "bank": None}
    await connection.execute(update(tables.state).values(state))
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
