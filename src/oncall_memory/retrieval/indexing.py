"""Carries the ledger's changes from its outbox to Hindsight, on demand or in the background."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from oncall_memory.embedded.lease import Endpoints, Progress
from oncall_memory.errors import UnavailableError
from oncall_memory.records.outbox import Lag, Outbox
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.hindsight import HindsightMemory, HindsightServer
from oncall_memory.retrieval.index_sync import IndexSync

_BATCH = 50
_LANES = 2  # Hindsight embeds one batch while it stores the other
_PATIENCE = 15.0  # seconds that a write waits to be indexed before it is answered without
_POLL = 0.1
_TICK = 2.0
_CHECK_EVERY = 10.0  # while Hindsight is up
_RECONCILE_EVERY = 30.0
_REPORT_EVERY = 2.0

logger = logging.getLogger(__name__)


class HindsightWatch:
    """Remembers whether Hindsight answered when it was last checked."""

    def __init__(self, server: HindsightServer) -> None:
        self._server = server
        self.probe: asyncio.Task[None] | None = None
        self._misses = 0
        self.up = False
        self.starting = False
        self.message: str | None = None  # the last word on its start

    @property
    def given_up(self) -> bool:
        """Whether Hindsight has missed two checks, so that requests should not wait for it."""
        return self._misses >= 2

    @property
    def fault(self) -> str | None:
        """Why the last health check of the Hindsight server failed, or None."""
        return self._server.fault

    async def check(self, timeout: float | None = None) -> bool:
        """Return whether Hindsight is up, or the previous result if the check takes too long."""
        if self.probe is None or self.probe.done():
            self.probe = asyncio.create_task(self._ask())
        await asyncio.wait([self.probe], timeout=timeout)
        return self.up

    async def _ask(self) -> None:
        self.up = await self._server.healthy()
        self._misses = 0 if self.up else self._misses + 1
        if self.up:
            self.message = None


class Indexing:
    """Sends the ledger's changes to Hindsight. Any number of processes may do so at once."""

    def __init__(
        self,
        outbox: Outbox,
        server: HindsightServer,
        memory: HindsightMemory,
        sync: IndexSync,
        endpoints: Endpoints,
        progress: Progress,
    ) -> None:
        self.watch = HindsightWatch(server)
        self._outbox = outbox
        self._server = server
        self._memory = memory
        self._sync = sync
        self._endpoints = endpoints
        self._progress = progress
        # A claim takes two connections, so unbounded claims could starve each other.
        self._urgent_lanes = asyncio.Semaphore(2)
        self._urgent: set[asyncio.Task[bool]] = set()
        self._compared: tuple[int, int] | None = None

    async def indexed(self, incident_id: str) -> bool:
        """Send one incident's queued change to Hindsight now, and return whether it arrived."""
        if self.watch.given_up:
            return False
        task = asyncio.create_task(self._send_until_done(incident_id))
        self._urgent.add(task)
        task.add_done_callback(self._urgent.discard)
        await asyncio.wait([task], timeout=_PATIENCE)
        return task.done() and task.result()

    async def wait_for_hindsight(self) -> bool:
        """Wait for Hindsight to start, reporting progress, and return whether it is up."""
        watch = self.watch

        def say(message: str) -> None:
            if watch.starting:  # the thread outlives a cancelled wait
                watch.message = message
                self._progress(message)

        watch.starting = True
        try:
            started = await asyncio.to_thread(self._endpoints.wait_for_hindsight, say)
        finally:
            watch.starting = False
        if started and not await watch.check():
            self._progress(str(watch.fault))
        return started and watch.up

    async def catch_up(self) -> Lag:
        """Send all queued incidents to Hindsight, and return the counts of those still queued."""
        await asyncio.gather(self._catch_up_hindsight(), self._catch_up_vectors())
        return await self._outbox.lag()

    async def reindex(self) -> Lag:
        """Rebuild the Hindsight index from the ledger, and return the counts still queued."""
        if not await self.wait_for_hindsight():
            raise UnavailableError("Hindsight does not answer, so the bank was left as it is.")
        await self._server.delete_bank(self._memory.name)
        await self._outbox.add_all(self._memory.name)
        return await self.catch_up()

    @asynccontextmanager
    async def keeping_up(self) -> AsyncIterator[None]:
        """Keep Hindsight and the local search index in sync with the ledger during the block."""
        reconcile_at = 0.0

        async def index() -> None:
            nonlocal reconcile_at
            if not self.watch.up:
                reconcile_at = 0.0  # it may come back without its data
                return
            if time.monotonic() >= reconcile_at:
                await self._reconcile()
                reconcile_at = time.monotonic() + _RECONCILE_EVERY
            await self._drain()

        async def check() -> None:
            if await self.watch.check():
                await asyncio.sleep(_CHECK_EVERY - _TICK)

        jobs = [_repeat(check), _repeat(index)]
        jobs += [_repeat(self._sync.current), _repeat(self._sync.embed_ahead)]
        tasks = [asyncio.create_task(job) for job in (self.wait_for_hindsight(), *jobs)]
        try:
            yield
        finally:
            await _cancel(tasks)

    async def aclose(self) -> None:
        await _cancel([*self._urgent, *filter(None, [self.watch.probe])])

    async def _catch_up_vectors(self) -> None:
        with suppress(UnavailableError):  # a diagnosis says so if the embedding model is away
            await self._sync.current()
            await self._sync.embed_ahead()

    async def _catch_up_hindsight(self) -> None:
        # A command that did not ask for Hindsight may find that another has started it.
        if await self.wait_for_hindsight() or await self.watch.check():
            try:
                await self._reconcile()
                await self._index_all()
            except UnavailableError as error:
                self._progress(f"Indexing stopped: {error}")

    async def _index_all(self) -> None:
        """Send queued incidents to Hindsight, with progress, until only rejected ones remain."""
        total, said = (await self._outbox.lag()).pending, None
        while (lag := await self._outbox.lag()).pending > lag.stuck:
            drain = asyncio.create_task(self._drain())
            try:
                while not drain.done():
                    left = (await self._outbox.lag()).pending
                    if left != said:
                        total, said = max(total, left), left
                        self._progress(f"Indexing in Hindsight: {total - left:,} of {total:,}")
                    await asyncio.wait([drain], timeout=_REPORT_EVERY)
                drain.result()
            finally:
                drain.cancel()
            await asyncio.sleep(0.2)

    async def _drain(self) -> None:
        """Send queued incidents to Hindsight, except those that another process is sending.

        Raises `UnavailableError` if Hindsight goes down.
        """

        async def lane() -> None:
            while await self._outbox.due():
                if await self._send() is None:
                    return

        for outcome in await asyncio.gather(
            *(lane() for _ in range(_LANES)), return_exceptions=True
        ):
            if outcome is not None:
                raise outcome

    async def _reconcile(self) -> None:
        """Compare the Hindsight index with the ledger, and queue the incidents that differ."""
        expected, bank = await self._outbox.expected()
        if bank is None:
            await self._outbox.adopt(self._memory.name)
        elif bank != self._memory.name:
            await self._outbox.add_all(self._memory.name)
            return
        counts = expected, await self._memory.count()
        if counts[0] == counts[1] or counts == self._compared:
            return
        # The ledger is read first, so that a delivery in between does not look like a loss.
        wanted, dropped = await self._outbox.delivered_ids()
        held = await self._memory.ids()
        if wrong := (wanted - held) | (dropped & held):
            await self._outbox.add(wrong)
        # Documents that the ledger never had are left alone: another team may own them.
        self._compared = None if wrong else counts

    async def _send_until_done(self, incident_id: str) -> bool:
        give_up = asyncio.get_running_loop().time() + _PATIENCE
        with suppress(UnavailableError):
            while await self._outbox.waiting(incident_id):
                if asyncio.get_running_loop().time() > give_up:
                    return False
                async with self._urgent_lanes:
                    sent = await self._send(incident_id)
                if sent == 0:
                    return False
                if sent is None:  # another sender has it
                    await asyncio.sleep(_POLL)
            return True
        return False

    async def _send(self, only: str | None = None) -> int | None:
        """Send one batch of queued incidents to Hindsight, or just the one whose id is `only`.

        Returns how many it accepted, or None if there was nothing to send.
        """
        async with self._outbox.claim(_BATCH, only) as batch:
            if not batch:
                return None
            documents = await asyncio.to_thread(lambda: list(map(to_document, batch.retain)))
            try:
                await self._memory.forget(batch.forget)
                await self._memory.retain(documents)
            except UnavailableError as error:
                if not await self._server.healthy():
                    raise
                logger.warning("%d records will be sent again: %s", len(batch), error)
                batch.refused = True
                return 0
            batch.delivered = True
            return len(batch)


async def _cancel(tasks: Sequence[asyncio.Task[object]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _repeat(job: Callable[[], Awaitable[object]]) -> None:
    """Run a job every few seconds until cancelled, whatever it raises."""
    while True:
        try:
            with suppress(UnavailableError):  # the health report says what is down
                await job()
        except Exception:
            logger.exception("Background work failed, and will be tried again")
            await asyncio.sleep(_RECONCILE_EVERY)
        await asyncio.sleep(_TICK)
