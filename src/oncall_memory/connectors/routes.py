"""Connectors, which only admins see and manage."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from oncall_memory.access.models import needs
from oncall_memory.connectors.models import (
    Connector,
    ConnectorConfig,
    ConnectorDetails,
    ConnectorPreview,
)
from oncall_memory.surfaces.http import ActorDep, AppDep, only_text

router = APIRouter(prefix="/api/connectors", tags=["connectors"], dependencies=[Depends(only_text)])


@router.post("")
@needs("admin")
async def add(
    app: AppDep,
    config: ConnectorConfig,
    actor: ActorDep,
    dry_run: Annotated[bool, Query(description="Only check access, and preview.")] = False,
) -> ConnectorPreview:
    """Check access, and follow a source from now on. Every viewer can read what is synced."""
    return await app.connectors.add(config, actor=actor, dry_run=dry_run)


@router.get("")
@needs("admin")
async def list_connectors(app: AppDep) -> list[Connector]:
    return await app.connectors.all()


@router.get("/{name}")
@needs("admin")
async def read(app: AppDep, name: str) -> ConnectorDetails:
    """A connector with the records that it last changed, and the files that it could not read."""
    return await app.connectors.get(name)


@router.post("/{name}/sync")
@needs("admin")
async def sync(app: AppDep, name: str) -> ConnectorDetails:
    """Sync now, and answer when it has ended. If the source failed, `last_run.error` says how."""
    return await app.connectors.sync(name)


@router.delete("/{name}", status_code=204)
@needs("admin")
async def remove(app: AppDep, name: str) -> None:
    """Stop following the source. The records that came from it stay."""
    await app.connectors.remove(name)
