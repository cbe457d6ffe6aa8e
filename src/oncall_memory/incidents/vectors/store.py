"""Embeddings kept for the next process. They go when their incident is deleted."""

from collections.abc import Collection, Mapping

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.incidents import rows
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.tables import incidents
from oncall_memory.incidents.vectors.tables import passage_vectors


class StoredVectors:
    """By incident id: a digest of the texts, which the caller checks, and the vectors' bytes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self, ids: Collection[str]) -> dict[str, tuple[str, bytes]]:
        query = select(passage_vectors).where(rows.among(passage_vectors.c.incident_id, ids))
        async with self._database.reading() as connection:
            found = await connection.execute(query)
            return {row.incident_id: (row.digest, row.vectors) for row in found}

    async def save(self, entries: Mapping[str, tuple[str, bytes]]) -> None:
        """Leaves out an incident that is gone or being deleted, since a reader must not wait."""
        present = (
            select(incidents.c.id)
            .where(rows.among(incidents.c.id, entries))
            .with_for_update(read=True, key_share=True, skip_locked=True)
        )
        adding = insert(passage_vectors)
        replacing = adding.on_conflict_do_update(
            index_elements=[passage_vectors.c.incident_id],
            set_={name: adding.excluded[name] for name in ("digest", "vectors")},
        )
        async with self._database.transaction() as connection:
            ids = sorted(await connection.scalars(present))  # one order, so no deadlock
            values = [
                {"incident_id": id, "digest": entries[id][0], "vectors": entries[id][1]}
                for id in ids
            ]
            if values:
                await connection.execute(replacing, values)
