"""The interface of a searchable document store, with its documents, queries and results."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable


@dataclass(frozen=True, kw_only=True)
class Document:
    """A text to index for search, with its id, date and named entities."""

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
    """A search result: a document's id, text and score."""

    id: str
    text: str
    score: float  # orders one response, higher first
    similarity: float | None = None  # cosine of embeddings, where the memory has one


class Memory(Protocol):
    """A store of documents. Each method raises `UnavailableError` when the store is down."""

    async def retain(self, documents: Sequence[Document]) -> None:
        """Store the documents, replacing any with the same id."""

    async def recall(self, query: Query) -> Sequence[Hit]:
        """Return the closest documents, best first, each once."""

    async def forget(self, ids: Sequence[str]) -> None:
        """Delete the documents with these ids. An unknown id is not an error."""


@runtime_checkable
class Reflecting(Protocol):
    """A document store that can also answer a question about its contents, using a model."""

    async def reflect(self, question: str) -> str: ...
