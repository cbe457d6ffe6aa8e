"""Imports records into the ledger, exports them, and tells where each came from."""

import asyncio
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import IO, Any

from sqlalchemy import delete, func, literal, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.imports.exporting import ATTACHMENTS, SOURCES, Format, write_export
from oncall_memory.imports.identity import (
    TITLE_HASH,
    IncomingRecord,
    Placement,
    StoredRecord,
    day_of,
    identify,
    stem_of,
)
from oncall_memory.imports.merging import merge
from oncall_memory.imports.models import (
    HINTS,
    FieldChange,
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
from oncall_memory.imports.sources import Origin, RecordSource, RecordSources, source_of, sources_of
from oncall_memory.imports.tables import possible_duplicates, sources
from oncall_memory.masking.secrets import mask
from oncall_memory.records import entries, rows, tables
from oncall_memory.records.intake import admit, masked_id, offloaded, size_of
from oncall_memory.records.models import Incident
from oncall_memory.records.outbox import enqueue
from oncall_memory.records.revisions import Actor, read_revisions
from oncall_memory.records.timeline import merged_into, notes_in

# Each chunk is a transaction, short enough that other writers hardly wait.
_CHUNK = 250
_CHUNK_LOGS = 20_000_000
_SOURCES_KEPT = 8  # of one record: the first, and the latest of a nightly export's many names
_TAKEN = "Another incident was given this id during the import. Import it again."

_incidents, _revisions = tables.incidents.c, tables.revisions.c
_IMPORTED = (
    select(_revisions.kind == "imported")
    .where(_revisions.incident_id == _incidents.id, _revisions.number == 1)
    .scalar_subquery()
)

_PAIR = ("incident_id", "earlier_id")
_Placed = Sequence[tuple[IncomingRecord, Placement]]


class Transfer:
    """Imports incidents into the ledger, and exports them from it."""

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
        """Import incidents into the ledger, and return the result for each, by its id.

        `origins` says where each was read. Importing twice changes nothing, so an interrupted
        import can be repeated. A dry run stores nothing.
        """
        records = list({record.id: record for record in records}.values())
        largest = max(map(size_of, records), default=0)
        incoming, refusals = await offloaded(largest, _admit_all, records, origins or {})
        async with self._database.snapshot() as connection:
            stored = await _related(connection, incoming)
        places = await asyncio.to_thread(identify, incoming, stored)
        refusals |= {id: place.refusal for id, place in places.items() if place.refusal}
        results = {id: RecordResult("refused", notes=[reason]) for id, reason in refusals.items()}
        placed = [(new, places[new.read_id]) for new in incoming if new.read_id not in refusals]
        known_ids = {old.incident.id for old in stored} | {place.id for place in places.values()}
        for part in _in_chunks(placed):
            chunk = _Chunk(actor.author)
            if dry_run:
                async with self._database.snapshot() as connection:
                    results |= await chunk.merge(connection, part, known_ids)
            else:
                async with self._database.writing() as (connection, change):
                    results |= await chunk.merge(connection, part, known_ids)
                    await chunk.store(connection, change)
            progress(len(results), len(records))
        for whole, first_part in _split_documents(placed, stored):
            id = whole.incident.id
            stays = whole.corrected or not (dry_run or await self._retire(id, actor))
            fate = "A person changed it, so it stays" if stays else "This import retires it"
            note = f"This whole file was stored as one incident, {id}. {fate}."
            results[first_part].notes.append(note)
        return results

    async def _retire(self, id: str, actor: Actor) -> bool:
        """Mark an incident as retired unless a person edited it, and return whether it was."""
        async with self._database.writing() as (connection, change):
            entry = (await rows.load(connection, [id])).get(id)
            if entry is None or entry.corrected:
                return False
            retired = entries.revised(entry, {"status": "retired"}, "retired", actor.author)
            await rows.store(connection, [retired], change)
            await enqueue(connection, [id], change, urgent=False)
        return True

    async def boilerplate(self) -> dict[str, frozenset[str]]:
        """Return, by file name, the boilerplate lines that earlier imports removed."""
        query = select(sources.c.file, sources.c.boilerplate).order_by(sources.c.at)
        query = query.where(func.json_array_length(sources.c.boilerplate) > 0)
        async with self._database.reading() as connection:
            found = await connection.execute(query)
        return {PurePath(file).name: frozenset(lines) for file, lines in found}

    async def export(self, format: Format = "jsonl") -> IO[bytes]:
        """Export a snapshot of the ledger to a temporary file, which is deleted when closed.

        It is written whole first, so that a slow download holds no database connection or lock.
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
        """Return an incident's source files, and the person, file or alert that set each field."""
        ids = [incident_id]
        async with self._database.snapshot() as connection:
            if not (entry := (await rows.load(connection, ids)).get(incident_id)):
                raise NotFoundError("There is no incident with that id.")
            revisions = (await rows.load_revisions(connection, ids))[incident_id]
            files = (await SOURCES.load(connection, ids))[incident_id]
        return await asyncio.to_thread(sources_of, entry, revisions, files)


def report_on(read: ReadResult, results: Mapping[str, RecordResult], dry_run: bool) -> ImportReport:
    """Build the user's report of an import or a dry run, with secrets masked."""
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


def _admit_all(
    records: Sequence[Incident], origins: Mapping[str, Origin]
) -> tuple[list[IncomingRecord], dict[str, str]]:
    """Validate incidents for import, and mask their secrets.

    Returns the valid ones, and the reason for refusing each of the others, by id.
    """
    incoming, refusals = [], {}
    for record in records:
        origin = origins.get(record.id, Origin())
        exported = origin.attached
        try:
            past = read_revisions(exported["revisions"]) if "revisions" in exported else []
            attached = {kind.name: kind.read(exported.get(kind.name, ())) for kind in ATTACHMENTS}
            masked = admit(record)
            source = source_of(masked.incident, origin, record.id)
            known = (record.id, origin, source, past, attached)
            incoming.append(IncomingRecord(masked.incident, masked.log_digest, *known))
        except InputError as error:
            refusals[record.id] = str(error)
    return incoming, refusals


async def _related(
    connection: AsyncConnection, incoming: Sequence[IncomingRecord]
) -> list[StoredRecord]:
    """Load the stored incidents that the ones being imported might be copies of.

    They are those with the same id, source file, file name, day or title.
    """
    ids = {id for new in incoming for id in (new.incident.id, new.source.key)}
    linked = {new.incident.duplicate_of or "" for new in incoming}
    names = {n.origin.whole_id or n.source.key for n in incoming if n.incident.retrospective}
    days = {day_of(new.incident) or "" for new in incoming}
    said_titles = {new.source.said["title"] for new in incoming}
    sourced = select(sources.c.incident_id).where(
        rows.among(sources.c.key, ids)
        | rows.among(sources.c.file_key, {new.source.file_key for new in incoming})
        | rows.among(sources.c.said["title"].as_string(), said_titles)
    )
    query = rows.REMEMBERED.add_columns(_incidents.corrected, _IMPORTED.label("imported")).where(
        rows.among(_incidents.id, ids | linked)
        | _incidents.id.in_(sourced)
        | rows.among(func.regexp_replace(_incidents.id, TITLE_HASH, ""), set(map(stem_of, names)))
        | rows.among(func.to_char(func.timezone("UTC", _incidents.listed_at), "YYYY-MM-DD"), days)
        | rows.among(_incidents.record["title"].as_string(), {n.incident.title for n in incoming})
    )
    found = (await connection.execute(query.order_by(_incidents.id))).all()
    records = await rows.to_incidents(found)
    known = await SOURCES.load(connection, [record.id for record in records])
    stored = []
    for record, row in zip(records, found, strict=True):
        kept = await merged_into(connection, record) if row.imported else None
        corrected = frozenset(row.corrected)
        stored.append(StoredRecord(record, known[record.id], row.imported, corrected, kept))
    return stored


def _in_chunks(placed: _Placed) -> Iterator[_Placed]:
    """Split the incidents of an import into batches, keeping those of one id together."""
    by_id = defaultdict(list)
    for new, place in placed:
        by_id[place.id].append((new, place))
    chunk: list[tuple[IncomingRecord, Placement]] = []
    size = 0
    for of_record in by_id.values():
        chunk += of_record
        size += sum(len(new.incident.logs) for new, _ in of_record)
        if len(chunk) >= _CHUNK or size > _CHUNK_LOGS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


class _Chunk:
    """One batch of an import, whose changes are worked out in memory and then stored together."""

    def __init__(self, author: str | None) -> None:
        self._author = author
        self._resembles: dict[str, str] = {}
        # Like `_attached`, by the kind of attachment and then by record.
        self._unsaved: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))

    async def merge(
        self, connection: AsyncConnection, placed: _Placed, known_ids: set[str]
    ) -> dict[str, RecordResult]:
        """Merge imported incidents into their stored versions in memory, and return the results."""
        ids = {place.id for _, place in placed}
        others = select(_incidents.id).where(rows.among(_incidents.id, ids), ~_IMPORTED)
        self._entries = await rows.load(connection, ids)
        self._revisions = await rows.load_revisions(connection, await connection.scalars(others))
        self._attached = {kind.name: await kind.load(connection, ids) for kind in ATTACHMENTS}
        results = await asyncio.to_thread(lambda: {n.read_id: self._take(n, p) for n, p in placed})
        for result in results.values():
            if result.incident and result.action != "unchanged":
                result.notes += entries.doubts(result.incident, known_ids)
        return results

    def _take(self, new: IncomingRecord, place: Placement) -> RecordResult:
        id, offered = place.id, new.incident
        known: Sequence[RecordSource] = self._attached[SOURCES.name][id]
        earlier = next((s for s in known if s.file_key == new.source.file_key), None)
        if not (entry := self._entries.get(id)):
            record = replace(new, incident=offered.model_copy(update={"id": id}))
            self._entries[id] = entries.created(record, "imported", self._author, new.past)
            result = RecordResult("created", record.incident)
            if alike := place.resembles:
                result.possible_duplicate_of = self._resembles[id] = alike.incident.id
                reason = f"Possible duplicate: it is stored as another incident than {alike}."
                result.notes.append(f"{reason} {HINTS['duplicates']}")
            self._attach(id, new, earlier, result)
            return result
        stored = entry.incident
        differs = (stored.title, stored.occurred_at) != (offered.title, offered.occurred_at)
        if place.is_new and differs:
            return RecordResult("refused", notes=[_TAKEN])
        events: list[Any] = [*self._attached["timeline"][id], *new.attached["timeline"]]
        notes = notes_in(sorted(events, key=lambda event: event.at))
        revisions = self._revisions.get(id, ())
        self._entries[id], result = merge(entry, revisions, earlier, new, self._author, notes)
        result.changes += self._attach(id, new, earlier, result)
        result.action = "updated" if result.changes else "unchanged"
        return result

    def _attach(
        self, id: str, new: IncomingRecord, earlier: RecordSource | None, result: RecordResult
    ) -> list[FieldChange]:
        """Queue an imported incident's source file, events, feedback and decisions for saving.

        Returns what the import's report should list as changed.
        """
        changes = []
        for kind in ATTACHMENTS:
            known = self._attached[kind.name][id]
            if added := kind.newer(new.attached[kind.name], known):
                self._unsaved[kind.name][id] += added
                if kind is not SOURCES:
                    before, after = f"{len(known):,}", f"{len(added):,} new or newer"
                    changes.append(FieldChange(field=kind.name, before=before, after=after))
        source = new.source
        if earlier and earlier.said == source.said:
            source = source.model_copy(update={"at": earlier.at})
        # An export only passes on what others said, unless it was edited.
        is_edited = (result.action == "created" or result.changes) and not new.past
        if new.origin.file and (is_edited or not new.origin.export) and source != earlier:
            self._unsaved[SOURCES.name][id].append(source)
        return changes

    async def store(self, connection: AsyncConnection, change: int) -> None:
        if changed := [entry for entry in self._entries.values() if entry.unsaved]:
            await rows.store(connection, changed, change)
            touched = [entry.incident.id for entry in changed if entries.touches_memory(entry)]
            await enqueue(connection, touched, change, urgent=False)
        for kind in ATTACHMENTS:
            unsaved = {id: kind.newer(new, ()) for id, new in self._unsaved[kind.name].items()}
            await kind.store(connection, unsaved, change)
        await rows.index_notes(connection, self._unsaved["timeline"])
        surplus = []
        for id, new in self._unsaved[SOURCES.name].items():
            kept = SOURCES.newer([*self._attached[SOURCES.name][id], *new], ())
            kept.sort(key=lambda source: source.at)
            surplus += [(id, source.file_key) for source in kept[1 : 1 - _SOURCES_KEPT]]
        if surplus:
            listed = tuple_(sources.c.incident_id, sources.c.file_key).in_(surplus)
            await connection.execute(delete(sources).where(listed))
        for id, earlier in self._resembles.items():  # the earlier one may have been deleted since
            pair = select(literal(id), _incidents.id).where(_incidents.id == earlier)
            await connection.execute(possible_duplicates.insert().from_select(_PAIR, pair))


def _split_documents(
    placed: _Placed, stored: Sequence[StoredRecord]
) -> Iterator[tuple[StoredRecord, str]]:
    """Find stored incidents that this import replaces by splitting their file into several.

    Each is yielded with the id of the first incident that replaces it.
    """
    parts = defaultdict(list)
    for new in (new for new, _ in placed if new.origin.whole_id):
        parts[stem_of(new.origin.whole_id)].append(new)
    taken = {place.id for _, place in placed}
    for old in stored:
        id, text = old.incident.id, old.incident.narrative or ""
        if old.imported and old.incident.status == "resolved" and id not in taken:
            told = [part for part in parts[stem_of(id)] if part.incident.title in text]
            if len({part.incident.title for part in told}) > 1:
                yield old, told[0].read_id
