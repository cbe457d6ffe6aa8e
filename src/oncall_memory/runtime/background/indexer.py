"""Carries the ledger's changes from its outbox to Hindsight."""

import asyncio
import logging
from contextlib import suppress

from oncall_memory.diagnosis import to_document
from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Outbox
from oncall_memory.memory.hindsight import HindsightMemory, HindsightServer

_BATCH = 50
_LANES = 2  # Hindsight embeds one batch while it stores the other
_PATIENCE = 15.0  # seconds that a write waits to be indexed before it is answered without
_POLL = 0.1

logger = logging.getLogger(__name__)


class Indexer:
    """Any number of processes may index one ledger at once."""

    def __init__(self, outbox: Outbox, server: HindsightServer, memory: HindsightMemory) -> None:
        self._outbox = outbox
        self._server = server
        self._memory = memory
        # A claim takes two connections, so unbounded claims could starve each other.
        self._urgent_lanes = asyncio.Semaphore(2)
        self._urgent: set[asyncio.Task[bool]] = set()
        self._compared: tuple[int, int] | None = None

    async def send_now(self, incident_id: str) -> bool:
        """Whether Hindsight is up to date with this record. If not, it stays queued."""
        task = asyncio.create_task(self._send_until_done(incident_id))
        self._urgent.add(task)
        task.add_done_callback(self._urgent.discard)
        await asyncio.wait([task], timeout=_PATIENCE)
        return task.done() and task.result()

    async def drain(self) -> None:
        """Send what is due and unclaimed. Raises `UnavailableError` if Hindsight goes down."""

        async def lane() -> None:
            while await self._outbox.due():
                if await self._send() is None:
                    return

        for outcome in await asyncio.gather(
            *(lane() for _ in range(_LANES)), return_exceptions=True
        ):
            if outcome is not None:
                raise outcome

    async def reconcile(self) -> None:
        """Queue what the bank has lost, or all of the ledger if the bank is another one."""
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

    async def start_over(self) -> None:
        """Empty the bank and queue every resolved incident."""
        await self._server.delete_bank(self._memory.name)
        await self._outbox.add_all(self._memory.name)

    async def aclose(self) -> None:
        for task in self._urgent:
            task.cancel()
        await asyncio.gather(*self._urgent, return_exceptions=True)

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
        """How many records Hindsight took, or None if there was none to claim."""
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
