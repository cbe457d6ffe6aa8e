"""The routes that record and list changes, and the webhooks that take deploys."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.changes.models import NewChange, RecentChange
from oncall_memory.changes.payloads import DEPLOY_READERS
from oncall_memory.records.models import MAX_NAME, FrozenModel
from oncall_memory.records.revisions import Actor
from oncall_memory.surfaces.http import ActorDep, AppDep, only_text
from oncall_memory.surfaces.webhooks import add_webhook, authentic_payload

router = APIRouter(prefix="/api/changes", tags=["changes"], dependencies=[Depends(only_text)])
webhooks = APIRouter()


@router.post("")
@needs("responder")
async def record(app: AppDep, change: NewChange, actor: ActorDep) -> RecentChange:
    """Record a deploy or other change. The service's diagnoses list it for 24 hours."""
    return await app.changes.record(change, actor=actor)


@router.get("")
@needs("viewer")
async def latest(
    app: AppDep,
    service: Annotated[str | None, Query(max_length=MAX_NAME)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> list[RecentChange]:
    """List the recorded deploys and other changes, of one service or all, newest first."""
    return await app.changes.latest(service, limit)


@router.delete("/{id}", status_code=204)
@needs("admin")
async def delete(app: AppDep, id: str) -> None:
    """Delete a recorded deploy or other change. Saved diagnoses that list it are unchanged."""
    await app.changes.delete(id)


class DeployReceipt(FrozenModel):
    """The change that a deploy webhook recorded, if any."""

    change: RecentChange | None = Field(description="Null if the event is not one that is kept.")


async def receive(app: AppDep, request: Request) -> DeployReceipt:
    """Record a finished deploy from a GitHub, GitLab or Flux webhook, ignoring repeats."""
    source = request.scope["route"].name
    deploy = DEPLOY_READERS[source](await authentic_payload(app, source, request))
    if not (deploy and deploy.is_to(app.settings.deploy_environments)):
        return DeployReceipt(change=None)
    change = deploy.change(app.settings.deploy_services)
    if deploy.subject and (same := await app.changes.repeated(change, deploy.subject)):
        return DeployReceipt(change=same)
    event, actor = f"{source}/{deploy.origin}/{deploy.key}", Actor(deploy.author or None)
    kept = await app.changes.record(change, actor=actor, event=event, stage=deploy.stage)
    return DeployReceipt(change=kept)


for _source in DEPLOY_READERS:
    add_webhook(webhooks, _source, receive)
