"""Stores incoming records: finds each one's place in the ledger, then merges it in, in chunks."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import delete, func, literal, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import InputError
from oncall_memory.imports.attachments import ATTACHMENTS, SOURCES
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
from oncall_memory.imports.models import HINTS, FieldChange, RecordResult
from oncall_memory.imports.sources import Origin, RecordSource, source_of
from oncall_memory.imports.tables import possible_duplicates, sources
from oncall_memory.records import entries, rows, tables
from oncall_memory.records.intake import admit, offloaded, size_of
from oncall_memory.records.models import Incident
from oncall_memory.records.outbox import enqueue
from oncall_memory.records.revisions import read_revisions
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


async def run_import(
    database: Database,
    records: Sequence[Incident],
    origins: Mapping[str, Origin],
    author: str | None,
    *,
    dry_run: bool,
    progress: Callable[[int, int], None],
) -> dict[str, RecordResult]:
    """Store records, and return by id what became of each. A dry run skips only the writing."""
    records = list({record.id: record for record in records}.values())
    largest = max(map(size_of, records), default=0)
    incoming, refusals = await offloaded(largest, _admit_all, records, origins)
    async with database.snapshot() as connection:
        stored = await _related(connection, incoming)
    places = await asyncio.to_thread(identify, incoming, stored)
    refusals |= {id: place.refusal for id, place in places.items() if place.refusal}
    results = {id: RecordResult("refused", notes=[reason]) for id, reason in refusals.items()}
    placed = [(new, places[new.read_id]) for new in incoming if new.read_id not in refusals]
    known_ids = {old.incident.id for old in stored} | {place.id for place in places.values()}
    for part in _in_chunks(placed):
        if dry_run:
            async with database.snapshot() as connection:
                results |= await _Chunk(author).merge(connection, part, known_ids)
        else:
            async with database.writing() as (connection, change):
                results |= await (chunk := _Chunk(author)).merge(connection, part, known_ids)
                await chunk.store(connection, change)
        progress(len(results), len(records))
    for whole, first_part in _split_documents(placed, stored):
        id = whole.incident.id
        stays = whole.corrected or not (dry_run or await _retire(database, id, author))
        fate = "A person changed it, so it stays" if stays else "This import retires it"
        results[first_part].notes += [f"This whole file was stored as one incident, {id}. {fate}."]
    return results


def _admit_all(
    records: Sequence[Incident], origins: Mapping[str, Origin]
) -> tuple[list[IncomingRecord], dict[str, str]]:
    """Check and mask records. Also returns, by id, why each of the others cannot be stored."""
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
    """Load the records that share an id, a file, a name, a day or a title with an incoming one."""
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
    """Group the records. Those with one id share a chunk, so that a dry run sees each in turn."""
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
    """The changes that some incoming records make to the ledger, until they are stored."""

    def __init__(self, author: str | None) -> None:
        self._author = author
        self._resembles: dict[str, str] = {}
        # Like `_attached`, by the kind of attachment and then by record.
        self._unsaved: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))

    async def merge(
        self, connection: AsyncConnection, placed: _Placed, known_ids: set[str]
    ) -> dict[str, RecordResult]:
        """Load the records' stored versions, merge the records in, and return what each changes."""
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
        """Note the record's source, and take the timeline and the like that an export holds."""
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
    """Yield each record whose document is now read as several, with the `read_id` of the first.

    Left in memory, that record would double each of them.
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


async def _retire(database: Database, id: str, author: str | None) -> bool:
    """Retire a record, unless a person has changed it. Returns whether it was retired."""
    async with database.writing() as (connection, change):
        entry = (await rows.load(connection, [id])).get(id)
        if entry is None or entry.corrected:
            return False
        retired = entries.revised(entry, {"status": "retired"}, "retired", author)
        await rows.store(connection, [retired], change)
        await enqueue(connection, [id], change, urgent=False)
    return True
