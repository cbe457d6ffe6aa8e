"""One recall for all the arms that ask the same thing."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from oncall_memory.errors import UnavailableError
from oncall_memory.memory.hindsight import HindsightMemory
from oncall_memory.memory.protocol import Document, Hit, Query

T = TypeVar("T")


class SharedRecalls:
    """A bank whose answers are kept until it changes, or until `next_case`.

    The diagnosis carries on without a memory that fails. A run must not score such an answer, so
    the failure is kept for `check`.
    """

    def __init__(self, bank: HindsightMemory) -> None:
        self._bank = bank
        self._hits: dict[Query, Sequence[Hit]] = {}
        self._reflections: dict[str, str] = {}
        self._unanswered: str | None = None

    def next_case(self) -> None:
        self._hits.clear()
        self._reflections.clear()

    def check(self) -> None:
        """Raise `UnavailableError` if any question got no answer."""
        if self._unanswered:
            raise UnavailableError(self._unanswered)

    async def retain(self, documents: Sequence[Document]) -> None:
        self.next_case()
        await self._bank.retain(documents)

    async def forget(self, ids: Sequence[str]) -> None:
        self.next_case()
        await self._bank.forget(ids)

    async def recall(self, query: Query) -> Sequence[Hit]:
        if query not in self._hits:
            self._hits[query] = await self._ask(lambda: self._bank.recall(query))
        return self._hits[query]

    async def reflect(self, question: str) -> str:
        if question not in self._reflections:
            self._reflections[question] = await self._ask(lambda: self._bank.reflect(question))
        return self._reflections[question]

    async def _ask(self, call: Callable[[], Awaitable[T]]) -> T:
        earlier = self._unanswered
        # This stands if the caller's own deadline cancels the call.
        self._unanswered = earlier or "Hindsight did not answer in time."
        try:
            try:
                answer = await call()
            except UnavailableError:
                answer = await call()  # one hiccup should not pause a long run
        except UnavailableError as error:
            self._unanswered = str(error)
            raise
        self._unanswered = earlier
        return answer
