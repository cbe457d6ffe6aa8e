"""Deploys and other changes."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request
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
async def record(
    app: AppDep,
    change: NewChange,
    actor: ActorDep,
    idempotency_key: Annotated[str | None, Header(max_length=MAX_NAME)] = None,
) -> RecentChange:
    """Record a change. Diagnoses of its service list it for the next 24 hours."""
    return await app.changes.record(change, actor=actor, key=idempotency_key)


@router.get("")
@needs("viewer")
async def latest(
    app: AppDep,
    service: Annotated[str | None, Query(max_length=MAX_NAME)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> list[RecentChange]:
    """Newest first."""
    return await app.changes.latest(service, limit)


@router.delete("/{id}", status_code=204)
@needs("admin")
async def delete(app: AppDep, id: str) -> None:
    """Remove one that was recorded by mistake. Saved diagnoses keep what they listed."""
    await app.changes.delete(id)


class DeployReceipt(FrozenModel):
    change: RecentChange | None = Field(description="Null if the event is not one that is kept.")


def _deploy_receiver(source: str) -> Callable[[AppDep, Request], Awaitable[DeployReceipt]]:
    async def receive(app: AppDep, request: Request) -> DeployReceipt:
        """Records a finished deploy as a change, once however often it is sent."""
        deploy = DEPLOY_READERS[source](await authentic_payload(app, source, request))
        wanted = {name.casefold() for name in app.settings.deploy_environments}
        if not deploy or (
            wanted and deploy.environment and deploy.environment.casefold() not in wanted
        ):
            return DeployReceipt(change=None)
        change = deploy.change(app.settings.deploy_services)
        if deploy.subject and (same := await app.changes.unchanged(change, deploy.subject)):
            return DeployReceipt(change=same)
        event, actor = f"{source}/{deploy.origin}/{deploy.key}", Actor(deploy.author or None)
        kept = await app.changes.record(change, actor=actor, event=event, stage=deploy.stage)
        return DeployReceipt(change=kept)

    return receive


for _source in DEPLOY_READERS:
    add_webhook(webhooks, _source, _deploy_receiver(_source))
