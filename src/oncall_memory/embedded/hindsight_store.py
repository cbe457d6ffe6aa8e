"""A plug-in for Hindsight that skips indexing work which no search will use.

Hindsight links each passage to others close in meaning or time. Only the graph and temporal
strategies follow those links, so an index that has turned both off does without them.
"""

from typing import Any

from hindsight_api.engine.memories.postgres import PostgresMemories

_USES_LINKS = """
    SELECT NOT config @> '{"enable_graph_retrieval": false, "enable_temporal_retrieval": false}'
    FROM banks WHERE bank_id = $1
"""


class LeanMemories(PostgresMemories):
    """Hindsight's Postgres store, made faster by not building text links that no search uses."""

    async def compute_semantic_links_ann(self, **arguments: Any) -> list[tuple[Any, ...]]:
        if await _uses_links(**arguments):
            return await super().compute_semantic_links_ann(**arguments)
        return []

    async def create_temporal_links(self, **arguments: Any) -> int:
        if await _uses_links(**arguments):
            return await super().create_temporal_links(**arguments)
        return 0


async def _uses_links(conn: Any, bank_id: str, **_: Any) -> bool:
    return await conn.fetchval(_USES_LINKS, bank_id) is not False
