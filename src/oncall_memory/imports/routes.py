"""Files into and out of the ledger."""

import asyncio
import json
import os
from collections.abc import Awaitable, Iterator
from typing import IO, Annotated

from fastapi import APIRouter, Depends, File, Form, HTTPException, Query, Request, UploadFile
from fastapi.responses import StreamingResponse

from oncall_memory.access.models import needs
from oncall_memory.errors import ForbiddenError, InputError
from oncall_memory.imports.exporting import Format
from oncall_memory.imports.models import Reading, ReadOptions
from oncall_memory.imports.reader import read_files
from oncall_memory.imports.report import ImportReport, import_reading
from oncall_memory.imports.sources import Provenance
from oncall_memory.llm.background import sending_notice
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import validate
from oncall_memory.surfaces.http import ActorDep, AppDep, only_text

router = APIRouter(prefix="/api", tags=["transfer"], dependencies=[Depends(only_text)])

_MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
_BLOCK = 1 << 18


@router.post("/import")
@needs("responder")
async def import_files(
    app: AppDep,
    actor: ActorDep,
    request: Request,
    files: Annotated[list[UploadFile], File()],
    options: Annotated[
        str,
        Form(
            description="A JSON object of `service`, `date_order`, `timezone`, `columns` (field "
            "to header), `encoding`, `sheets` (those to read), `leave_out` (files, sheets, record "
            "ids, or rows such as `log.csv:12-20`), `accept_services` "
            " and `services` (record id to confirmed service)."
        ),
    ] = "{}",
    dry_run: Annotated[bool, Query(description="Store nothing; show what would be.")] = False,
) -> ImportReport:
    """Records are found by keyword at once. /api/health shows their indexing in Hindsight."""
    chosen = _read_options(options)
    known = [service.name for service in await app.listing.services()]
    chosen = chosen.model_copy(update={"known_services": [*chosen.known_services, *known]})
    earlier = await app.transfer.boilerplate()

    def read() -> Reading:
        contents = ((mask(file.filename or "upload"), file.file.read()) for file in files)
        return read_files(contents, chosen, earlier)

    reading = await asyncio.to_thread(read)
    restores = any(any(origin.attached.values()) for origin in reading.origins.values())
    if restores and request.state.caller.role != "admin":
        raise ForbiddenError(
            "An export in JSON Lines holds revisions under other people's names, so importing one "
            "needs the role admin. A CSV export holds none."
        )
    report = await import_reading(app.transfer, reading, actor=actor, dry_run=dry_run)
    kinds = ("problems", "warnings", "skipped")
    notices = {kind: [notice.without_flags() for notice in getattr(report, kind)] for kind in kinds}
    sent = sending_notice(app.settings, [incident.narrative for incident in reading.incidents])
    return report.model_copy(update={**notices, "model_notice": sent})


@router.get("/sources")
@needs("viewer")
async def sources_of_record(
    app: AppDep, incident: Annotated[str, Query(description="The record's id.")]
) -> Provenance:
    """The files that a record came from, and whose word each of its fields is."""
    return await app.transfer.provenance(incident)


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
@needs("viewer")
async def export_ledger(
    app: AppDep, request: Request, format: Format = "jsonl"
) -> StreamingResponse:
    """Every record, retired ones too. Only JSON Lines holds revisions, feedback and sources."""
    file = await _while_wanted(request, app.transfer.export(format))

    def blocks() -> Iterator[bytes]:
        with file:
            while block := file.read(_BLOCK):
                yield block

    headers = {
        "Content-Disposition": f'attachment; filename="incidents.{format}"',
        "Content-Length": str(os.fstat(file.fileno()).st_size),  # so that a cut download fails
    }
    return StreamingResponse(blocks(), media_type=_MEDIA_TYPES[format], headers=headers)


async def _while_wanted(request: Request, export: Awaitable[IO[bytes]]) -> IO[bytes]:
    """Abandoned downloads would otherwise each be written whole, ahead of the next person's."""
    writing = asyncio.ensure_future(export)
    try:
        while not writing.done():
            if await request.is_disconnected():
                raise HTTPException(408, "The download was abandoned.")
            await asyncio.wait([writing], timeout=0.2)
        return writing.result()
    finally:
        writing.cancel()


def _read_options(text: str) -> ReadOptions:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or not data.keys() <= ReadOptions.model_fields.keys():
        names = ", ".join(ReadOptions.model_fields)
        raise InputError(f"options: send a JSON object with any of {names}", field="options")
    return validate(ReadOptions, data)
