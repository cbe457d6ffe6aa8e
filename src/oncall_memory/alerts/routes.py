"""The webhooks of alerts. A call is stored and acknowledged; the work follows as a job."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import get_args

from fastapi import APIRouter, Request

from oncall_memory.alerts.models import Receipt
from oncall_memory.alerts.payloads import Source, read_payload
from oncall_memory.surfaces.http import AppDep
from oncall_memory.surfaces.webhooks import add_webhook, authentic_payload

router = APIRouter()


def _alert_receiver(source: Source) -> Callable[[AppDep, Request], Awaitable[Receipt]]:
    async def receive(app: AppDep, request: Request) -> Receipt:
        """Takes the sender's own payload, with the webhook secret or a signature made with it."""
        payload = await authentic_payload(app, source, request)
        delivery = await asyncio.to_thread(read_payload, source, payload)
        return await app.alerts.receive(delivery) if delivery else Receipt(id=None)

    return receive


for _source in get_args(Source):
    add_webhook(router, _source, _alert_receiver(_source))
