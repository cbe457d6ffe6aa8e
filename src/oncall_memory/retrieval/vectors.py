"""The embeddings of each incident's passages, worked out when first needed and then stored."""

import asyncio
import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.db.database import Database
from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import DIMENSIONS, Vectors, embed
from oncall_memory.matching.failures.passages import passages_of
from oncall_memory.records import rows
from oncall_memory.records.models import Incident
from oncall_memory.records.tables import incidents
from oncall_memory.retrieval.tables import passage_vectors
from oncall_memory.text.embedding_files import MODEL_ID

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
    """A cache. What it returns depends on the incident alone, never on what was cached."""

    def __init__(self, store: VectorStore | None = None) -> None:
        self._store = store
        self._held: dict[str, tuple[Incident, _Packed]] = {}

    def holds(self, incident: Incident) -> bool:
        held = self._held.get(incident.id)
        return held is not None and held[0] is incident

    def discard(self, id: str) -> None:
        self._held.pop(id, None)

    async def of(self, incidents: Sequence[Incident]) -> list[Vectors]:
        """A row a passage. Raises `UnavailableError` if the embedding model is needed and away."""
        packed = {one.id: self._held[one.id][1] for one in incidents if self.holds(one)}
        if missing := [one for one in incidents if one.id not in packed]:
            packed |= await self._work_out(missing)
        return [_unpack(packed[one.id]) for one in incidents]

    async def _work_out(self, incidents: Sequence[Incident]) -> dict[str, _Packed]:
        passages = await asyncio.to_thread(lambda: [passages_of(one) for one in incidents])
        stored: dict[str, tuple[str, bytes]] = {}
        if self._store:
            with suppress(UnavailableError):  # the ledger may be down
                stored = await self._store.load([one.id for one in incidents])
        packed, made = {}, {}
        for incident, texts in zip(incidents, passages, strict=True):
            digest = hashlib.sha256("\n".join([MODEL_ID, *texts]).encode()).hexdigest()[:16]
            stored_digest, body = stored.get(incident.id, ("", b""))
            if stored_digest != digest:
                body = _pack(await embed(texts)).tobytes()
                made[incident.id] = (digest, body)
            packed[incident.id] = np.frombuffer(body, dtype=np.int8).reshape(-1, DIMENSIONS)
            self._held[incident.id] = (incident, packed[incident.id])
        if made and self._store:
            with suppress(UnavailableError):  # a full disk must not stop a diagnosis
                await self._store.save(made)
        return packed


def _pack(vectors: Vectors) -> _Packed:
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    packed: _Packed = np.rint(127 * vectors / np.maximum(largest, 1e-9)).astype(np.int8)
    return packed


def _unpack(packed: _Packed) -> Vectors:
    vectors = packed.astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors
