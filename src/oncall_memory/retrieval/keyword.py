"""An in-process document store that searches by keyword (BM25)."""

from collections.abc import Sequence

from oncall_memory.retrieval.memory import Document, Hit, Query
from oncall_memory.text.index import WordIndex
from oncall_memory.text.stemming import terms


class KeywordMemory:
    """An in-process document store that searches by keyword (BM25) alone."""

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
