"""Hindsight as a `Memory`, over its HTTP API."""

from collections.abc import AsyncIterator, Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import httpx

from oncall_memory.errors import UnavailableError
from oncall_memory.memory.protocol import Document, Hit, Query
from oncall_memory.settings import DEFAULT_STRATEGIES, Strategy

_BANKS = "/v1/default/banks"
_BATCH = 50
_PAGE = 1000
_SLOW_CALL = 300.0  # seconds, for retaining a batch, deleting a bank or reflecting
_CANDIDATES = 40  # passages that each strategy contributes to a recall
_TEMPORAL_WINDOW = timedelta(days=30)


class HindsightServer:
    def __init__(self, url: str, key: str | None = None, *, timeout: float = 10.0) -> None:
        self._client = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
            # A proxy from the environment cannot reach our loopback, and must not see the key.
            trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"),
            # Shorter than the server's keep-alive, so that it never closes on a request.
            limits=httpx.Limits(keepalive_expiry=3),
        )

    def bank(
        self, name: str, *, strategies: Collection[Strategy] = DEFAULT_STRATEGIES
    ) -> "HindsightMemory":
        return HindsightMemory(self, name, strategies)

    async def healthy(self) -> bool:
        """Whether it is up and accepts our key, which `/health` alone does not show."""
        try:
            return await self.call("GET", _BANKS, params={"limit": 0}, timeout=5) is not None
        except UnavailableError:
            return False

    async def banks(self) -> list[str]:
        return [bank["bank_id"] async for bank in self.pages(_BANKS, "banks")]

    async def delete_bank(self, name: str) -> None:
        await self.call("DELETE", _bank_path(name), timeout=_SLOW_CALL)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def call(self, method: str, path: str, **options: Any) -> Any:
        """The JSON reply, or None for a 404. Messages leave out the body, which may echo text."""
        try:
            response = await self._client.request(method, path, **options)
            return None if response.status_code == 404 else response.raise_for_status().json()
        except httpx.TimeoutException as error:
            raise UnavailableError("Hindsight did not answer in time.") from error
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            hint = " Check ONCALL_HINDSIGHT_KEY." if status in (401, 403) else ""
            raise UnavailableError(f"Hindsight answered with status {status}.{hint}") from error
        except (httpx.HTTPError, ValueError) as error:
            raise UnavailableError("Hindsight cannot be reached.") from error

    async def pages(self, path: str, field: str) -> AsyncIterator[Any]:
        offset = 0
        while True:
            page = await self.call("GET", path, params={"limit": _PAGE, "offset": offset})
            if not page or not page[field]:
                return
            for item in page[field]:
                yield item
            offset += len(page[field])


class HindsightMemory:
    """One bank."""

    def __init__(
        self, server: HindsightServer, name: str, strategies: Collection[Strategy]
    ) -> None:
        self.name = name
        self._server = server
        self._path = _bank_path(name)
        self._strategies = frozenset(strategies)
        self._configured = False

    async def retain(self, documents: Sequence[Document]) -> None:
        latest = list({document.id: document for document in documents}.values())
        # A bank that was deleted meanwhile would come back with Hindsight's defaults.
        if latest and not (self._configured and await self._exists()):
            await self._server.call("PUT", self._path, json={})
            await self.configure()
        for start in range(0, len(latest), _BATCH):
            items = [self._item(document) for document in latest[start : start + _BATCH]]
            reply = await self._server.call(
                "POST", f"{self._path}/memories", json={"items": items}, timeout=_SLOW_CALL
            )
            if not reply or not reply.get("success"):
                raise UnavailableError("Hindsight did not store the documents.")

    async def recall(self, query: Query) -> Sequence[Hit]:
        if not self._configured:
            if not await self._exists():
                return []
            await self.configure()
        as_of = query.as_of or datetime.now(UTC)
        request = {
            "query": query.text,
            "types": ["world", "experience"],
            "budget": "low",
            "max_tokens": 1_000_000,  # the budget bounds the reply; a cut here would be by rank
            "include": {"entities": None},
            "query_timestamp": as_of.isoformat(),
            # The default floor of 0.3 drops real matches; only a floor turns the strategy off.
            "min_scores": {"semantic": 0 if "semantic" in self._strategies else 1},
            # Given a window, Hindsight skips its slow search for dates in the query.
            "temporal_window": {
                "start": (as_of - _TEMPORAL_WINDOW).isoformat(),
                "end": as_of.isoformat(),
            },
        }
        reply = await self._server.call("POST", f"{self._path}/memories/recall", json=request)
        return _by_document(reply["results"] if reply else [], query.limit)

    async def forget(self, ids: Sequence[str]) -> None:
        for id in ids:
            path = f"{self._path}/documents/{quote(_document_id(id), safe='')}"
            await self._server.call("DELETE", path)

    async def reflect(self, question: str) -> str:
        request = {"query": question, "budget": "low", "max_tokens": 400}
        reply = await self._server.call(
            "POST", f"{self._path}/reflect", json=request, timeout=_SLOW_CALL
        )
        return str(reply["text"]) if reply else ""

    async def count(self) -> int:
        page = await self._server.call("GET", f"{self._path}/documents", params={"limit": 1})
        return int(page["total"]) if page else 0

    async def ids(self) -> set[str]:
        documents = self._server.pages(f"{self._path}/documents", "items")
        return {unquote(document["id"]) async for document in documents}

    async def _exists(self) -> bool:
        return await self._server.call("GET", f"{self._path}/config") is not None

    async def configure(self) -> None:
        """Set the bank to our strategies. The first retain or recall does this."""
        updates = {
            # Verbatim passages: a model's extraction can report success and store nothing.
            "retain_extraction_mode": "chunks",
            "enable_observations": False,
            "enable_reranking": False,
            "enable_text_search": "keyword" in self._strategies,
            "enable_graph_retrieval": "entity" in self._strategies,
            "enable_temporal_retrieval": "temporal" in self._strategies,
            "recall_budget_function": "fixed",
            "recall_budget_fixed_low": _CANDIDATES,
        }
        await self._server.call("PATCH", f"{self._path}/config", json={"updates": updates})
        self._configured = True

    def _item(self, document: Document) -> dict[str, Any]:
        entities = document.entities if "entity" in self._strategies else ()
        return {
            "content": document.text,
            "document_id": _document_id(document.id),
            "timestamp": document.timestamp.isoformat() if document.timestamp else "unset",
            "entities": [{"text": entity} for entity in entities],
            "resolve_entities": False,  # or payments-api and payments-api-v2 become one
        }


def _bank_path(name: str) -> str:
    return f"{_BANKS}/{quote(name, safe='')}"


def _document_id(id: str) -> str:
    """An id that survives as a URL's last segment, whatever slashes or dots it holds."""
    return quote(id, safe=":") if id.strip(".") else id.replace(".", "%2E")


def _by_document(passages: list[dict[str, Any]], limit: int) -> list[Hit]:
    """Each document once, by its best passage. Identical banks give the same order."""
    hits = []
    for passage in passages:
        if not passage.get("document_id"):
            continue
        cosine = (passage.get("scores") or {}).get("semantic")
        similarity = None if cosine is None else round(cosine, 4)
        id, text = unquote(passage["document_id"]), passage["text"]
        hits.append(Hit(id=id, text=text, score=similarity or 0.0, similarity=similarity))
    best: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: (-hit.score, hit.id)):
        best.setdefault(hit.id, hit)
    return list(best.values())[:limit]
