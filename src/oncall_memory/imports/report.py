"""Store what was read, and tell what became of it. A preview is the same report."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import Field

from oncall_memory.imports.importing import Imported, RecordResult
from oncall_memory.imports.merging import FieldChange, KeptField
from oncall_memory.imports.models import Notice, Preview, Reading, TableReading, cause_of, fix_of
from oncall_memory.imports.service import Transfer
from oncall_memory.masking.secrets import mask
from oncall_memory.records.intake import masked_id
from oncall_memory.records.models import FrozenModel, Incident, Status
from oncall_memory.records.revisions import Actor

_QUOTED = 300  # characters of a cause or a fix


class ReadRecord(FrozenModel):
    """A record as the ledger holds it after the import."""

    id: str = Field(description="As it was read. The options name a record by this.")
    stored_as: str | None = Field(description="Its id in the ledger, unless it is refused.")
    place: str = Field(description="The file, with its sheet and line.")
    action: Literal["created", "updated", "unchanged", "refused"]
    changes: list[FieldChange]
    kept: list[KeptField]
    title: str
    status: Status
    occurred_at: datetime | None
    service: str | None
    proposed_service: str | None = Field(description="Confirm it in `options.services`.")
    cause: str | None = Field(description="The start of the stated cause, or else of a finding.")
    fix: str | None = Field(description="Likewise.")


class ImportReport(Imported):
    dry_run: bool = Field(description="The counts are what would happen; nothing was stored.")
    preview: Preview
    records: list[ReadRecord]
    problems: list[Notice] = Field(description="Rows and files that were refused.")
    warnings: list[Notice] = Field(description="Doubts about records that were read.")
    skipped: list[Notice] = Field(description="Files, sheets and rows that were not read.")
    formats: dict[str, str] = Field(description="By file: what it was read as.")
    encodings: dict[str, str] = Field(description="By file, where it is not UTF-8.")
    tables: list[TableReading]
    model_notice: str | None = Field(default=None, description="What is sent to the model.")


async def import_reading(
    transfer: Transfer,
    reading: Reading,
    *,
    actor: Actor,
    dry_run: bool,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> ImportReport:
    """The report holds no secrets."""
    imported, effects = await transfer.take(
        reading.incidents, reading.origins, actor=actor, dry_run=dry_run, progress=progress
    )

    def report() -> ImportReport:
        pairs = [(read, effects[read.id]) for read in reading.incidents]
        results = [effect.incident or read.masked() for read, effect in pairs]
        notes = [
            Notice.at(reading.origins[read.id], note)
            for read, effect in pairs
            for note in (effect.notes if effect.incident else ())
        ]
        return ImportReport(
            **dict(imported),
            dry_run=dry_run,
            preview=Preview.of(results),
            records=[
                _record(read.id, result, effect, reading)
                for (read, effect), result in zip(pairs, results, strict=True)
            ],
            problems=reading.problems,
            warnings=[*reading.warnings, *notes],
            skipped=reading.skipped,
            formats=reading.formats,
            encodings=reading.encodings,
            tables=reading.tables,
        )

    return await asyncio.to_thread(report)


def _record(id: str, result: Incident, effect: RecordResult, reading: Reading) -> ReadRecord:
    proposed = None if result.service else reading.proposed_services.get(id)
    cause, fix = cause_of(result), fix_of(result)
    return ReadRecord(
        id=masked_id(id) or "",
        stored_as=effect.incident and effect.incident.id,
        place=mask(reading.origins[id].place),
        action=effect.action,
        changes=list(effect.changes),
        kept=list(effect.kept),
        title=result.title,
        status=result.status,
        occurred_at=result.occurred_at,
        service=result.service,
        proposed_service=proposed and mask(proposed),
        cause=_quoted(cause),
        fix=_quoted(fix),
    )


def _quoted(text: str | None) -> str | None:
    return text and (text if len(text) <= _QUOTED else f"{text[: _QUOTED - 1]}…")
