"""The embeddings of each incident's passages, worked out when first needed and then stored."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.db.database import Database
from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import DIMENSIONS, Vectors, embed
from oncall_memory.matching.failures.passages import passages_of, source_digest
from oncall_memory.records import rows
from oncall_memory.records.models import Incident
from oncall_memory.records.tables import incidents
from oncall_memory.retrieval.tables import passage_vectors

_Packed = NDArray[np.int8]  # a quarter of the size, and cosines move by about 0.001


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


class VectorStore(Protocol):
    """Keeps vectors between processes: by incident id, a digest of the texts and the bytes."""

    async def load(self, ids: Collection[str]) -> dict[str, tuple[str, bytes]]: ...

    async def save(self, entries: Mapping[str, tuple[str, bytes]]) -> None: ...


class PassageVectors:
    """The vectors that this process holds, and a search of them by each incident's mean."""

    def __init__(self, store: VectorStore | None = None) -> None:
        self._store = store
        self._held: dict[str, tuple[Incident, _Packed]] = {}
        self._rows: dict[str, int] = {}  # an id keeps its row of `_means` for good
        self._means = np.zeros((0, DIMENSIONS), dtype=np.float32)

    def holds(self, incident: Incident) -> bool:
        held = self._held.get(incident.id)
        return held is not None and held[0] is incident

    def discard(self, id: str) -> None:
        if self._held.pop(id, None):
            self._means[self._rows[id]] = 0

    def nearest(self, views: Vectors) -> Iterator[str]:
        """The ids of the held incidents, from the closest in meaning to any of these views."""
        ids = list(self._rows)
        cosines = (views @ self._means[: len(ids)].T).max(axis=0)
        return (ids[row] for row in np.argsort(-cosines, kind="stable") if ids[row] in self._held)

    async def of(self, incidents: Sequence[Incident]) -> list[Vectors]:
        """A row a passage. Raises `UnavailableError` if the embedding model is needed and away."""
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
        return [_unpack(packed[one.id]) for one in incidents]

    async def restore(self, incidents: Sequence[Incident]) -> dict[str, _Packed]:
        """Load those of the incidents' vectors that are stored, up to date and not yet held."""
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
        row = self._rows.setdefault(incident.id, len(self._rows))
        if row == len(self._means):
            self._means = np.pad(self._means, ((0, max(64, row // 2)), (0, 0)))
        self._means[row] = mean_of(_unpack(packed))
        self._held[incident.id] = (incident, packed)
        return packed


def mean_of(passages: Vectors) -> Vectors:
    """The meaning of a whole record, as a unit vector."""
    total: Vectors = passages.sum(axis=0)
    return total / max(float(np.linalg.norm(total)), 1e-9)


def _pack(vectors: Vectors) -> _Packed:
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    packed: _Packed = np.rint(127 * vectors / np.maximum(largest, 1e-9)).astype(np.int8)
    return packed


def _unpack(packed: _Packed) -> Vectors:
    vectors = packed.astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors
