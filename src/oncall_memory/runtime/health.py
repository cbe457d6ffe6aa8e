"""The state of the ledger, the memory and the model."""

import asyncio
from typing import Literal

from pydantic import Field

from oncall_memory.incidents import Counts, FrozenModel
from oncall_memory.memory.hindsight import HindsightServer

_QUICK = 1.0  # seconds that a health report waits for a fresh answer from Hindsight


class LedgerHealth(FrozenModel):
    state: Literal["up", "down"]
    message: str | None = None
    incidents: Counts | None = None


class IndexProgress(FrozenModel):
    indexed: int = Field(description="Resolved incidents that Hindsight holds up to date.")
    total: int = Field(description="Resolved incidents.")
    pending: int = Field(description="Changes that wait for Hindsight, removals included.")
    stuck: int = Field(description="Of those, the ones that it keeps refusing.")


class MemoryHealth(FrozenModel):
    state: Literal["up", "starting", "down"]
    message: str | None = None
    bank: str | None = None
    index: IndexProgress | None = None


class ModelHealth(FrozenModel):
    state: Literal["configured", "none"] = Field(description="The model is not called to check.")
    name: str | None = None


class Health(FrozenModel):
    ready: bool = Field(description="The ledger and the memory are both up.")
    ledger: LedgerHealth
    memory: MemoryHealth
    model: ModelHealth
    demo: bool = Field(description="The history is the fictional sample.")
    token_required: bool
    version: str

    def public(self) -> "Health":
        """The states alone, for a caller without the token."""
        states = {
            "ledger": LedgerHealth(state=self.ledger.state),
            "memory": MemoryHealth(state=self.memory.state),
            "model": ModelHealth(state=self.model.state),
        }
        return self.model_copy(update=states)


class HindsightWatch:
    """What was last learned of whether Hindsight answers."""

    def __init__(self, server: HindsightServer) -> None:
        self._server = server
        self._probe: asyncio.Task[None] | None = None
        self._misses = 0
        self.up = False
        self.starting = False
        self.message: str | None = None  # the last word on its start

    @property
    def given_up(self) -> bool:
        """Requests then go by keyword at once, rather than each waiting for a timeout."""
        return self._misses >= 2

    async def check(self, timeout: float | None = None) -> bool:
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._ask())
        await asyncio.wait([self._probe], timeout=timeout)
        return self.up

    async def report(self, bank: str, index: IndexProgress | None) -> MemoryHealth:
        if await self.check(_QUICK):
            return MemoryHealth(state="up", bank=bank, index=index)
        usual = "Hindsight is starting." if self.starting else "Hindsight does not answer."
        return MemoryHealth(
            state="starting" if self.starting else "down",
            message=self.message or usual,
            bank=bank,
            index=index,
        )

    async def aclose(self) -> None:
        if self._probe:
            self._probe.cancel()
            await asyncio.wait([self._probe])

    async def _ask(self) -> None:
        self.up = await self._server.healthy()
        self._misses = 0 if self.up else self._misses + 1
        if self.up:
            self.message = None
