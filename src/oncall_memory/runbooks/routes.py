"""The routes that import, list and delete the team's runbooks."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Query, UploadFile
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.imports.models import Notice, ReadOptions
from oncall_memory.records.models import MAX_NAME, validate
from oncall_memory.runbooks.models import Runbook, RunbookEntry, RunbooksStored
from oncall_memory.runbooks.reader import read_runbook_files
from oncall_memory.surfaces.http import ActorDep, AppDep, only_text

router = APIRouter(prefix="/api/runbooks", tags=["runbooks"], dependencies=[Depends(only_text)])


class RunbookImport(RunbooksStored):
    dry_run: bool = Field(description="This is what would happen; nothing was stored.")
    problems: list[Notice] = Field(description="Files that were refused.")
    skipped: list[Notice] = Field(description="Files in a ZIP that hold no runbook.")


@router.post("")
@needs("responder")
async def import_runbooks(
    app: AppDep,
    actor: ActorDep,
    files: Annotated[list[UploadFile], File()],
    service: Annotated[str, Form(max_length=MAX_NAME, description="Where none is named.")] = "",
    dry_run: Annotated[bool, Query(description="Store nothing; show what would be.")] = False,
) -> RunbookImport:
    """Import runbooks from uploaded files, replacing those from files of the same name."""
    known = [one.name for one in await app.listing.services()]
    options = validate(ReadOptions, {"service": service.strip() or None, "known_services": known})
    contents = ((file.filename or "upload", file.file.read()) for file in files)
    read = await asyncio.to_thread(read_runbook_files, contents, options)
    stored = await app.runbooks.store(list(read.runbooks.values()), actor=actor, dry_run=dry_run)
    return RunbookImport(
        **dict(stored), dry_run=dry_run, problems=read.problems, skipped=read.skipped
    )


@router.get("")
@needs("viewer")
async def list_runbooks(app: AppDep) -> list[RunbookEntry]:
    """List the runbooks, without their steps."""
    return [RunbookEntry(**dict(runbook)) for runbook in await app.runbooks.all()]


@router.get("/{id}")
@needs("viewer")
async def read_runbook(app: AppDep, id: str) -> Runbook:
    """Get one runbook, with all its steps."""
    return await app.runbooks.get(id)


@router.delete("/{id}", status_code=204)
@needs("admin")
async def delete_runbook(app: AppDep, id: str) -> None:
    """Delete a runbook. Saved diagnoses keep the steps that they showed."""
    await app.runbooks.delete(id)
