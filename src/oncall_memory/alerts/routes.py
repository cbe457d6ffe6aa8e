"""The webhooks that receive alerts, and the route that lists an incident's alerts."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from oncall_memory.access.models import needs
from oncall_memory.alerts.models import AlertFilters, AlertPage, Receipt
from oncall_memory.alerts.payloads import READERS, read_payload
from oncall_memory.surfaces.http import AppDep, IncidentId, only_text
from oncall_memory.surfaces.webhooks import add_webhook, authentic_payload

router = APIRouter()


@router.get("/api/incidents/{id}/alerts", tags=["live"], dependencies=[Depends(only_text)])
@needs("viewer")
async def alerts_of_incident(
    app: AppDep, id: IncidentId, filters: Annotated[AlertFilters, Query()]
) -> AlertPage:
    """List or search an incident's alerts, each with the key needed to split it off."""
    return await app.alerts.search(id, filters)


async def receive(app: AppDep, request: Request) -> Receipt:
    """Store the alerts from a monitoring tool's webhook. It needs the secret or a signature."""
    source = request.scope["route"].name
    payload = await authentic_payload(app, source, request)
    delivery = await asyncio.to_thread(read_payload, source, payload)
    return await app.alerts.receive(delivery) if delivery else Receipt(id=None)


for _source in READERS:
    add_webhook(router, _source, receive)
