"""Alert webhooks. A call is stored and acknowledged; the diagnosis follows in the background."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import get_args

from fastapi import APIRouter, Request
from starlette.exceptions import HTTPException

from oncall_memory.api.deps import AppDep
from oncall_memory.errors import InputError
from oncall_memory.incidents.alerts import Delivery, Receipt
from oncall_memory.integrations.alerts import Source, is_authentic, read_payload

router = APIRouter(prefix="/api/webhooks", tags=["webhooks"])

_ANY_OBJECT = {"content": {"application/json": {"schema": {"type": "object"}}}, "required": True}


def _receiver(source: Source) -> Callable[[AppDep, Request], Awaitable[Receipt]]:
    async def receive(app: AppDep, request: Request) -> Receipt:
        """Takes the sender's own payload, with the webhook secret or a signature made with it."""
        body = await request.body()
        if not is_authentic(app.settings, source, request.headers, body):
            detail = "This webhook needs its secret, or a valid signature."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        delivery = await asyncio.to_thread(_read, source, body)
        return await app.alerts.receive(delivery) if delivery else Receipt(id=None)

    return receive


def _read(source: Source, body: bytes) -> Delivery | None:
    try:
        payload = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        raise InputError("body: not valid JSON", field="body") from None
    return read_payload(source, payload)


for _source in get_args(Source):
    router.post(f"/{_source}", name=_source, openapi_extra={"requestBody": _ANY_OBJECT})(
        _receiver(_source)
    )
