"""The way into imports, exports and the sources of a record."""

import asyncio
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import IO

from sqlalchemy import func, select

from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.imports.attachments import SOURCES
from oncall_memory.imports.exporting import Format, write_export
from oncall_memory.imports.importing import Imported, RecordResult, run_import
from oncall_memory.imports.sources import Origin, Provenance, provenance
from oncall_memory.imports.tables import sources
from oncall_memory.records import rows
from oncall_memory.records.models import Incident
from oncall_memory.records.revisions import Actor


class Transfer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._exports = asyncio.Semaphore(2)  # the pool's other connections are for alerts

    async def take(
        self,
        records: Sequence[Incident],
        origins: Mapping[str, Origin] | None = None,
        *,
        actor: Actor,
        dry_run: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> tuple[Imported, dict[str, RecordResult]]:
        """Import records, and tell by id what became of each.

        Doing it twice changes nothing, so an interrupted import can be repeated.
        """
        return await run_import(
            self._database, records, origins or {}, actor.author, dry_run=dry_run, progress=progress
        )

    async def boilerplate(self) -> dict[str, frozenset[str]]:
        """The lines that earlier imports left out of each file, by its name without its folder."""
        query = select(sources.c.file, sources.c.boilerplate).order_by(sources.c.at)
        query = query.where(func.json_array_length(sources.c.boilerplate) > 0)
        async with self._database.reading() as connection:
            found = await connection.execute(query)
        return {PurePath(file).name: frozenset(lines) for file, lines in found}

    async def export(self, format: Format = "jsonl") -> IO[bytes]:
        """The ledger as of one moment, in a temporary file that goes when the caller closes it.

        It is written whole first, so that a slow reader holds no connection and no lock.
        """
        file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            async with self._exports, self._database.snapshot() as connection:
                await write_export(connection, format, file)
        except BaseException:
            file.close()
            raise
        file.seek(0)
        return file

    async def provenance(self, incident_id: str) -> Provenance:
        """`incident_id` is as the ledger stores it."""
        ids = [incident_id]
        async with self._database.snapshot() as connection:
            if not (entry := (await rows.load(connection, ids)).get(incident_id)):
                raise NotFoundError("There is no incident with that id.")
            revisions = (await rows.load_revisions(connection, ids))[incident_id]
            sources = (await SOURCES.load(connection, ids))[incident_id]
        return await asyncio.to_thread(provenance, entry, revisions, sources)
