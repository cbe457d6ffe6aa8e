"""The running product: the ledger, the memory and the model, wired together."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from typing import Any, TypeVar

from pydantic import Field

from oncall_memory.diagnosis import (
    NO_MODEL_NOTE,
    Arm,
    Comparison,
    Diagnosis,
    IncidentIndex,
    Recall,
    analyze,
    compare,
    find_precedents,
    to_document,
)
from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Database, FrozenModel, Lag, Ledger, Observation, Services
from oncall_memory.llm import Gateway
from oncall_memory.memory.hindsight import HindsightServer
from oncall_memory.runtime.background import Indexer, IndexSync
from oncall_memory.runtime.demo import sample_history
from oncall_memory.runtime.embedded import Endpoints, Progress, open_services
from oncall_memory.runtime.health import (
    Health,
    HindsightWatch,
    IndexProgress,
    LedgerHealth,
    ModelHealth,
)
from oncall_memory.runtime.rate_limit import RateLimit
from oncall_memory.runtime.recurring import RecurringCache, RecurringFailure
from oncall_memory.runtime.threads import entered
from oncall_memory.settings import Settings

VERSION = version("oncall-memory")
DEMO_SCHEMA = "oncall_demo"
_TICK = 1.0
_RECONCILE_EVERY = 30.0
_REPORT_EVERY = 2.0
_LEDGER_DOWN = "The ledger is down, so this draws on the history as it was last read."

Answer = TypeVar("Answer", bound=Recall)

logger = logging.getLogger(__name__)


class Resolution(FrozenModel):
    id: str
    retained: str = Field(description="The exact text that memory keeps.")
    indexed: bool = Field(
        description="Hindsight has it. If not, it is found by keyword and indexed later."
    )


class App:
    def __init__(
        self, settings: Settings, endpoints: Endpoints, database: Database, progress: Progress
    ) -> None:
        self.settings = settings
        self.endpoints = endpoints
        self.database = database
        self.rate_limit = RateLimit(database, settings)
        self.services = Services(settings.service_aliases)
        self.ledger = Ledger(database, self.services)
        self.hindsight = HindsightServer(
            endpoints.hindsight_url, endpoints.hindsight_key, timeout=settings.recall_timeout
        )
        bank = f"{settings.bank}-demo" if settings.demo else settings.bank
        self.memory = self.hindsight.bank(bank, strategies=settings.strategies)
        self._progress = progress
        self._arm = Arm(reflect=settings.reflect)
        self._watch = HindsightWatch(self.hindsight)
        self._indexer = Indexer(self.ledger.outbox, self.hindsight, self.memory)
        self._recurring = RecurringCache(self.services)
        recency = "recency" in settings.strategies
        self._mirror = IndexSync(
            self.ledger.feed,
            self.ledger.extracts,
            lambda: IncidentIndex(None, services=self.services, recency=recency),
        )

    @cached_property
    def gateway(self) -> Gateway | None:
        """Made on first use, so that commands that ask no model need no key."""
        from oncall_memory.llm import make_gateway

        return make_gateway(self.settings, before_call=self.rate_limit.wait)

    async def history(self) -> IncidentIndex:
        """The resolved incidents, with every write that any process has acknowledged."""
        history = await self._mirror.current()
        history.memory = None if self._watch.given_up else self.memory
        return history

    async def precedents(self, seen: Observation) -> Recall:
        return await self._ask(lambda history: find_precedents(seen, history))

    async def analyze(self, seen: Observation, *, without_model: str | None = None) -> Diagnosis:
        """`without_model` gives the reason for leaving out a model that is set."""
        gateway = None if without_model else self.gateway
        diagnosis = await self._ask(lambda history: analyze(seen, history, gateway, self._arm))
        notes = [without_model or n if n == NO_MODEL_NOTE else n for n in diagnosis.notes]
        return diagnosis.model_copy(update={"notes": notes})

    async def compare(self, seen: Observation) -> Comparison:
        return await self._ask(lambda history: compare(seen, history, self.gateway, self._arm))

    async def _ask(self, question: Callable[[IncidentIndex], Awaitable[Answer]]) -> Answer:
        """When Postgres is the incident, the history as last read is better than no answer."""
        try:
            history = await self.history()
        except UnavailableError:
            if (last := self._mirror.last) is None:
                raise
            last.memory = None  # Hindsight is on the same Postgres, as a rule
            answer = await question(last)
            return answer.model_copy(update={"notes": [_LEDGER_DOWN, *answer.notes]})
        return await question(history)

    async def recurring(self) -> list[RecurringFailure]:
        incidents = list(await self.history())
        return await self._recurring.get(incidents, self._mirror.change)

    async def resolve(
        self,
        record: Mapping[str, Any],
        *,
        author: str | None = None,
        idempotency_key: str | None = None,
        diagnosis_id: str | None = None,
        dry_run: bool = False,
    ) -> Resolution:
        incident = await self.ledger.resolve(
            record,
            author=author,
            idempotency_key=idempotency_key,
            diagnosis_id=diagnosis_id,
            dry_run=dry_run,
        )
        document = await asyncio.to_thread(to_document, incident)
        indexed = not dry_run and await self.indexed(incident.id)
        return Resolution(id=incident.id, retained=document.text, indexed=indexed)

    async def indexed(self, incident_id: str) -> bool:
        """Send a record's change to Hindsight now. False means that it stays queued."""
        return not self._watch.given_up and await self._indexer.send_now(incident_id)

    async def wait_for_hindsight(self) -> bool:
        """Report the embedded Hindsight's start as progress. Returns whether Hindsight answers."""
        watch = self._watch

        def say(message: str) -> None:
            if watch.starting:  # the thread outlives a cancelled wait
                watch.message = message
                self._progress(message)

        watch.starting = True
        try:
            started = await asyncio.to_thread(self.endpoints.wait_for_hindsight, say)
        finally:
            watch.starting = False
        return started and await watch.check()

    async def catch_up(self) -> Lag:
        """Index all that is queued, with progress. Returns what Hindsight would not take."""
        if await self.wait_for_hindsight():
            try:
                await self._indexer.reconcile()
                await self._index_all()
            except UnavailableError as error:
                self._progress(f"Indexing stopped: {error}")
        return await self.ledger.outbox.lag()

    async def reindex(self) -> Lag:
        """Rebuild the bank from the ledger. Diagnoses go by keyword for what it lacks meanwhile."""
        if not await self.wait_for_hindsight():
            raise UnavailableError("Hindsight does not answer, so the bank was left as it is.")
        await self._indexer.start_over()
        return await self.catch_up()

    async def health(self) -> Health:
        index = None
        try:
            counts, lag = await self.ledger.listing.counts(), await self.ledger.outbox.lag()
            indexed, _ = await self.ledger.outbox.expected()
            ledger = LedgerHealth(state="up", incidents=counts)
            index = IndexProgress(indexed=indexed, total=counts.resolved, **dict(lag))
        except UnavailableError as error:
            ledger = LedgerHealth(state="down", message=str(error))
        memory = await self._watch.report(self.memory.name, index)
        model = None if self.settings.model == "none" else self.settings.model
        return Health(
            ready=ledger.state == memory.state == "up",
            ledger=ledger,
            memory=memory,
            model=ModelHealth(state="configured" if model else "none", name=model),
            demo=self.settings.demo,
            token_required=self.settings.token is not None,
            version=VERSION,
        )

    @asynccontextmanager
    async def keeping_up(self) -> AsyncIterator[None]:
        """For a process that stays: follow the ledger and index it in the background."""
        reconcile_at = 0.0

        async def index() -> None:
            nonlocal reconcile_at
            if not self._watch.up:
                reconcile_at = 0.0  # it may come back without its data
                return
            if time.monotonic() >= reconcile_at:
                await self._indexer.reconcile()
                reconcile_at = time.monotonic() + _RECONCILE_EVERY
            await self._indexer.drain()

        jobs = [_repeat(self._watch.check), _repeat(self.history), _repeat(index)]
        tasks = [asyncio.create_task(job) for job in (self.wait_for_hindsight(), *jobs)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def aclose(self) -> None:
        await self._indexer.aclose()
        await self._watch.aclose()
        await self.hindsight.aclose()

    async def _index_all(self) -> None:
        """Until only refused records are left. A server on the same ledger may do some of it."""
        total, said = (await self.ledger.outbox.lag()).pending, None
        while (lag := await self.ledger.outbox.lag()).pending > lag.stuck:
            drain = asyncio.create_task(self._indexer.drain())
            try:
                while not drain.done():
                    left = (await self.ledger.outbox.lag()).pending
                    if left != said:
                        total, said = max(total, left), left
                        self._progress(f"Indexing in Hindsight: {total - left:,} of {total:,}")
                    await asyncio.wait([drain], timeout=_REPORT_EVERY)
                drain.result()
            finally:
                drain.cancel()
            await asyncio.sleep(0.2)


async def _repeat(job: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            with suppress(UnavailableError):  # the health report says what is down
                await job()
        except Exception:
            logger.exception("Background work failed, and will be tried again")
            await asyncio.sleep(_RECONCILE_EVERY)
        await asyncio.sleep(_TICK)


@asynccontextmanager
async def open_app(
    settings: Settings, progress: Progress = lambda message: None, *, hindsight: bool = True
) -> AsyncIterator[App]:
    """Yields once the ledger is up; Hindsight may still be starting, or not be asked for."""
    async with AsyncExitStack() as stack:
        services = open_services(settings, progress, hindsight=hindsight)
        endpoints = await stack.enter_async_context(entered(services))
        database = Database(endpoints.database_url, schema=DEMO_SCHEMA if settings.demo else None)
        stack.push_async_callback(database.aclose)
        await database.migrate()
        app = App(settings, endpoints, database, progress)
        stack.push_async_callback(app.aclose)
        # Only into a ledger never written to, so that a deleted sample stays deleted.
        if settings.demo and (await app.ledger.feed.position()).change == 0:
            await app.ledger.transfer.take(sample_history())
        yield app
