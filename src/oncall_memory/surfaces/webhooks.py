"""What the features' webhook routes share: checking the sender, and parsing the body."""

import asyncio
import json
from collections.abc import Callable
from urllib.parse import parse_qs

from fastapi import APIRouter, Request
from starlette.exceptions import HTTPException

from oncall_memory.access.models import LOCAL_USER
from oncall_memory.access.senders import is_authentic
from oncall_memory.app import App
from oncall_memory.errors import InputError

_ANY_OBJECT = {"content": {"application/json": {"schema": {"type": "object"}}}, "required": True}


def add_webhook(router: APIRouter, source: str, receive: Callable[..., object]) -> None:
    """Register the handler `receive` for POST requests to /api/webhooks/{source}."""
    path, body = f"/api/webhooks/{source}", {"requestBody": _ANY_OBJECT}
    router.post(path, name=source, tags=["webhooks"], openapi_extra=body)(receive)


async def authentic_payload(app: App, source: str, request: Request) -> object:
    """Authenticate a webhook call and return its parsed JSON body, or raise HTTP 401."""
    body = await request.body()
    is_local = request.state.caller is LOCAL_USER
    if not (is_local or is_authentic(app.settings, source, request.headers, body)):
        detail = "This webhook needs ONCALL_WEBHOOK_SECRET, or a valid signature."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    return await asyncio.to_thread(_parse, body)


def _parse(body: bytes) -> object:
    try:
        if body.startswith(b"payload="):  # GitHub's default is a form
            return json.loads(parse_qs(body.decode(), keep_blank_values=True)["payload"][0])
        return json.loads(body, strict=False)
    except (ValueError, RecursionError):
        raise InputError("body: not valid JSON", field="body") from None
