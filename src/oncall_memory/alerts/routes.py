"""Alerts come in by webhooks, which store them and leave the work to a job, and are listed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, Query, Request

from oncall_memory.access.models import needs
from oncall_memory.alerts.listing import AlertFilters
from oncall_memory.alerts.models import AlertPage, Receipt
from oncall_memory.alerts.payloads import Source, read_payload
from oncall_memory.surfaces.http import AppDep, IncidentId, only_text
from oncall_memory.surfaces.webhooks import add_webhook, authentic_payload

router = APIRouter()


@router.get("/api/incidents/{id}/alerts", tags=["live"], dependencies=[Depends(only_text)])
@needs("viewer")
async def alerts_of_incident(
    app: AppDep, id: IncidentId, filters: Annotated[AlertFilters, Query()]
) -> AlertPage:
    """List or search all of its alerts, with the keys that splitting takes."""
    return await app.alerts.search(id, filters)


def _alert_receiver(source: Source) -> Callable[[AppDep, Request], Awaitable[Receipt]]:
    async def receive(app: AppDep, request: Request) -> Receipt:
        """Takes the sender's own payload, with the webhook secret or a signature made with it."""
        payload = await authentic_payload(app, source, request)
        delivery = await asyncio.to_thread(read_payload, source, payload)
        return await app.alerts.receive(delivery) if delivery else Receipt(id=None)

    return receive


for _source in get_args(Source):
    add_webhook(router, _source, _alert_receiver(_source))
