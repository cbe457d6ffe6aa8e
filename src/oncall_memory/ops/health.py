"""The state of the ledger, the memory and the model."""

import asyncio
from importlib.metadata import version
from typing import Literal

from pydantic import Field

from oncall_memory.db.database import Database
from oncall_memory.errors import UnavailableError
from oncall_memory.records.listing import Counts, Listing
from oncall_memory.records.models import FrozenModel
from oncall_memory.records.outbox import Outbox
from oncall_memory.retrieval.indexing import HindsightWatch
from oncall_memory.settings import Settings

VERSION = version("oncall-memory")
_QUICK = 0.5  # seconds that a health report waits for a fresh answer from Hindsight


class LedgerHealth(FrozenModel):
    state: Literal["up", "down"] = Field(description="Down also when it cannot take a write.")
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


class HealthCheck:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        listing: Listing,
        outbox: Outbox,
        watch: HindsightWatch,
        bank: str,
    ) -> None:
        self._settings = settings
        self._database = database
        self._listing = listing
        self._outbox = outbox
        self._watch = watch
        self._bank = bank

    async def report(self) -> Health:
        index, watch = None, asyncio.create_task(self._watch.check(_QUICK))
        try:
            await self._database.check_room()
            counts = await self._listing.counts()
            indexed, lag = await self._outbox.progress()
            ledger = LedgerHealth(state="up", incidents=counts)
            index = IndexProgress(indexed=indexed, total=counts.resolved, **dict(lag))
        except UnavailableError as error:
            ledger = LedgerHealth(state="down", message=str(error))
        memory = self._memory(await watch, index)
        model = None if self._settings.model == "none" else self._settings.model
        return Health(
            ready=ledger.state == memory.state == "up",
            ledger=ledger,
            memory=memory,
            model=ModelHealth(state="configured" if model else "none", name=model),
            demo=self._settings.demo,
            token_required=self._settings.is_guarded,
            version=VERSION,
        )

    def _memory(self, up: bool, index: IndexProgress | None) -> MemoryHealth:
        watch = self._watch
        if up:
            return MemoryHealth(state="up", bank=self._bank, index=index)
        down = watch.fault or "Hindsight does not answer."
        usual = "Hindsight is starting." if watch.starting else down
        return MemoryHealth(
            state="starting" if watch.starting else "down",
            message=watch.message or usual,
            bank=self._bank,
            index=index,
        )
