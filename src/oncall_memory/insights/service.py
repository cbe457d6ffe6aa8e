"""The ledger's recurring failures and action items, kept up to date as it changes."""

import asyncio
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.insights.failures import Grouping
from oncall_memory.insights.figures import Insights
from oncall_memory.insights.models import HistoryReading, Recurrence
from oncall_memory.insights.promises import Promise, change_of, promises_of
from oncall_memory.insights.report import Report, Scope, service_filter
from oncall_memory.masking.secrets import mask
from oncall_memory.records.decisions import Decisions, Edit, NewDecision
from oncall_memory.records.ledger import Ledger
from oncall_memory.records.models import ActionItem, ActionStatus, Incident
from oncall_memory.records.names import Services
from oncall_memory.records.revisions import Actor
from oncall_memory.retrieval.index_sync import IndexSync

if TYPE_CHECKING:
    from oncall_memory.insights.reader import HistoryReader

_WORTH_WAITING = 500  # records; a larger history takes too long to compare during a request
_STILL_COMPARING = (
    "The records are still being compared, so for now only repeats that people linked are counted."
)


class RecurringFailures:
    """Only new and reworded records are compared again, and that off the event loop."""

    def __init__(self, sync: IndexSync, decisions: Decisions, services: Services) -> None:
        self._sync = sync
        self._decisions = decisions
        self._services = services
        self._recurrence = lru_cache(1)(lambda grouping: Grouping.recurrence(grouping, services))
        self._lock = asyncio.Lock()
        self._change: int | None = None
        self._has_compared = False
        self._warming: asyncio.Task[Grouping] | None = None
        self._work: asyncio.Task[Grouping] | None = None

    async def find(self, service: str | None = None) -> Recurrence:
        found = await asyncio.to_thread(self._recurrence, await self.grouping())
        if not service:
            return found
        covers = self._services.covers
        return Recurrence(
            failures=[one for one in found.failures if covers(service, one.service)],
            services=[one for one in found.services if covers(service, one.service)],
        )

    async def split(self, ids: Collection[str], *, actor: Actor) -> None:
        """Take these records out of their failure. Links among them stay."""
        grouping = await self.grouping()
        await self._decisions.make(lambda: grouping.split(ids), actor=actor, sent=sorted(ids))

    @cached_property
    def _reader(self) -> "HistoryReader":
        from oncall_memory.insights.reader import HistoryReader

        return HistoryReader(self._services)

    async def grouping(self) -> Grouping:
        """Sort the history into failures. The work outlives a request that gives up."""
        async with self._lock:
            if self._work:
                await asyncio.wait([self._work])
            incidents, change = list(await self._sync.current()), self._sync.change
            if self._work is None or change != self._change or self._work.exception():
                self._work = asyncio.create_task(asyncio.to_thread(self._group, incidents))
                self._change = change
            return await asyncio.shield(self._work)

    async def stand_in(self) -> Grouping | None:
        """Group by people's links alone while a large history is compared for the first time."""
        incidents = list(await self._sync.current())
        if self._has_compared or len(incidents) <= _WORTH_WAITING:
            return None
        self._warming = self._warming or asyncio.create_task(self.grouping())
        if self._warming.done():  # it failed, and the caller is to hear why
            return None
        return await asyncio.to_thread(Grouping, incidents, HistoryReading())

    def _group(self, incidents: list[Incident]) -> Grouping:
        reading, self._has_compared = self._reader.read(incidents), True
        return Grouping(incidents, reading)


class ActionItems:
    """Lists and changes the action items of resolved incidents. Each change is a decision."""

    def __init__(
        self, sync: IndexSync, ledger: Ledger, decisions: Decisions, services: Services
    ) -> None:
        self._sync = sync
        self._ledger = ledger
        self._decisions = decisions
        self._services = services
        self._known: tuple[int | None, list[Promise]] = None, []  # as of a change of the ledger

    async def all(self) -> list[Promise]:
        """List every promise, oldest first."""
        history, change = await self._sync.current(), self._sync.change
        known = self._known
        if change != known[0]:
            found = await asyncio.to_thread(promises_of, list(history), self._services)
            known = self._known = change, found
        return known[1]

    async def find(
        self,
        *,
        statuses: Collection[ActionStatus] = (),
        owner: str | None = None,
        service: str | None = None,
        incident_id: str | None = None,
        older_than: int | None = None,
    ) -> list[Promise]:
        """List the promises that pass every filter given. `older_than` is in days."""
        is_ours, now = service_filter(service, self._services), datetime.now(UTC)

        def passes(promise: Promise) -> bool:
            since = next((m.occurred_at for m in promise.mentions if m.occurred_at), None)
            return (
                (not statuses or promise.status in statuses)
                and (owner or "").lstrip("@").casefold() in (promise.owner or "").casefold()
                and (older_than is None or bool(since and (now - since).days >= older_than))
                and any(
                    incident_id in (None, one.incident_id) and is_ours(one.service, one.title)
                    for one in promise.mentions
                )
            )

        return await asyncio.to_thread(list, filter(passes, await self.all()))

    async def change(self, key: str, values: dict[str, Any], *, actor: Actor) -> str | None:
        """Set a promise's `status` or `owner` wherever it is listed. Returns the decision's id."""
        promise = next((one for one in await self.all() if one.key == key), None)
        if promise is None:
            raise NotFoundError("There is no action item with that key. List them again.")
        records = [await self._ledger.get(one.incident_id) for one in promise.mentions]
        return await self._decisions.make(
            lambda: change_of(promise, records, values), actor=actor, sent=[key, values]
        )

    async def add(self, incident_id: str, item: ActionItem, *, actor: Actor) -> str | None:
        """Add an item to an incident, unless it has it. Returns the decision's id."""
        record = await self._ledger.get(incident_id)
        if any(known.text == mask(item.text) for known in record.action_items):
            return None
        edit = Edit(record, {"action_items": [*record.action_items, item]})
        new = NewDecision("action_item", f"Added the action item “{item.text}”.", [edit])
        return await self._decisions.make(lambda: new, actor=actor, sent=[incident_id, item.text])


async def insights_of(
    recurring: RecurringFailures,
    items: ActionItems,
    services: Services,
    scope: Scope,
    listed: int,
    *,
    wait: bool = False,
) -> Insights:
    """Work out the report's figures. With `wait`, a large history is first compared in full."""
    if scope.since and scope.until and scope.since > scope.until:
        raise InputError("since: it is after until", field="since")
    stand_in = None if wait else await recurring.stand_in()
    grouping, promises = stand_in or await recurring.grouping(), await items.all()
    found = await asyncio.to_thread(
        lambda: Report(grouping, promises, services, scope, listed).figures()
    )
    partial = {"complete": False, "summary": [_STILL_COMPARING, *found.summary]}
    return found.model_copy(update=partial) if stand_in else found
