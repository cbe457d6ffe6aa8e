"""mem0 as a memory on trial: --memory mem0=mem0_memory:Mem0

Needs `pip install mem0ai fastembed` beside oncall-memory. With `infer=False` mem0 stores each note
as it is and asks no model, so no key is needed. The first use downloads the embedding model.
"""

import os
import tempfile
from collections.abc import Sequence

from oncall_memory import Document, Hit, Query

os.environ.setdefault("MEM0_TELEMETRY", "False")  # read when mem0 is imported

import mem0
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

MODEL, DIMENSIONS = "Xenova/all-MiniLM-L6-v2", 384
TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS)
OWNER = {"user_id": "trial"}


class Mem0:
    """Each instance has a store of its own, in a temporary folder."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._ids: dict[str, str] = {}  # ours to mem0's
        store = {"path": self._folder.name, "embedding_model_dims": DIMENSIONS}
        self._memory = mem0.AsyncMemory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": {"model": MODEL}},
                "vector_store": {"provider": "qdrant", "config": store},
                "llm": {"provider": "openai", "config": {"api_key": "never used"}},
                "history_db_path": ":memory:",
            }
        )

    async def retain(self, documents: Sequence[Document]) -> None:
        for note in documents:
            await self.forget([note.id])
            added = await self._memory.add(
                note.text, metadata={"note": note.id}, infer=False, **OWNER
            )
            self._ids[note.id] = added["results"][0]["id"]

    async def recall(self, query: Query) -> Sequence[Hit]:
        found = await self._memory.search(query.text, top_k=query.limit, filters=OWNER, threshold=0)
        return [
            Hit(id=hit["metadata"]["note"], text=hit["memory"], score=hit["score"])
            for hit in found["results"]
        ]

    async def forget(self, ids: Sequence[str]) -> None:
        for id in ids:
            if id in self._ids:
                await self._memory.delete(self._ids.pop(id))

    async def aclose(self) -> None:
        self._memory.vector_store.client.close()
        self._memory.close()
        self._folder.cleanup()
