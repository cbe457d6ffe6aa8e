"""The routes that import and export records, and that settle possible duplicates."""

import asyncio
import json
import os
from collections.abc import Awaitable, Iterator
from typing import IO, Annotated

from fastapi import APIRouter, Body, Depends, File, Form, HTTPException, Query, Request, UploadFile
from fastapi.responses import StreamingResponse

from oncall_memory.access.models import needs
from oncall_memory.errors import ForbiddenError, InputError
from oncall_memory.imports.duplicates import PossibleDuplicates, decide_duplicate, list_duplicates
from oncall_memory.imports.exporting import Format
from oncall_memory.imports.models import ImportReport, ReadOptions
from oncall_memory.imports.reader import read_files
from oncall_memory.imports.service import report_on
from oncall_memory.imports.sources import RecordSources
from oncall_memory.llm.background import sending_notice
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import Name, validate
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
            "ids, or rows such as `log.csv:12-20`), `accept_services` and `services` (id to name)."
        ),
    ] = "{}",
    dry_run: Annotated[bool, Query(description="Store nothing; show what would be.")] = False,
) -> ImportReport:
    """Import incidents from uploaded files, or preview the import with `dry_run`.

    Keyword search finds the imported incidents at once.
    """
    chosen = _read_options(options)
    known = [service.name for service in await app.listing.services()]
    chosen = chosen.model_copy(update={"known_services": [*chosen.known_services, *known]})
    contents = ((mask(file.filename or "upload"), file.file.read()) for file in files)
    read = await asyncio.to_thread(read_files, contents, chosen, await app.transfer.boilerplate())
    restores = any(any(origin.attached.values()) for origin in read.origins.values())
    if restores and request.state.caller.role != "admin":
        raise ForbiddenError(
            "An export in JSON Lines holds revisions under other people's names, so importing one "
            "needs the role admin. A CSV export holds none."
        )
    results = await app.transfer.take(read.incidents, read.origins, actor=actor, dry_run=dry_run)
    report = await asyncio.to_thread(report_on, read, results, dry_run)
    kinds = ("problems", "warnings", "skipped")
    notices = {kind: [notice.without_flags() for notice in getattr(report, kind)] for kind in kinds}
    sent = sending_notice(app.settings, [incident.narrative for incident in read.incidents])
    return report.model_copy(update={**notices, "model_notice": sent})


@router.get("/duplicates")
@needs("viewer")
async def possible_duplicates(app: AppDep) -> PossibleDuplicates:
    """List the imported records that may be the same incident as an earlier record."""
    return await list_duplicates(app.database)


@router.post("/duplicates")
@needs("responder")
async def decide_on_duplicate(
    app: AppDep, actor: ActorDep, id: Annotated[Name, Body()], same: Annotated[bool, Body()]
) -> dict[str, str]:
    """Merge an imported incident into the earlier one that it may duplicate, or keep both.

    `same` chooses the merge. Returns the id by which this decision can be undone.
    """
    return {"decision": await decide_duplicate(app.database, id, same=same, actor=actor)}


@router.get("/sources")
@needs("viewer")
async def sources_of_record(
    app: AppDep, incident: Annotated[str, Query(description="The record's id.")]
) -> RecordSources:
    """List an incident's source files, and the person, file or alert that set each field."""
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
    """Download all incidents, retired ones too, as JSON Lines or CSV.

    Only JSON Lines includes their revisions and source files.
    """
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
    """Await an export's file, and cancel the export if the HTTP client disconnects."""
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
