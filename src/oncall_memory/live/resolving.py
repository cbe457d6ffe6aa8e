"""Resolving incidents, with word on what memory keeps of them."""

import asyncio
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from oncall_memory.records.ledger import Ledger
from oncall_memory.records.models import FrozenModel
from oncall_memory.records.revisions import Actor
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.indexing import Indexing


class Resolution(FrozenModel):
    id: str
    retained: str = Field(description="The exact text that memory keeps.")
    indexed: bool = Field(
        description="Hindsight has it. If not, it is found by keyword and indexed later."
    )
    revision: int = Field(description="The record's latest, with this resolution.")
    warnings: list[str] = Field(
        description="What looks like a slip, and what this did to a record that existed."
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
        expected_revision: int | None = None,
        add_remedies: bool = False,
        dry_run: bool = False,
    ) -> Resolution:
        resolved = await self._ledger.resolve(
            record,
            actor=actor,
            idempotency_key=idempotency_key,
            diagnosis_id=diagnosis_id,
            expected_revision=expected_revision,
            add_remedies=add_remedies,
            dry_run=dry_run,
        )
        document = await asyncio.to_thread(to_document, resolved.remembered)
        return Resolution(
            id=document.id,
            retained=document.text,
            indexed=not dry_run and await self._indexing.indexed(document.id),
            revision=resolved.revision,
            warnings=resolved.warnings,
        )
