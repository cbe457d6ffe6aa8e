"""What a memory must do, and the simplest one: in this process, by keyword."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable

from oncall_memory.text.index import WordIndex
from oncall_memory.text.stemming import terms


@dataclass(frozen=True, kw_only=True)
class Document:
    id: str
    text: str
    timestamp: datetime | None = None
    entities: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str
    limit: int = 20
    as_of: datetime | None = None  # may affect the order; it does not filter


@dataclass(frozen=True, kw_only=True)
class Hit:
    id: str
    text: str
    score: float  # orders one response, higher first
    similarity: float | None = None  # cosine of embeddings, where the memory has one


class Memory(Protocol):
    """A store of documents. Each method raises `UnavailableError` when the store is down."""

    async def retain(self, documents: Sequence[Document]) -> None:
        """Remember the documents, replacing any with the same id."""

    async def recall(self, query: Query) -> Sequence[Hit]:
        """The closest documents, best first, each once."""

    async def forget(self, ids: Sequence[str]) -> None:
        """Drop the documents. An unknown id is not an error."""


@runtime_checkable
class Reflecting(Protocol):
    """A memory that can also reason over what it holds."""

    async def reflect(self, question: str) -> str: ...


class KeywordMemory:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._index = WordIndex()

    async def retain(self, documents: Sequence[Document]) -> None:
        for document in documents:
            self._texts[document.id] = document.text
            self._index.add(document.id, terms(document.text))

    async def recall(self, query: Query) -> Sequence[Hit]:
        found = self._index.search(terms(query.text), query.limit)
        return [Hit(id=id, text=self._texts[id], score=score) for id, score in found]

    async def forget(self, ids: Sequence[str]) -> None:
        for id in ids:
            self._texts.pop(id, None)
            self._index.remove(id)
