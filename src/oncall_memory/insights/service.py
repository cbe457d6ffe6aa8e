"""Keeps the ledger's recurring failures and action items up to date, and changes them."""

import asyncio
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.insights.failures import Grouping
from oncall_memory.insights.models import HistoryReading, Insights, Promise, Recurrence
from oncall_memory.insights.promises import PromiseReader
from oncall_memory.insights.report import InsightsBuilder, Scope, service_filter
from oncall_memory.masking.secrets import mask
from oncall_memory.records.decisions import Decisions, Edit, NewDecision
from oncall_memory.records.ledger import Ledger
from oncall_memory.records.models import ActionItem, ActionStatus, Incident
from oncall_memory.records.names import Services
from oncall_memory.records.revisions import Actor
from oncall_memory.retrieval.index_sync import IndexSync
from oncall_memory.text.wording import clip

if TYPE_CHECKING:
    from oncall_memory.insights.reader import HistoryReader

_WORTH_WAITING = 500  # records; a larger history takes too long to compare during a request
_STILL_COMPARING = (
    "The records are still being compared, so for now only repeats that people linked are counted."
)

Value = TypeVar("Value")


class _Derived(Generic[Value]):
    """A value computed from the history in a thread, and cached until the history changes."""

    def __init__(self, sync: IndexSync, work: Callable[[list[Incident]], Value]) -> None:
        self._sync = sync
        self._work = work
        self._lock = asyncio.Lock()
        self._change: int | None = None
        self._task: asyncio.Task[Value] | None = None

    async def current(self) -> Value:
        """Return the cached value, first recomputing it if the ledger has changed."""
        async with self._lock:
            if self._task:
                await asyncio.wait([self._task])
            history, change = await self._sync.current(), self._sync.change
            if self._task is None or change != self._change or self._task.exception():
                self._task = asyncio.create_task(asyncio.to_thread(self._work, list(history)))
                self._change = change
            return await asyncio.shield(self._task)


class RecurringFailures:
    """Finds recurring failures in the ledger, and lets a person correct their grouping."""

    def __init__(self, sync: IndexSync, decisions: Decisions, services: Services) -> None:
        self._sync = sync
        self._decisions = decisions
        self._services = services
        self._recurrence = lru_cache(1)(lambda grouping: Grouping.recurrence(grouping, services))
        self._has_compared = False
        self._warming: asyncio.Task[Grouping] | None = None
        self.grouping = _Derived(sync, self._group).current

    async def find(self, service: str | None = None) -> Recurrence:
        """List the recurring failures, of all services or of one."""
        found = await asyncio.to_thread(self._recurrence, await self.grouping())
        if not service:
            return found
        covers = self._services.covers
        return Recurrence(
            failures=[one for one in found.failures if covers(service, one.service)],
            services=[one for one in found.services if covers(service, one.service)],
        )

    async def split(self, ids: Collection[str], *, actor: Actor) -> None:
        """Remove these incidents from the recurring failure that they are grouped in."""
        grouping = await self.grouping()
        await self._decisions.make(lambda: grouping.split(ids), actor=actor, sent=sorted(ids))

    @cached_property
    def _reader(self) -> "HistoryReader":
        from oncall_memory.insights.reader import HistoryReader

        return HistoryReader(self._services)

    async def stand_in(self) -> Grouping | None:
        """Group incidents by people's links alone, while the slow text comparison first runs.

        Returns None if the history is small or that comparison has finished.
        """
        incidents = await self._sync.current()
        if self._has_compared or len(incidents) <= _WORTH_WAITING:
            return None
        self._warming = self._warming or asyncio.create_task(self.grouping())
        if self._warming.done():  # it failed, and the caller is to hear why
            return None
        return await asyncio.to_thread(Grouping, list(incidents), HistoryReading())

    def _group(self, incidents: list[Incident]) -> Grouping:
        reading, self._has_compared = self._reader.read(incidents), True
        return Grouping(incidents, reading)


class ActionItems:
    """Lists, adds and edits the action items of resolved incidents. Changes can be undone."""

    def __init__(
        self, sync: IndexSync, ledger: Ledger, decisions: Decisions, services: Services
    ) -> None:
        self._ledger = ledger
        self._decisions = decisions
        self._services = services
        self.all = _Derived(sync, PromiseReader(services).read).current

    async def find(
        self,
        *,
        statuses: Collection[ActionStatus] = (),
        owner: str | None = None,
        service: str | None = None,
        incident_id: str | None = None,
        older_than: int | None = None,
    ) -> list[Promise]:
        """List the action items that pass every filter given. `older_than` is in days."""
        is_ours, now = service_filter(service, self._services), datetime.now(UTC)

        def passes(promise: Promise) -> bool:
            since = next((m.occurred_at for m in promise.mentions if m.occurred_at), None)
            return (
                (not statuses or promise.status in statuses)
                and (owner or "").lstrip("@").casefold() in (promise.owner or "").casefold()
                and (older_than is None or bool(since and (now - since).days >= older_than))
                and is_ours(promise.mentions)
                and (not incident_id or incident_id in (m.incident_id for m in promise.mentions))
            )

        return await asyncio.to_thread(list, filter(passes, await self.all()))

    async def change(self, key: str, values: dict[str, Any], *, actor: Actor) -> str | None:
        """Set an action item's `status` or `owner` in every incident. Returns the undo id."""
        promise = next((one for one in await self.all() if one.key == key), None)
        if promise is None:
            raise NotFoundError("There is no action item with that key. List them again.")
        edits = []
        for mention in promise.mentions:
            record = await self._ledger.get(mention.incident_id)
            items = [
                item.model_copy(update=values) if item.text == mention.text else item
                for item in record.action_items
            ]
            edits.append(Edit(record, {"action_items": items}))
        changes = ", ".join(f"{name} {value or 'nobody'}" for name, value in values.items())
        # A summary outlives the deletion of another record, so it quotes none if there are several.
        name = f"“{clip(promise.text, 200)}”" if len(edits) == 1 else key
        new = NewDecision("action_item", f"Action item {name}: {changes}.", edits)
        return await self._decisions.make(lambda: new, actor=actor, sent=[key, values])

    async def add(self, incident_id: str, item: ActionItem, *, actor: Actor) -> str | None:
        """Add an action item to an incident. Returns the undo id, or None for a duplicate."""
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
    """Compute the insights report, with up to `listed` incidents named in each row.

    Without `wait`, a large history gets a partial report until its search for repeats has finished.
    """
    if scope.since and scope.until and scope.since > scope.until:
        raise InputError("since: it is after until", field="since")
    stand_in = None if wait else await recurring.stand_in()
    grouping, promises = stand_in or await recurring.grouping(), await items.all()
    found = await asyncio.to_thread(
        lambda: InsightsBuilder(grouping, promises, services, scope, listed).build()
    )
    partial = {"complete": False, "summary": [_STILL_COMPARING, *found.summary]}
    return found.model_copy(update=partial) if stand_in else found
