"""Reports the state of the ledger, the memory and the model."""

import asyncio
from dataclasses import dataclass
from functools import partial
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
    """How much of the ledger Hindsight has indexed."""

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
    """A health report on the ledger's database, Hindsight and the language model."""

    ready: bool = Field(description="The ledger and the memory are both up.")
    ledger: LedgerHealth
    memory: MemoryHealth
    model: ModelHealth
    demo: bool = Field(description="The history is the fictional sample.")
    token_required: bool
    version: str

    def public(self) -> "Health":
        """Return the health report without details, for an unauthenticated caller."""
        states = {
            "ledger": LedgerHealth(state=self.ledger.state),
            "memory": MemoryHealth(state=self.memory.state),
            "model": ModelHealth(state=self.model.state),
        }
        return self.model_copy(update=states)


@dataclass
class HealthCheck:
    """Checks the health of Postgres and Hindsight, and whether a model is configured."""

    settings: Settings
    database: Database
    listing: Listing
    outbox: Outbox
    watch: HindsightWatch
    bank: str

    async def report(self) -> Health:
        index, watch = None, self.watch
        answering = asyncio.create_task(watch.check(_QUICK))
        try:
            await self.database.check_room()
            counts = await self.listing.counts()
            indexed, lag = await self.outbox.progress()
            ledger = LedgerHealth(state="up", incidents=counts)
            index = IndexProgress(indexed=indexed, total=counts.resolved, **dict(lag))
        except UnavailableError as error:
            ledger = LedgerHealth(state="down", message=str(error))
        memory = partial(MemoryHealth, bank=self.bank, index=index)
        if await answering:
            hindsight = memory(state="up")
        elif watch.starting:
            hindsight = memory(state="starting", message=watch.message or "Hindsight is starting.")
        else:
            why = watch.message or watch.fault or "Hindsight does not answer."
            hindsight = memory(state="down", message=why)
        model = None if self.settings.model == "none" else self.settings.model
        return Health(
            ready=ledger.state == hindsight.state == "up",
            ledger=ledger,
            memory=hindsight,
            model=ModelHealth(state="configured" if model else "none", name=model),
            demo=self.settings.demo,
            token_required=self.settings.requires_auth,
            version=VERSION,
        )
