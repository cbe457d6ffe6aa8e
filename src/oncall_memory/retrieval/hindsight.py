"""An HTTP client that stores and searches documents in a Hindsight server."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlsplit

import httpx
from pydantic import AliasChoices, AwareDatetime, BaseModel, Field, FiniteFloat, ValidationError

from oncall_memory.errors import UnavailableError
from oncall_memory.retrieval.memory import Document, Hit, Query
from oncall_memory.settings import DEFAULT_STRATEGIES, Strategy

_BANKS = "/v1/default/banks"
_BATCH = 50
_PAGE = 1000
_SLOW_CALL = 300.0  # seconds, for retaining a batch, deleting a bank or reflecting
# The passages that each strategy finds, by budget. Past 10, the temporal one goes on along links
# between passages, and breaks their ties at random.
_BUDGETS = {"low": 10, "mid": 40}
_OTHER_STRATEGIES = 0.4  # what one of their hits counts for beside a semantic hit of its rank
_FUSION_OFFSET = 5
TEMPORAL_WINDOW = timedelta(days=30)
_LARGEST_REPLY = 16  # MB
_MOST_LISTED = 10_000_000
_TOO_OLD = (
    "This Hindsight is too old. Upgrade it to 1.2, or unset ONCALL_HINDSIGHT_URL to use the "
    "embedded one."
)
_NOT_HINDSIGHT = "The server's reply is not Hindsight's. Check ONCALL_HINDSIGHT_URL."
_NO_BANK_CONFIG = (
    "Hindsight does not let banks be configured, so its model would rewrite the incidents. "
    "Set HINDSIGHT_API_ENABLE_BANK_CONFIG_API=true where it runs."
)

Body = TypeVar("Body", bound=BaseModel)


class _Acknowledgement(BaseModel):
    success: bool = False


class _Version(BaseModel):
    features: dict[str, object] = {}


class _ListItem(BaseModel):
    id: str = Field(validation_alias=AliasChoices("id", "bank_id"))


class _Listing(BaseModel):
    items: list[_ListItem] = Field(validation_alias=AliasChoices("items", "banks"))
    total: int = 0


class _Scores(BaseModel):
    semantic: FiniteFloat | None = None
    keyword: FiniteFloat | None = None


class _Passage(BaseModel):
    text: str
    document_id: str | None = None
    mentioned_at: AwareDatetime | None = None
    scores: _Scores = _Scores()


class _Recalled(BaseModel):
    results: list[_Passage]


class _Reflection(BaseModel):
    text: str


class HindsightServer:
    """A client of one Hindsight server. Its calls raise `UnavailableError` when that fails."""

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float = 10.0,
        before_reflect: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        """Set up the HTTP client. `before_reflect` is awaited before calls that use a model."""
        self.before_reflect = before_reflect
        self.fault: str | None = None  # why it was last found unhealthy
        self._is_supported = False
        self._timeout = timeout
        self._client = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=None,
            # A proxy from the environment cannot reach our loopback, and must not see the key.
            trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"),
            verify=urlsplit(url).scheme != "http",  # plain HTTP need not load the certificates
            # Shorter than the server's keep-alive, so that it never closes on a request.
            limits=httpx.Limits(keepalive_expiry=3),
        )

    def bank(
        self, name: str, *, strategies: Collection[Strategy] = DEFAULT_STRATEGIES
    ) -> "HindsightMemory":
        """Return a client for the named Hindsight index ("bank"), created on its first write."""
        return HindsightMemory(self, name, strategies)

    async def healthy(self) -> bool:
        """Whether Hindsight is up, accepts the API key and is a supported version."""
        try:
            # `/health` alone does not try the key.
            if await self.call("GET", _BANKS, _Listing, params={"limit": 0}, seconds=5) is None:
                raise UnavailableError(_NOT_HINDSIGHT)
            if not self._is_supported:
                await self._check_version()
        except UnavailableError as error:
            self.fault, self._is_supported = str(error), False
            return False
        self.fault, self._is_supported = None, True
        return True

    async def banks(self) -> list[str]:
        return await self.list_ids(_BANKS)

    async def delete_bank(self, name: str) -> None:
        await self.call("DELETE", _bank_path(name), _Acknowledgement, seconds=_SLOW_CALL)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def call(
        self,
        method: str,
        path: str,
        shape: type[Body],
        *,
        seconds: float | None = None,
        **options: Any,
    ) -> Body | None:
        """Send a request to Hindsight, and parse the reply as `shape`. None for a 404."""
        try:
            # Not the client's timeout, which a server that sends a byte now and then never meets.
            async with (
                asyncio.timeout(seconds or self._timeout),
                self._client.stream(method, path, **options) as response,
            ):
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > _LARGEST_REPLY * 10**6:
                        raise UnavailableError(f"Hindsight's reply is over {_LARGEST_REPLY} MB.")
            if response.is_success:
                return shape.model_validate_json(body)
        except TimeoutError as error:
            raise UnavailableError("Hindsight did not answer in time.") from error
        except httpx.HTTPError as error:
            raise UnavailableError("Hindsight cannot be reached.") from error
        except ValidationError:
            raise UnavailableError(_NOT_HINDSIGHT) from None
        if (status := response.status_code) == 404:
            return None
        hint = " Check ONCALL_HINDSIGHT_KEY." if status in (401, 403) else ""
        raise UnavailableError(f"Hindsight answered with status {status}.{hint}")

    async def list_ids(self, path: str) -> list[str]:
        """Fetch every page of a Hindsight list endpoint, and return the items' ids."""
        ids: list[str] = []
        while len(ids) < _MOST_LISTED:
            page = await self.call(
                "GET", path, _Listing, params={"limit": _PAGE, "offset": len(ids)}
            )
            if not page or not page.items:
                return ids
            ids += [item.id for item in page.items]
        raise UnavailableError("Hindsight's list does not end.")

    async def _check_version(self) -> None:
        server = await self.call("GET", "/v1/version", _Version, seconds=5)
        if server is None:
            raise UnavailableError(_TOO_OLD)
        if server.features.get("bank_config_api") is False:
            raise UnavailableError(_NO_BANK_CONFIG)


class HindsightMemory:
    """Stores and searches documents in one index ("bank") of a Hindsight server."""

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
            await self._server.call("PUT", self._path, _Acknowledgement, json={})
            await self.configure()
        for start in range(0, len(latest), _BATCH):
            items = [self._item(document) for document in latest[start : start + _BATCH]]
            reply = await self._server.call(
                "POST",
                f"{self._path}/memories",
                _Acknowledgement,
                json={"items": items},
                seconds=_SLOW_CALL,
            )
            if not reply or not reply.success:
                raise UnavailableError("Hindsight did not store the documents.")

    async def recall(self, query: Query) -> Sequence[Hit]:
        if not self._configured:
            if not await self._exists():
                return []
            await self.configure()
        as_of = query.as_of or datetime.now(UTC)
        request = {
            "query": query.text,
            "types": ["world"],
            "budget": "low" if query.limit <= _BUDGETS["low"] else "mid",
            "max_tokens": 1_000_000,  # the budget bounds the reply; a cut here would be by rank
            "include": {"entities": None},
            "query_timestamp": as_of.isoformat(),
            # The default floor of 0.3 drops real matches; only a floor turns the strategy off.
            "min_scores": {"semantic": 0 if "semantic" in self._strategies else 1},
            # Given a window, Hindsight skips its slow search for dates in the query.
            "temporal_window": {
                "start": (as_of - TEMPORAL_WINDOW).isoformat(),
                "end": as_of.isoformat(),
            },
        }
        reply = await self._server.call(
            "POST", f"{self._path}/memories/recall", _Recalled, json=request
        )
        return self._fuse(reply.results if reply else [], as_of)[: query.limit]

    async def forget(self, ids: Sequence[str]) -> None:
        for id in ids:
            path = f"{self._path}/documents/{quote(_document_id(id), safe='')}"
            await self._server.call("DELETE", path, _Acknowledgement)

    async def reflect(self, question: str) -> str:
        request = {"query": question, "budget": "low", "max_tokens": 400}
        if self._server.before_reflect:
            await self._server.before_reflect()
        reply = await self._server.call(
            "POST", f"{self._path}/reflect", _Reflection, json=request, seconds=_SLOW_CALL
        )
        return reply.text if reply else ""

    async def count(self) -> int:
        page = await self._server.call(
            "GET", f"{self._path}/documents", _Listing, params={"limit": 1}
        )
        return page.total if page else 0

    async def ids(self) -> set[str]:
        return set(map(unquote, await self._server.list_ids(f"{self._path}/documents")))

    async def _exists(self) -> bool:
        return await self._server.call("GET", f"{self._path}/config", _Acknowledgement) is not None

    async def configure(self) -> None:
        """Set this Hindsight index to store text verbatim and use the chosen search methods."""
        updates = {
            # Verbatim passages: a model's extraction can report success and store nothing.
            "retain_extraction_mode": "chunks",
            "enable_observations": False,
            "enable_reranking": False,
            "enable_text_search": "keyword" in self._strategies,
            "enable_graph_retrieval": "entity" in self._strategies,
            "enable_temporal_retrieval": "temporal" in self._strategies,
            "recall_budget_function": "fixed",
            **{f"recall_budget_fixed_{name}": size for name, size in _BUDGETS.items()},
        }
        path = f"{self._path}/config"
        if (
            await self._server.call("PATCH", path, _Acknowledgement, json={"updates": updates})
            is None
        ):
            raise UnavailableError(_NO_BANK_CONFIG)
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

    def _fuse(self, passages: Sequence[_Passage], as_of: datetime) -> list[Hit]:
        """Rank the documents in a Hindsight search reply by reciprocal rank fusion.

        That ranks far better than Hindsight's own order. Passages with no semantic or keyword score
        count as found by time if they lie in the time window, and otherwise by entity.
        """
        ranked: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
        best: dict[str, _Passage] = {}
        for place, passage in enumerate(passages):
            scores = passage.scores.model_dump(exclude_none=True)
            when = passage.mentioned_at
            if not scores and when and as_of - TEMPORAL_WINDOW <= when <= as_of:
                scores = {"temporal": when.timestamp()}
            if id := unquote(passage.document_id or ""):
                best[id] = max(best.get(id, passage), passage, key=lambda p: p.scores.semantic or 0)
                for strategy, score in (scores or {"entity": -place}).items():
                    ranked[strategy].append((-round(score, 4), id))
        fused: defaultdict[str, float] = defaultdict(float)
        for strategy in sorted(self._strategies):
            weight = 1 if strategy == "semantic" else _OTHER_STRATEGIES
            for rank, id in enumerate(dict.fromkeys(id for _, id in sorted(ranked[strategy]))):
                fused[id] += weight / (_FUSION_OFFSET + rank)
        return [
            Hit(id=id, text=best[id].text, score=fused[id], similarity=best[id].scores.semantic)
            for id in sorted(fused, key=lambda id: (-fused[id], id))
        ]


def _bank_path(name: str) -> str:
    return f"{_BANKS}/{quote(name, safe='')}"


def _document_id(id: str) -> str:
    """Quote an id so that it survives in a URL, whatever slashes or dots it holds."""
    return quote(id, safe=":") if id.strip(".") else id.replace(".", "%2E")
