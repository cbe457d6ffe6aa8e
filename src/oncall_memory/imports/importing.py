"""An import: find each record's place in the ledger, then merge it in, a chunk at a time."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, delete, func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.imports.arrivals import Arrival, admit_all
from oncall_memory.imports.attachments import ATTACHMENTS, SOURCES
from oncall_memory.imports.identity import (
    TITLE_HASH,
    Candidate,
    Target,
    identify,
    needs_search,
    stem_of,
)
from oncall_memory.imports.merging import FieldChange, KeptField, merge
from oncall_memory.imports.sources import Origin, Source
from oncall_memory.imports.splitting import retire_split_documents
from oncall_memory.imports.tables import sources
from oncall_memory.masking.secrets import mask
from oncall_memory.records import entries, rows, tables
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import masked_id, offloaded, size_of
from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.outbox import enqueue
from oncall_memory.records.revisions import Revision
from oncall_memory.records.timeline import notes_in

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

_Chunk = Sequence[tuple[Arrival, Target]]


class Refusal(FrozenModel):
    id: str
    reason: str
    place: str = Field(default="", description="The file, with its sheet and line.")


class Imported(FrozenModel):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    refused: list[Refusal] = []


@dataclass(frozen=True)
class RecordResult:
    """What an import does with one record."""

    action: Literal["created", "updated", "unchanged", "refused"]
    incident: Incident | None = None  # as it is stored afterwards
    changes: Sequence[FieldChange] = ()
    kept: Sequence[KeptField] = ()
    notes: Sequence[str] = ()  # of a refusal, its reason


async def run_import(
    database: Database,
    records: Sequence[Incident],
    origins: Mapping[str, Origin],
    author: str | None,
    *,
    dry_run: bool,
    progress: Callable[[int, int], None],
) -> tuple[Imported, dict[str, RecordResult]]:
    """A dry run takes every step but the writing, so it tells what the import will do."""
    records = list({record.id: record for record in records}.values())
    largest = max(map(size_of, records), default=0)
    arrivals, refusals = await offloaded(largest, admit_all, records, origins)
    async with database.snapshot() as connection:
        candidates = await _candidates(connection, arrivals)
    targets = await asyncio.to_thread(identify, arrivals, candidates)
    refusals |= {a.read_id: target.refusal for a, target in targets.items() if target.refusal}
    effects = {id: RecordResult("refused", notes=[reason]) for id, reason in refusals.items()}
    known_ids = {*(c.incident.id for c in candidates), *(target.id for target in targets.values())}
    for chunk in _chunks((a, target) for a, target in targets.items() if not target.refusal):
        if dry_run:
            async with database.snapshot() as connection:
                merged = await _merged(connection, chunk, author)
        else:
            async with database.writing() as (connection, change):
                merged = await _merged(connection, chunk, author)
                await merged.store(connection, change)
        for id, effect in merged.effects.items():
            if effect.incident and effect.action != "unchanged":
                doubts = entries.doubts(effect.incident, known_ids)
                effect = replace(effect, notes=[*effect.notes, *doubts])
            effects[id] = effect
        progress(len(effects), len(records))
    retired = await retire_split_documents(database, targets, candidates, author, dry_run=dry_run)
    for id, note in retired.items():
        effects[id] = replace(effects[id], notes=[*effects[id].notes, note])
    refused = [
        Refusal(
            id=masked_id(id) or "",
            reason=effect.notes[0],
            place=mask(origins.get(id, Origin()).place),
        )
        for id, effect in effects.items()
        if effect.action == "refused"
    ]
    counts = Counter(effect.action for effect in effects.values())
    return Imported.model_validate({**counts, "refused": refused}), effects


async def _candidates(connection: AsyncConnection, arrivals: Sequence[Arrival]) -> list[Candidate]:
    """The stored records that have an arrival's id, and more where that does not settle it."""

    async def load(condition: ColumnElement[bool]) -> list[Candidate]:
        query = rows.REMEMBERED.add_columns(_incidents.corrected, _IMPORTED.label("imported"))
        found = (await connection.execute(query.where(condition).order_by(_incidents.id))).all()
        records = await rows.to_incidents(found)
        known = await SOURCES.load(connection, [record.id for record in records])
        return [
            Candidate(record, known[record.id], row.imported, frozenset(row.corrected))
            for record, row in zip(records, found, strict=True)
        ]

    ids = {id for arrival in arrivals for id in (arrival.incident.id, arrival.source.key)}
    linked = {a.incident.duplicate_of for a in arrivals if a.incident.duplicate_of}
    candidates = await load(rows.among(_incidents.id, ids | linked))
    known_ids = {candidate.incident.id for candidate in candidates}
    sought = [arrival for arrival in arrivals if needs_search(arrival, known_ids)]
    wholes = {stem_of(a.origin.whole_id) for a in arrivals if a.origin.whole_id}
    if not (sought or wholes):
        return candidates
    titles = {arrival.incident.title for arrival in sought}
    days = {f"{a.incident.occurred_at:%F}" for a in sought if a.incident.occurred_at}
    stems = wholes | {stem_of(a.source.key) for a in sought if a.is_write_up}
    sourced = select(sources.c.incident_id).where(
        rows.among(sources.c.key, ids)
        | rows.among(sources.c.file_key, {a.source.file_key for a in sought})
        | rows.among(sources.c.said["title"].as_string(), {a.source.said["title"] for a in sought})
    )
    related = (
        _incidents.id.in_(sourced)
        | rows.among(func.regexp_replace(_incidents.id, TITLE_HASH, ""), stems)
        | rows.among(func.to_char(func.timezone("UTC", _incidents.listed_at), "YYYY-MM-DD"), days)
        | rows.among(_incidents.record["title"].as_string(), titles)
    )
    return candidates + await load(related & ~rows.among(_incidents.id, known_ids))


def _chunks(pairs: Iterable[tuple[Arrival, Target]]) -> Iterator[_Chunk]:
    """Arrivals of one record share a chunk, so that in a dry run each sees the one before."""
    by_record = defaultdict(list)
    for pair in pairs:
        by_record[pair[1].id].append(pair)
    chunk: list[tuple[Arrival, Target]] = []
    size = 0
    for of_record in by_record.values():
        chunk += of_record
        size += sum(len(arrival.incident.logs) for arrival, _ in of_record)
        if len(chunk) >= _CHUNK or size > _CHUNK_LOGS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


@dataclass
class _Merged:
    """The records of one chunk as they are stored, and then with the arrivals merged in."""

    entries: dict[str, Entry]
    revisions: Mapping[str, Sequence[Revision]]  # of those that no import created
    attached: Mapping[str, Mapping[str, list[Any]]]  # by kind, then by record
    effects: dict[str, RecordResult] = field(default_factory=dict)
    _unsaved: dict[str, dict[str, list[Any]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )

    def take(self, arrival: Arrival, target: Target, author: str | None) -> RecordResult:
        id, entry = target.id, self.entries.get(target.id)
        if entry is None:
            record = replace(
                arrival.record, incident=arrival.incident.model_copy(update={"id": id})
            )
            self.entries[id] = entries.created(record, "imported", author, arrival.past)
            self._attach(id, arrival, said_something=True)
            return RecordResult(
                "created", record.incident, notes=[target.note] if target.note else []
            )
        stored, offered = entry.incident, arrival.incident
        differs = (stored.title, stored.occurred_at) != (offered.title, offered.occurred_at)
        if target.is_new and differs:
            return RecordResult("refused", notes=[_TAKEN])
        events: list[Any] = [*self.attached["timeline"][id], *arrival.attached["timeline"]]
        notes = notes_in(sorted(events, key=lambda event: event.at))
        result = merge(
            entry, self.revisions.get(id, ()), self._source(id, arrival), arrival, author, notes
        )
        self.entries[id] = result.entry
        changes = [*result.changes, *self._attach(id, arrival, bool(result.changes))]
        action: Literal["updated", "unchanged"] = "updated" if changes else "unchanged"
        return RecordResult(action, result.entry.incident, changes, result.kept, result.notes)

    def _source(self, id: str, arrival: Arrival) -> Source | None:
        known: Sequence[Source] = self.attached[SOURCES.name][id]
        return next((s for s in known if s.file_key == arrival.source.file_key), None)

    def _attach(self, id: str, arrival: Arrival, said_something: bool) -> list[FieldChange]:
        """Note the arrival's source, and take what its export holds beside the record."""
        changes = []
        for kind in ATTACHMENTS:
            known = self.attached[kind.name][id]
            if added := kind.newer(arrival.attached[kind.name], known):
                self._unsaved[kind.name][id] += added
                if kind is not SOURCES:
                    before, after = f"{len(known):,}", f"{len(added):,} new or newer"
                    changes.append(FieldChange(field=kind.name, before=before, after=after))
        source, earlier = arrival.source, self._source(id, arrival)
        if earlier and earlier.said == source.said:
            source = source.model_copy(update={"at": earlier.at})
        # An export only passes on what others said, unless it was edited.
        is_source = not arrival.origin.export or (said_something and not arrival.past)
        if arrival.origin.file and is_source and source != earlier:
            self._unsaved[SOURCES.name][id].append(source)
        return changes

    async def store(self, connection: AsyncConnection, change: int) -> None:
        if changed := [entry for entry in self.entries.values() if entry.unsaved]:
            await rows.store(connection, changed, change)
            touched = [entry.incident.id for entry in changed if entries.touches_memory(entry)]
            await enqueue(connection, touched, change, urgent=False)
        for kind in ATTACHMENTS:
            unsaved = {id: kind.newer(new, ()) for id, new in self._unsaved[kind.name].items()}
            await kind.store(connection, unsaved, change)
        await rows.index_notes(connection, self._unsaved["timeline"])
        surplus = []
        for id, new in self._unsaved[SOURCES.name].items():
            kept = SOURCES.newer([*self.attached[SOURCES.name][id], *new], ())
            kept.sort(key=lambda source: source.at)
            surplus += [(id, source.file_key) for source in kept[1 : 1 - _SOURCES_KEPT]]
        if surplus:
            listed = tuple_(sources.c.incident_id, sources.c.file_key).in_(surplus)
            await connection.execute(delete(sources).where(listed))


async def _merged(connection: AsyncConnection, chunk: _Chunk, author: str | None) -> _Merged:
    ids = {target.id for _, target in chunk}
    others = select(_incidents.id).where(rows.among(_incidents.id, ids), ~_IMPORTED)
    merged = _Merged(
        await rows.load(connection, ids),
        await rows.load_revisions(connection, await connection.scalars(others)),
        {kind.name: await kind.load(connection, ids) for kind in ATTACHMENTS},
    )

    def take_all() -> None:
        for arrival, target in chunk:
            merged.effects[arrival.read_id] = merged.take(arrival, target, author)

    await asyncio.to_thread(take_all)
    return merged
