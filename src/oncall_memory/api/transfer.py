"""Files into and out of the ledger."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Query, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from oncall_memory.api.deps import ActorDep, AppDep, only_text
from oncall_memory.errors import InputError
from oncall_memory.incidents import (
    Format,
    FrozenModel,
    Imported,
    Incident,
    Status,
    export,
    masked_id,
    validate,
)
from oncall_memory.integrations.importers import Notice, Preview, Reading, ReadOptions, read_files
from oncall_memory.masking import mask

router = APIRouter(prefix="/api", tags=["transfer"], dependencies=[Depends(only_text)])

_MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


class ReadRecord(FrozenModel):
    id: str
    title: str
    status: Status
    occurred_at: datetime | None
    service: str | None
    proposed_service: str | None = Field(description="Confirm it in `options.services`.")
    has_cause: bool
    has_fix: bool


class ImportReport(Imported):
    dry_run: bool = Field(description="The counts are what would happen; nothing was stored.")
    preview: Preview
    records: list[ReadRecord]
    problems: list[Notice] = Field(description="Rows and files that were refused.")
    warnings: list[Notice] = Field(description="Doubts about records that were read.")
    skipped: list[Notice] = Field(description="Files that hold no incidents.")
    formats: dict[str, str] = Field(description="By file: what it was read as.")


@router.post("/import")
async def import_files(
    app: AppDep,
    actor: ActorDep,
    files: Annotated[list[UploadFile], File()],
    options: Annotated[
        str,
        Form(
            description="A JSON object of `service`, `date_order`, `timezone`, `columns` (field "
            "to header), `accept_services` and `services` (record id to confirmed service)."
        ),
    ] = "{}",
    dry_run: Annotated[bool, Query(description="Store nothing; show what would be.")] = False,
) -> ImportReport:
    """Records are found by keyword at once. /api/health shows their indexing in Hindsight."""
    chosen = _read_options(options)
    known = [service.name for service in await app.listing.services()]
    chosen = chosen.model_copy(update={"known_services": [*chosen.known_services, *known]})

    def read() -> Reading:
        contents = ((mask(file.filename or "upload"), file.file.read()) for file in files)
        return read_files(contents, chosen)

    reading = await asyncio.to_thread(read)
    incidents = await asyncio.to_thread(lambda: [_confirmed(i, chosen) for i in reading.incidents])
    imported = await app.transfer.take(incidents, reading.revisions, actor=actor, dry_run=dry_run)
    return ImportReport(
        **dict(imported),
        dry_run=dry_run,
        preview=reading.preview,
        records=await asyncio.to_thread(lambda: [_summary(i, reading) for i in incidents]),
        problems=reading.problems,
        warnings=reading.warnings,
        skipped=reading.skipped,
        formats=reading.formats,
    )


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
async def export_ledger(app: AppDep, format: Format = "jsonl") -> StreamingResponse:
    """Every record, retired ones too. Only JSON Lines holds the revisions."""
    lines = export(app.transfer, format)
    first = await anext(lines, "")  # while a database that is down can still be a 503

    async def body() -> AsyncIterator[str]:
        async with aclosing(lines):
            yield first
            async for line in lines:
                yield line

    disposition = {"Content-Disposition": f'attachment; filename="incidents.{format}"'}
    return StreamingResponse(body(), media_type=_MEDIA_TYPES[format], headers=disposition)


def _read_options(text: str) -> ReadOptions:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or not data.keys() <= ReadOptions.model_fields.keys():
        names = ", ".join(ReadOptions.model_fields)
        raise InputError(f"options: send a JSON object with any of {names}", field="options")
    return validate(ReadOptions, data)


def _confirmed(incident: Incident, options: ReadOptions) -> Incident:
    """The preview shows ids masked, so the reader cannot match those that held a secret."""
    if options.services and (shown := masked_id(incident.id)) != incident.id:
        service = options.services.get(shown or "", incident.service)
        return incident.model_copy(update={"service": service})
    return incident


def _summary(incident: Incident, reading: Reading) -> ReadRecord:
    proposed = reading.proposed_services.get(incident.id)
    return ReadRecord(
        id=masked_id(incident.id) or "",
        title=mask(incident.title),
        status=incident.status,
        occurred_at=incident.occurred_at,
        service=incident.service and mask(incident.service),
        proposed_service=proposed and mask(proposed),
        has_cause=incident.root_cause is not None,
        has_fix=any(not remedy.failed for remedy in incident.remedies),
    )
