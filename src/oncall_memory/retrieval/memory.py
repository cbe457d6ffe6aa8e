"""The interface of a memory, and the values that it takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable


@dataclass(frozen=True, kw_only=True)
class Document:
    """A text for a memory to keep under an id."""

    id: str
    text: str
    timestamp: datetime | None = None
    entities: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Query:
    """A request for the `limit` documents that are closest to a text."""

    text: str
    limit: int = 20
    as_of: datetime | None = None  # may affect the order; it does not filter


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A document that a memory recalled."""

    id: str
    text: str
    score: float  # orders one response, higher first
    similarity: float | None = None  # cosine of embeddings, where the memory has one


class Memory(Protocol):
    """A store of documents. Each method raises `UnavailableError` when the store is down."""

    async def retain(self, documents: Sequence[Document]) -> None:
        """Remember the documents, replacing any with the same id."""

    async def recall(self, query: Query) -> Sequence[Hit]:
        """Return the closest documents, best first, each once."""

    async def forget(self, ids: Sequence[str]) -> None:
        """Drop the documents. An unknown id is not an error."""


@runtime_checkable
class Reflecting(Protocol):
    """A memory that can also reason over what it holds."""

    async def reflect(self, question: str) -> str: ...
