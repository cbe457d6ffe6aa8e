"""Resolving an incident, with word on what memory keeps of it."""

import asyncio
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from oncall_memory.diagnosis import to_document
from oncall_memory.incidents import Actor, FrozenModel, Ledger
from oncall_memory.runtime.background import Indexing


class Resolution(FrozenModel):
    id: str
    retained: str = Field(description="The exact text that memory keeps.")
    indexed: bool = Field(
        description="Hindsight has it. If not, it is found by keyword and indexed later."
    )


class Records:
    def __init__(self, ledger: Ledger, indexing: Indexing) -> None:
        self._ledger = ledger
        self._indexing = indexing

    async def resolve(
        self,
        record: Mapping[str, Any],
        *,
        actor: Actor,
        idempotency_key: str | None = None,
        diagnosis_id: str | None = None,
        dry_run: bool = False,
    ) -> Resolution:
        incident = await self._ledger.resolve(
            record,
            actor=actor,
            idempotency_key=idempotency_key,
            diagnosis_id=diagnosis_id,
            dry_run=dry_run,
        )
        document = await asyncio.to_thread(to_document, incident)
        indexed = not dry_run and await self._indexing.indexed(incident.id)
        return Resolution(id=incident.id, retained=document.text, indexed=indexed)
