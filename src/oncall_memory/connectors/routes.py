"""The routes by which admins add, list, sync and remove connectors."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from oncall_memory.access.models import needs
from oncall_memory.connectors import models
from oncall_memory.surfaces.http import ActorDep, AppDep, only_text

router = APIRouter(prefix="/api/connectors", tags=["connectors"], dependencies=[Depends(only_text)])


@router.post("")
@needs("admin")
async def add(
    app: AppDep,
    config: models.ConnectorConfig,
    actor: ActorDep,
    dry_run: Annotated[bool, Query(description="Only check access, and preview.")] = False,
) -> models.ConnectorPreview:
    """Check access to a source, and follow it. Every viewer can read what is synced."""
    return await app.connectors.add(config, actor=actor, dry_run=dry_run)


@router.get("")
@needs("admin")
async def list_connectors(app: AppDep) -> list[models.Connector]:
    """List the connectors, each with its last sync."""
    return await app.connectors.all()


@router.get("/{name}")
@needs("admin")
async def read(app: AppDep, name: str) -> models.ConnectorDetails:
    """Read a connector, with the records that it last changed and the files it could not read."""
    return await app.connectors.get(name)


@router.post("/{name}/sync")
@needs("admin")
async def sync(app: AppDep, name: str) -> models.ConnectorDetails:
    """Sync a connector now, and answer when that has ended. A failure is in `last_run.error`."""
    return await app.connectors.sync(name)


@router.delete("/{name}", status_code=204)
@needs("admin")
async def remove(app: AppDep, name: str) -> None:
    """Stop following a connector's source. The records that came from it stay."""
    await app.connectors.remove(name)
