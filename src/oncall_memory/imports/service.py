"""Imports records into the ledger, exports them, and tells where each came from."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import IO

from sqlalchemy import func, select

from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.imports.attachments import SOURCES
from oncall_memory.imports.exporting import Format, write_export
from oncall_memory.imports.importing import run_import
from oncall_memory.imports.models import (
    ImportReport,
    Notice,
    Preview,
    ReadNotes,
    ReadRecord,
    ReadResult,
    RecordResult,
    Refusal,
    summary_of,
)
from oncall_memory.imports.sources import Origin, RecordSources, sources_of
from oncall_memory.imports.tables import sources
from oncall_memory.masking.secrets import mask
from oncall_memory.records import rows
from oncall_memory.records.intake import masked_id
from oncall_memory.records.models import Incident
from oncall_memory.records.revisions import Actor


class Transfer:
    """Moves records into and out of the ledger."""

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
    ) -> dict[str, RecordResult]:
        """Import records, and return by id what became of each.

        Doing it twice changes nothing, so an interrupted import can be repeated.
        """
        return await run_import(
            self._database, records, origins or {}, actor.author, dry_run=dry_run, progress=progress
        )

    async def boilerplate(self) -> dict[str, frozenset[str]]:
        """Return the lines that earlier imports left out of each file, by the file's name."""
        query = select(sources.c.file, sources.c.boilerplate).order_by(sources.c.at)
        query = query.where(func.json_array_length(sources.c.boilerplate) > 0)
        async with self._database.reading() as connection:
            found = await connection.execute(query)
        return {PurePath(file).name: frozenset(lines) for file, lines in found}

    async def export(self, format: Format = "jsonl") -> IO[bytes]:
        """Write the ledger as of one moment to a temporary file, which goes when it is closed.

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

    async def provenance(self, incident_id: str) -> RecordSources:
        """Return the files that a record came from, and who gave each of its fields."""
        ids = [incident_id]
        async with self._database.snapshot() as connection:
            if not (entry := (await rows.load(connection, ids)).get(incident_id)):
                raise NotFoundError("There is no incident with that id.")
            revisions = (await rows.load_revisions(connection, ids))[incident_id]
            sources = (await SOURCES.load(connection, ids))[incident_id]
        return await asyncio.to_thread(sources_of, entry, revisions, sources)


def report_on(read: ReadResult, results: Mapping[str, RecordResult], dry_run: bool) -> ImportReport:
    """Build the report of an import, or of its preview. It holds no secrets."""
    records, incidents, refused, warnings, proposals = [], [], [], [*read.warnings], {}
    for incident in read.incidents:
        id, origin, result = incident.id, read.origins[incident.id], results[incident.id]
        shown_id, place = masked_id(id) or "", mask(origin.place)
        incidents.append(stored := result.incident or incident.masked())
        if result.incident:
            warnings += [Notice.at(origin, note) for note in result.notes]
        else:
            refused.append(Refusal(id=shown_id, reason=result.notes[0], place=place))
        proposal = mask(read.proposed_services.get(id, "")) or None
        if proposal and (stored.service is None or stored.service == proposal == incident.service):
            proposals[shown_id] = proposal
        record = ReadRecord(
            **dict(summary_of(stored, place), id=shown_id),
            stored_as=result.incident and result.incident.id,
            action=result.action,
            changes=result.changes,
            kept=result.kept,
            proposed_service=None if stored.service else proposal,
            possible_duplicate_of=result.possible_duplicate_of,
        )
        records.append(record)
    notes = {name: getattr(read, name) for name in ReadNotes.model_fields} | {"warnings": warnings}
    counts = Counter(record.action for record in records)
    return ImportReport(
        **notes,
        dry_run=dry_run,
        created=counts["created"],
        updated=counts["updated"],
        unchanged=counts["unchanged"],
        refused=refused,
        preview=Preview.of(incidents),
        records=records,
        proposed_services=proposals,
    )
