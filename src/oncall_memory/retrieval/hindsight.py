"""Hindsight as a `Memory`, over its HTTP API."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote, unquote, urlsplit

import httpx
from pydantic import AliasChoices, AwareDatetime, BaseModel, BeforeValidator, Field, ValidationError

from oncall_memory.errors import UnavailableError
from oncall_memory.retrieval.memory import Document, Hit, Query
from oncall_memory.settings import DEFAULT_STRATEGIES, Strategy

_BANKS = "/v1/default/banks"
_BATCH = 50
_PAGE = 1000
_SLOW_CALL = 300.0  # seconds, for retaining a batch, deleting a bank or reflecting
_CANDIDATES = 20  # passages that each strategy contributes to a recall
_OTHER_STRATEGIES = 0.4  # what one of their hits counts for beside a semantic hit of its rank
_FUSION_OFFSET = 5
TEMPORAL_WINDOW = timedelta(days=30)
_LARGEST_REPLY = 16_000_000  # bytes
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
Item = TypeVar("Item", bound=BaseModel)


class _Reply(BaseModel):
    success: bool = False


class _Version(BaseModel):
    features: dict[str, object] = {}


class _Page(BaseModel, Generic[Item]):
    items: list[Item] = Field(validation_alias=AliasChoices("items", "banks"))
    total: int = 0


class _Bank(BaseModel):
    bank_id: str


class _Document(BaseModel):
    id: str


class _Scores(BaseModel):
    semantic: float | None = Field(default=None, allow_inf_nan=False)
    keyword: float | None = Field(default=None, allow_inf_nan=False)


class _Passage(BaseModel):
    text: str
    document_id: Annotated[str, BeforeValidator(lambda id: id or "")] = ""
    mentioned_at: AwareDatetime | None = None
    scores: _Scores = _Scores()


class _Recalled(BaseModel):
    results: list[_Passage]


class _Reflection(BaseModel):
    text: str


_Banks, _Documents = _Page[_Bank], _Page[_Document]


class HindsightServer:
    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float = 10.0,
        before_reflect: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        """Reflect calls the team's model, so `before_reflect` may wait for its rate limit."""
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
            # Shorter than the server's keep-alive, so that it never closes on a request.
            limits=httpx.Limits(keepalive_expiry=3),
        )

    def bank(
        self, name: str, *, strategies: Collection[Strategy] = DEFAULT_STRATEGIES
    ) -> "HindsightMemory":
        return HindsightMemory(self, name, strategies)

    async def healthy(self) -> bool:
        """Whether it is up, accepts our key and is a version that we can use."""
        try:
            # `/health` alone does not try the key.
            if await self.call("GET", _BANKS, _Banks, params={"limit": 0}, seconds=5) is None:
                raise UnavailableError(_NOT_HINDSIGHT)
            if not self._is_supported:
                await self._check_version()
        except UnavailableError as error:
            self.fault, self._is_supported = str(error), False
            return False
        self.fault, self._is_supported = None, True
        return True

    async def banks(self) -> list[str]:
        return [bank.bank_id async for bank in self.pages(_BANKS, _Banks)]

    async def delete_bank(self, name: str) -> None:
        await self.call("DELETE", _bank_path(name), _Reply, seconds=_SLOW_CALL)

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
        """The reply, or None for a 404. Messages leave out the body, which may echo text."""
        try:
            # Not the client's timeout, which a server that sends a byte now and then never meets.
            async with (
                asyncio.timeout(seconds or self._timeout),
                self._client.stream(method, path, **options) as response,
            ):
                body = await _read(response)
            if response.status_code == 404:
                return None
            response.raise_for_status()
            return shape.model_validate_json(body)
        except TimeoutError as error:
            raise UnavailableError("Hindsight did not answer in time.") from error
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            hint = " Check ONCALL_HINDSIGHT_KEY." if status in (401, 403) else ""
            raise UnavailableError(f"Hindsight answered with status {status}.{hint}") from error
        except httpx.HTTPError as error:
            raise UnavailableError("Hindsight cannot be reached.") from error
        except ValidationError:
            raise UnavailableError(_NOT_HINDSIGHT) from None

    async def pages(self, path: str, shape: type["_Page[Item]"]) -> AsyncIterator[Item]:
        offset = 0
        while offset < _MOST_LISTED:
            page = await self.call("GET", path, shape, params={"limit": _PAGE, "offset": offset})
            if not page or not page.items:
                return
            for item in page.items:
                yield item
            offset += len(page.items)
        raise UnavailableError("Hindsight's list does not end.")

    async def _check_version(self) -> None:
        server = await self.call("GET", "/v1/version", _Version, seconds=5)
        if server is None:
            raise UnavailableError(_TOO_OLD)
        if server.features.get("bank_config_api") is False:
            raise UnavailableError(_NO_BANK_CONFIG)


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
            await self._server.call("PUT", self._path, _Reply, json={})
            await self.configure()
        for start in range(0, len(latest), _BATCH):
            items = [self._item(document) for document in latest[start : start + _BATCH]]
            reply = await self._server.call(
                "POST", f"{self._path}/memories", _Reply, json={"items": items}, seconds=_SLOW_CALL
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
            "budget": "low",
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
        passages = [passage for passage in reply.results if passage.document_id] if reply else []
        return _fuse(_by_strategy(passages, as_of - TEMPORAL_WINDOW))[: query.limit]

    async def forget(self, ids: Sequence[str]) -> None:
        for id in ids:
            path = f"{self._path}/documents/{quote(_document_id(id), safe='')}"
            await self._server.call("DELETE", path, _Reply)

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
            "GET", f"{self._path}/documents", _Documents, params={"limit": 1}
        )
        return page.total if page else 0

    async def ids(self) -> set[str]:
        documents = self._server.pages(f"{self._path}/documents", _Documents)
        return {unquote(document.id) async for document in documents}

    async def _exists(self) -> bool:
        return await self._server.call("GET", f"{self._path}/config", _Reply) is not None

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
        path = f"{self._path}/config"
        if await self._server.call("PATCH", path, _Reply, json={"updates": updates}) is None:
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


async def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _LARGEST_REPLY:
            raise UnavailableError(f"Hindsight's reply is over {_LARGEST_REPLY // 10**6} MB.")
    return bytes(body)


def _bank_path(name: str) -> str:
    return f"{_BANKS}/{quote(name, safe='')}"


def _document_id(id: str) -> str:
    """An id that survives as a URL's last segment, whatever slashes or dots it holds."""
    return quote(id, safe=":") if id.strip(".") else id.replace(".", "%2E")


def _by_strategy(passages: Sequence[_Passage], since: datetime) -> dict[Strategy, list[_Passage]]:
    """What each strategy found, best first. Hindsight's own fused order ranks far worse.

    A reply scores only the semantic and keyword hits. The rest were found by time if they lie in
    the window, and through entities if not.
    """
    rest = [p for p in passages if p.scores.semantic is None and p.scores.keyword is None]
    recent = [p for p in rest if p.mentioned_at and p.mentioned_at >= since]

    def best_first(found: list[_Passage], score: Callable[[_Passage], float]) -> list[_Passage]:
        return sorted(found, key=lambda p: (-round(score(p), 4), p.document_id))

    by_meaning = [p for p in passages if p.scores.semantic is not None]
    by_keyword = [p for p in passages if p.scores.keyword is not None]
    return {
        "semantic": best_first(by_meaning, lambda p: p.scores.semantic or 0),
        "keyword": best_first(by_keyword, lambda p: p.scores.keyword or 0),
        "temporal": best_first(recent, lambda p: (p.mentioned_at or since).timestamp()),
        "entity": [p for p in rest if p not in recent],
    }


def _fuse(found: Mapping[Strategy, Sequence[_Passage]]) -> list[Hit]:
    """Merge the strategies' hits by reciprocal rank, with each document once."""
    scores: defaultdict[str, float] = defaultdict(float)
    best: dict[str, _Passage] = {}
    for strategy, passages in found.items():
        weight = 1 if strategy == "semantic" else _OTHER_STRATEGIES
        for passage in passages:
            best.setdefault(passage.document_id, passage)
        for rank, id in enumerate(dict.fromkeys(passage.document_id for passage in passages)):
            scores[id] += weight / (_FUSION_OFFSET + rank)
    hits = [
        Hit(id=unquote(id), text=one.text, score=scores[id], similarity=one.scores.semantic)
        for id, one in best.items()
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))
