"""Retires the record of a document that was one incident, and now holds several.

Left in memory, that record would double each of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from oncall_memory.db.database import Database
from oncall_memory.imports.arrivals import Arrival
from oncall_memory.imports.identity import Candidate, Target, stem_of
from oncall_memory.records import entries, rows
from oncall_memory.records.outbox import enqueue

_FEWEST_PARTS = 2


async def retire_split_documents(
    database: Database,
    targets: Mapping[Arrival, Target],
    stored: Iterable[Candidate],
    author: str | None,
    *,
    dry_run: bool,
) -> dict[str, str]:
    """Retire each such record, unless a person changed it. Returns a note by its first part."""
    notes = {}
    for whole, part in _wholes(targets, stored):
        id = whole.incident.id
        stays = bool(whole.corrected) or not (dry_run or await _retire(database, id, author))
        fate = "A person changed it, so it stays" if stays else "This import retires it"
        notes[part.read_id] = f"This whole file was stored as one incident, {id}. {fate}."
    return notes


def _wholes(
    targets: Mapping[Arrival, Target], stored: Iterable[Candidate]
) -> Iterator[tuple[Candidate, Arrival]]:
    parts = defaultdict(list)
    for arrival, target in targets.items():
        if arrival.origin.whole_id and not target.refusal:
            parts[stem_of(arrival.origin.whole_id)].append(arrival)
    taken = {target.id for target in targets.values()}
    for candidate in stored:
        old = candidate.incident
        if candidate.imported and old.status == "resolved" and old.id not in taken:
            text = old.narrative or ""
            told = [a for a in parts.get(stem_of(old.id), ()) if a.incident.title in text]
            if len({part.incident.title for part in told}) >= _FEWEST_PARTS:
                yield candidate, told[0]


async def _retire(database: Database, id: str, author: str | None) -> bool:
    async with database.writing() as (connection, change):
        entry = (await rows.load(connection, [id])).get(id)
        if entry is None or entry.corrected:
            return False
        retired = entries.revised(entry, {"status": "retired"}, "retired", author)
        await rows.store(connection, [retired], change)
        await enqueue(connection, [id], change, urgent=False)
    return True
