"""Webhooks of alerts, deploys and Slack. A call is stored and acknowledged; work follows later."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import get_args
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.exceptions import HTTPException

from oncall_memory.api.deps import AppDep
from oncall_memory.errors import InputError
from oncall_memory.incidents import Actor, FrozenModel
from oncall_memory.incidents.alerts import Receipt
from oncall_memory.incidents.changes import RecentChange
from oncall_memory.integrations import is_authentic
from oncall_memory.integrations.alerts import Source, read_payload
from oncall_memory.integrations.changes import DEPLOY_READERS
from oncall_memory.runtime import App

router = APIRouter(prefix="/api/webhooks", tags=["webhooks"])

_ANY_OBJECT = {"content": {"application/json": {"schema": {"type": "object"}}}, "required": True}


class DeployReceipt(FrozenModel):
    change: RecentChange | None = Field(description="Null if the event is not one that is kept.")


def _alert_receiver(source: Source) -> Callable[[AppDep, Request], Awaitable[Receipt]]:
    async def receive(app: AppDep, request: Request) -> Receipt:
        """Takes the sender's own payload, with the webhook secret or a signature made with it."""
        payload = await _authentic_payload(app, source, request)
        delivery = await asyncio.to_thread(read_payload, source, payload)
        return await app.alerts.receive(delivery) if delivery else Receipt(id=None)

    return receive


def _deploy_receiver(source: str) -> Callable[[AppDep, Request], Awaitable[DeployReceipt]]:
    async def receive(app: AppDep, request: Request) -> DeployReceipt:
        """Records a finished deploy as a change, once however often it is sent."""
        deploy = DEPLOY_READERS[source](await _authentic_payload(app, source, request))
        wanted = app.settings.deploy_environments
        if not deploy or (wanted and deploy.environment and deploy.environment not in wanted):
            return DeployReceipt(change=None)
        change = deploy.change(app.settings.deploy_services)
        if deploy.subject and (same := await app.changes.unchanged(change, deploy.subject)):
            return DeployReceipt(change=same)
        event, actor = f"{source}/{deploy.origin}/{deploy.key}", Actor(deploy.author or None)
        return DeployReceipt(change=await app.changes.record(change, actor=actor, event=event))

    return receive


async def _authentic_payload(app: App, source: str, request: Request) -> object:
    body = await request.body()
    if not is_authentic(app.settings, source, request.headers, body):
        detail = "This webhook needs its secret, or a valid signature."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    return await asyncio.to_thread(_parse, body)


def _parse(body: bytes) -> object:
    try:
        if body.startswith(b"payload="):  # GitHub's default is a form
            return json.loads(parse_qs(body.decode(), keep_blank_values=True)["payload"][0])
        return json.loads(body, strict=False)
    except (ValueError, RecursionError):
        raise InputError("body: not valid JSON", field="body") from None


@router.post("/slack", include_in_schema=False)
async def slack(request: Request) -> Response:
    """Events, commands and buttons, for an app that does not use Socket Mode."""
    if request.app.state.slack is None:
        raise HTTPException(404, "Set ONCALL_SLACK_SIGNING_SECRET to take calls from Slack.")
    response: Response = await request.app.state.slack.handle(request)
    return response


_RECEIVERS: dict[str, Callable[[AppDep, Request], Awaitable[FrozenModel]]] = {
    **{source: _alert_receiver(source) for source in get_args(Source)},
    **{source: _deploy_receiver(source) for source in DEPLOY_READERS},
}
for _name, _receiver in _RECEIVERS.items():
    router.post(f"/{_name}", name=_name, openapi_extra={"requestBody": _ANY_OBJECT})(_receiver)
