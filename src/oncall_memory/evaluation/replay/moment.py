"""What a bank said when one case was due, kept so that the bank can move on."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Self, TypeVar

from oncall_memory.errors import UnavailableError
from oncall_memory.memory import Document, Hit, Query
from oncall_memory.memory.hindsight import HindsightMemory

T = TypeVar("T")


class RecallSnapshot:
    """A read-only `Memory` that all the arms of a case share.

    Its recalls never reach the bank, which may hold the case itself by then. `reflect` does, so a
    run that reflects must keep the bank still.
    """

    def __init__(self, bank: HindsightMemory, hits: dict[Query, Sequence[Hit]], size: int) -> None:
        self.size = size
        self._bank = bank
        self._hits = hits
        self._reflections: dict[str, str] = {}
        self._unanswered: str | None = None

    @classmethod
    async def of(cls, bank: HindsightMemory, queries: Iterable[Query]) -> Self:
        size = asyncio.create_task(_twice(bank.count))
        try:
            hits = {query: await _twice(partial(bank.recall, query)) for query in queries}
            return cls(bank, hits, await size)
        finally:
            size.cancel()
            await asyncio.gather(size, return_exceptions=True)

    def check(self) -> None:
        """The diagnosis carries on without a reflection, but a run must not score that answer."""
        if self._unanswered:
            raise UnavailableError(self._unanswered)

    async def retain(self, documents: Sequence[Document]) -> None:
        raise TypeError("The past is read-only.")

    async def forget(self, ids: Sequence[str]) -> None:
        raise TypeError("The past is read-only.")

    async def recall(self, query: Query) -> Sequence[Hit]:
        return self._hits[query]

    async def reflect(self, question: str) -> str:
        if question not in self._reflections:
            earlier = self._unanswered
            # This stands if the caller's own deadline cancels the call.
            self._unanswered = earlier or "Hindsight did not answer in time."
            try:
                self._reflections[question] = await _twice(partial(self._bank.reflect, question))
            except UnavailableError as error:
                self._unanswered = str(error)
                raise
            self._unanswered = earlier
        return self._reflections[question]


async def _twice(call: Callable[[], Awaitable[T]]) -> T:
    """One hiccup should not pause a long run."""
    try:
        return await call()
    except UnavailableError:
        return await call()
