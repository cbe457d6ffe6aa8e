"""Records into and out of the ledger in bulk."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence

from sqlalchemy import select

from oncall_memory.errors import InputError
from oncall_memory.incidents import entries, rows
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.entries import Entry
from oncall_memory.incidents.intake import MaskedRecord, admit, masked_id
from oncall_memory.incidents.model import FrozenModel, Incident
from oncall_memory.incidents.outbox import enqueue
from oncall_memory.incidents.revisions import Actor, Revision, read_revisions
from oncall_memory.incidents.tables import incidents

# Each chunk is a transaction, short enough that other writers hardly wait.
_CLASH = "The ledger has an incident of this id with another title and date. Give it a new id."
_CHUNK = 250
_CHUNK_LOGS = 20_000_000

_Arrival = tuple[MaskedRecord, list[Revision]]


class Refusal(FrozenModel):
    id: str
    reason: str


class Imported(FrozenModel):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    refused: list[Refusal] = []


class Transfer:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def take(
        self,
        records: Sequence[Incident],
        revisions: Mapping[str, Sequence[object]] | None = None,
        *,
        actor: Actor,
        dry_run: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Imported:
        """Import records. Doing it twice changes nothing, so an interrupted one can be repeated."""
        author = actor.author
        arrivals, refused = await asyncio.to_thread(_admit_all, records, revisions or {})
        counts = Counter(unchanged=len(records) - len(arrivals) - len(refused))  # repeats of an id
        for chunk in _chunks(arrivals):
            counts += await self._take_chunk(chunk, author, dry_run, refused)
            progress(counts.total() + len(refused), len(records))
        return Imported.model_validate({**counts, "refused": refused})

    async def _take_chunk(
        self, chunk: Sequence[_Arrival], author: str | None, dry_run: bool, refused: list[Refusal]
    ) -> Counter[str]:
        ids = [record.incident.id for record, _ in chunk]
        clashes: set[str] = set()

        def merge(known: Mapping[str, Entry]) -> list[Entry]:
            clashes.update(r.incident.id for r, p in chunk if not p and _clashes(r, known))
            ours = ((r, p) for r, p in chunk if r.incident.id not in clashes)
            merged = (entries.imported(known.get(r.incident.id), r, p, author) for r, p in ours)
            return [entry for entry in merged if entry.unsaved]

        if dry_run:
            async with self._database.reading() as connection:
                known = await rows.load(connection, ids)
            changed = await asyncio.to_thread(merge, known)
        else:
            async with self._database.writing() as (connection, change):
                known = await rows.load(connection, ids)
                changed = await asyncio.to_thread(merge, known)
                if changed:
                    await rows.store(connection, changed, change)
                    touched = [e.incident.id for e in changed if entries.touches_memory(e)]
                    await enqueue(connection, touched, change, urgent=False)
        refused += [Refusal(id=id, reason=_CLASH) for id in sorted(clashes)]
        updated = sum(entry.incident.id in known for entry in changed)
        return Counter(
            created=len(changed) - updated,
            updated=updated,
            unchanged=len(chunk) - len(changed) - len(clashes),
        )

    async def export(self) -> AsyncGenerator[tuple[Incident, list[Revision]], None]:
        """Every record, retired ones too, as of one moment and in the order of their ids."""
        async with self._database.snapshot() as connection:
            ids = sorted(await connection.scalars(select(incidents.c.id)))
            for start in range(0, len(ids), 50):
                page = ids[start : start + 50]
                found = await rows.load(connection, page)
                history = await rows.load_revisions(connection, page)
                for key in page:
                    yield found[key].incident, history[key]


def _clashes(record: MaskedRecord, known: Mapping[str, Entry]) -> bool:
    """An edit changes the title or the day. With both changed, it is another incident."""
    new, entry = record.incident, known.get(record.incident.id)
    if not entry or entry.corrected & {"title", "occurred_at"} or entry.incident.title == new.title:
        return False
    then, now = entry.incident.occurred_at, new.occurred_at
    return bool(then and now and abs((then - now).days) > 1)


def _admit_all(
    records: Sequence[Incident], revisions: Mapping[str, Sequence[object]]
) -> tuple[list[_Arrival], list[Refusal]]:
    """Of two records with one id, the later counts."""
    arrivals: dict[str, _Arrival] = {}
    refused = []
    for record in records:
        try:
            past = read_revisions(revisions[record.id]) if record.id in revisions else []
            admitted = admit(record)
        except InputError as error:
            refused.append(Refusal(id=masked_id(record.id) or "", reason=str(error)))
        else:
            arrivals[admitted.incident.id] = admitted, past
    return list(arrivals.values()), refused


def _chunks(arrivals: Sequence[_Arrival]) -> Iterator[list[_Arrival]]:
    chunk: list[_Arrival] = []
    size = 0
    for arrival in arrivals:
        chunk.append(arrival)
        size += len(arrival[0].incident.logs)
        if len(chunk) == _CHUNK or size > _CHUNK_LOGS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
