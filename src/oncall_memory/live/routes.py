"""The routes by which people work an open incident."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import PlainTextResponse
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.alerts.models import OpenIncidents
from oncall_memory.live import documents
from oncall_memory.live.questions import HistoryAnswer, Question
from oncall_memory.live.state import LiveIncident, Rediagnosis, RuledOut
from oncall_memory.records.models import MAX_ITEMS, MAX_NAME, FrozenModel, Name, Observation
from oncall_memory.records.timeline import Update
from oncall_memory.surfaces.http import (
    SPELLED_RIGHT,
    ActorDep,
    AppDep,
    EditorDep,
    IncidentId,
    only_text,
)

router = APIRouter(prefix="/api", tags=["live"], dependencies=[Depends(only_text)])


class MarkdownResponse(PlainTextResponse):
    media_type = "text/markdown"


class IncidentReference(FrozenModel):
    id: str


class CauseToRuleOut(FrozenModel):
    cause: int = Field(description="Its number in the latest diagnosis, from 1.")
    diagnosis_id: Name | None = Field(default=None, description="Refuse unless it is the latest.")


class MergeTarget(FrozenModel):
    into: Name = Field(description="The open incident that goes on.")


class AlertsToSplit(FrozenModel):
    alerts: list[Name] = Field(min_length=1, max_length=MAX_ITEMS, description="Their keys.")


@router.post("/incidents", dependencies=SPELLED_RIGHT)
@needs("responder")
async def open_incident(
    app: AppDep,
    seen: Observation,
    actor: ActorDep,
    diagnosis_id: Annotated[
        str | None, Query(max_length=MAX_NAME, description="A saved diagnosis of this report.")
    ] = None,
) -> IncidentReference:
    """Open an incident. Other diagnoses do not draw on it until it is resolved."""
    id = await app.live.open(seen, actor=actor, diagnosis_id=diagnosis_id)
    return IncidentReference(id=id)


@router.get("/open-incidents")
@needs("viewer")
async def open_incidents(
    app: AppDep, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> OpenIncidents:
    """List open incidents: first those being worked on, then those with firing alerts."""
    return await app.alerts.open_incidents(limit)


@router.get("/incidents/{id}/timeline")
@needs("viewer")
async def timeline(app: AppDep, id: IncidentId) -> LiveIncident:
    """Get an incident's present state, its latest diagnosis and its timeline."""
    return await app.live.view(id)


@router.post("/incidents/{id}/updates")
@needs("responder")
async def add_update(app: AppDep, id: IncidentId, update: Update, actor: EditorDep) -> LiveIncident:
    """Add a note, logs or remedies to an incident, or to the one that it was merged into."""
    id = await app.timelines.add(id, update, actor=actor)
    return await app.live.view(id)


@router.post("/incidents/{id}/diagnose")
@needs("responder")
async def diagnose(app: AppDep, id: IncidentId, actor: ActorDep) -> Rediagnosis:
    """Diagnose an open incident, and say how the result differs from its last diagnosis."""
    return await app.live.diagnose(id, actor=actor)


@router.post("/incidents/{id}/ruled-out", dependencies=SPELLED_RIGHT)
@needs("responder")
async def rule_out(app: AppDep, id: IncidentId, sent: CauseToRuleOut, actor: ActorDep) -> RuledOut:
    """Rule out one cause of an incident's latest diagnosis, so that the next one omits it."""
    return await app.live.rule_out(id, sent.cause, actor=actor, diagnosis_id=sent.diagnosis_id)


@router.delete("/incidents/{id}/ruled-out/{key}")
@needs("responder")
async def reconsider(app: AppDep, id: IncidentId, key: str, actor: ActorDep) -> RuledOut:
    """Undo the ruling out of a cause, so that the incident's next diagnosis may suggest it."""
    return await app.live.reconsider(id, key, actor=actor)


@router.post("/incidents/{id}/ask")
@needs("responder")
async def ask(app: AppDep, id: IncidentId, sent: Question) -> HistoryAnswer:
    """Answer a question from past incidents, with quotations that were checked against them."""
    return await app.live.ask(id, sent.question)


@router.post("/incidents/{id}/merge")
@needs("responder")
async def merge(
    app: AppDep, id: IncidentId, sent: MergeTarget, actor: EditorDep
) -> IncidentReference:
    """Merge an open incident's alerts, notes and fields into another one, and retire it."""
    kept = await app.regrouping.merge(id, sent.into, actor=actor)
    return IncidentReference(id=kept)


@router.post("/incidents/{id}/split")
@needs("responder")
async def split(
    app: AppDep, id: IncidentId, sent: AlertsToSplit, actor: EditorDep
) -> IncidentReference:
    """Move some of an incident's alerts to a new incident."""
    new = await app.regrouping.split(id, sent.alerts, actor=actor)
    return IncidentReference(id=new)


@router.get("/incidents/{id}/handover", response_class=MarkdownResponse)
@needs("viewer")
async def handover(app: AppDep, id: IncidentId) -> str:
    """Get an incident's handover note in Markdown: what is known, was tried, and is next."""
    return await asyncio.to_thread(documents.handover, await app.live.view(id))


@router.get("/incidents/{id}/postmortem", response_class=MarkdownResponse)
@needs("viewer")
async def postmortem(app: AppDep, id: IncidentId) -> str:
    """Get a Markdown draft of an incident's postmortem, to edit and import again."""
    return await app.live.postmortem(id)
