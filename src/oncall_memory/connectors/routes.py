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
    """Add a connector that regularly imports from git, Confluence, Jira or GitHub.

    Access to the source is checked first. Every viewer can read what is imported.
    """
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
    """Import what changed at a connector's source now, and wait until that ends.

    A failure is reported in `last_run.error`.
    """
    return await app.connectors.sync(name)


@router.delete("/{name}", status_code=204)
@needs("admin")
async def remove(app: AppDep, name: str) -> None:
    """Delete a connector. The incidents and runbooks that it imported stay."""
    await app.connectors.remove(name)
