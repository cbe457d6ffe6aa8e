"""The embeddings of each incident's passages, worked out when first needed and then stored."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.db.database import Database
from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import DIMENSIONS, Vectors, embed, unit
from oncall_memory.matching.failures.passages import passages_of, source_digest
from oncall_memory.records import rows
from oncall_memory.records.models import Incident
from oncall_memory.records.tables import incidents
from oncall_memory.retrieval.tables import passage_vectors

_Packed = NDArray[np.int8]  # a quarter of the size, and cosines move by about 0.001


class StoredVectors:
    """Stores each incident's embeddings in Postgres, with a hash of the embedded text."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self, ids: Collection[str]) -> dict[str, tuple[str, bytes]]:
        query = select(passage_vectors).where(rows.among(passage_vectors.c.incident_id, ids))
        async with self._database.reading() as connection:
            found = await connection.execute(query)
            return {row.incident_id: (row.digest, row.vectors) for row in found}

    async def save(self, entries: Mapping[str, tuple[str, bytes]]) -> None:
        """Store (text hash, embeddings) by incident id, skipping incidents being deleted."""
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


class PassageVectors:
    """An in-memory cache of incidents' embeddings, with nearest-neighbour search."""

    def __init__(self, store: StoredVectors | None = None) -> None:
        self._store = store
        self._held: dict[str, tuple[Incident, _Packed]] = {}
        self._rows: dict[str, int] = {}  # an id keeps its row of `_means` for good
        self._means = np.zeros((0, DIMENSIONS), dtype=np.float32)
        self._sum = np.zeros(DIMENSIONS)  # of the means

    def holds(self, incident: Incident) -> bool:
        """Whether the embeddings of this exact version of the incident are in memory."""
        held = self._held.get(incident.id)
        return held is not None and held[0] is incident

    def discard(self, id: str) -> None:
        if self._held.pop(id, None):
            self._sum -= self._means[self._rows[id]]

    def centre(self) -> Vectors:
        """Return the mean embedding of all cached incidents, scaled to unit length."""
        return unit(self._sum.astype(np.float32))

    def nearest(self, views: Vectors) -> Iterator[str]:
        """Yield incident ids, the most similar first, for the query embeddings in `views`."""
        ids = list(self._rows)
        cosines = (self._means[: len(ids)] @ views.T).max(axis=1).round(5)
        for _, tied in groupby(np.argsort(-cosines), cosines.__getitem__):
            yield from sorted(ids[row] for row in tied if ids[row] in self._held)

    async def of(self, incidents: Sequence[Incident]) -> list[Vectors]:
        """Return each incident's passage embeddings, computing any that are not cached.

        Raises `UnavailableError` if the embedding model is needed and missing.
        """
        packed = {one.id: self._held[one.id][1] for one in incidents if self.holds(one)}
        packed |= await self.restore(incidents)
        made = {}
        for incident in incidents:
            if incident.id not in packed:
                vectors = _pack(await embed(await asyncio.to_thread(passages_of, incident)))
                packed[incident.id] = self._hold(incident, vectors)
                made[incident.id] = (source_digest(incident), vectors.tobytes())
        if made and self._store:
            with suppress(UnavailableError):  # a full disk must not stop a diagnosis
                await self._store.save(made)
        return [unit(packed[one.id].astype(np.float32)) for one in incidents]

    async def restore(self, incidents: Sequence[Incident]) -> dict[str, _Packed]:
        """Load these incidents' up-to-date embeddings from Postgres, unless already in memory."""
        missing = {one.id: one for one in incidents if not self.holds(one)}
        stored: dict[str, tuple[str, bytes]] = {}
        if missing and self._store:
            with suppress(UnavailableError):  # the ledger may be down
                stored = await self._store.load(missing)
        return {
            id: self._hold(missing[id], np.frombuffer(body, np.int8).reshape(-1, DIMENSIONS))
            for id, (digest, body) in stored.items()
            if digest == source_digest(missing[id])
        }

    def _hold(self, incident: Incident, packed: _Packed) -> _Packed:
        self.discard(incident.id)
        row = self._rows.setdefault(incident.id, len(self._rows))
        if row == len(self._means):
            self._means = np.pad(self._means, ((0, max(64, row // 2)), (0, 0)))
        self._means[row] = unit(unit(packed.astype(np.float32)).sum(axis=0))
        self._sum += self._means[row]
        self._held[incident.id] = (incident, packed)
        return packed


def _pack(vectors: Vectors) -> _Packed:
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    packed: _Packed = np.rint(127 * vectors / np.maximum(largest, 1e-9)).astype(np.int8)
    return packed
