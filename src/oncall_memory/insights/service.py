"""The ledger's recurring failures, kept up to date as it changes."""

import asyncio
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from oncall_memory.insights.models import Recurrence
from oncall_memory.records.decision_store import Decisions
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services
from oncall_memory.records.revisions import Actor
from oncall_memory.retrieval.index_sync import IndexSync

if TYPE_CHECKING:
    from oncall_memory.insights.failures import Grouping
    from oncall_memory.insights.reader import HistoryReader


class RecurringFailures:
    """Only new and reworded records are compared again, and that off the event loop."""

    def __init__(self, sync: IndexSync, decisions: Decisions, services: Services) -> None:
        self._sync = sync
        self._decisions = decisions
        self._services = services
        self._lock = asyncio.Lock()
        self._change: int | None = None
        self._work: asyncio.Task[tuple[Grouping, Recurrence]] | None = None

    async def find(self, service: str | None = None) -> Recurrence:
        _, found = await self._current()
        if not service:
            return found
        covers = self._services.covers
        return Recurrence(
            failures=[one for one in found.failures if covers(service, one.service)],
            services=[one for one in found.services if covers(service, one.service)],
        )

    async def split(self, ids: Collection[str], *, actor: Actor) -> None:
        """Take these records out of their failure. Links among them stay."""
        grouping, _ = await self._current()
        await self._decisions.make(lambda: grouping.split(ids), actor=actor, sent=sorted(ids))

    @cached_property
    def _reader(self) -> "HistoryReader":
        from oncall_memory.insights.reader import HistoryReader

        return HistoryReader(self._services)

    async def _current(self) -> "tuple[Grouping, Recurrence]":
        """The work outlives a request that gives up, and only one is under way at a time."""
        async with self._lock:
            if self._work:
                await asyncio.wait([self._work])
            incidents, change = list(await self._sync.current()), self._sync.change
            if self._work is None or change != self._change or self._work.exception():
                self._work = asyncio.create_task(asyncio.to_thread(self._group, incidents))
                self._change = change
            return await asyncio.shield(self._work)

    def _group(self, incidents: list[Incident]) -> "tuple[Grouping, Recurrence]":
        from oncall_memory.insights.failures import Grouping

        grouping = Grouping(incidents, self._reader.read(incidents))
        return grouping, grouping.recurrence(self._services)
