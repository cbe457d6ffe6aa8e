"""The routes by which people confirm or reject the causes and fixes found in postmortems."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from oncall_memory.access.models import needs
from oncall_memory.records.models import Incident
from oncall_memory.review.decisions import ReviewDecision
from oncall_memory.review.models import ReviewQueue, ReviewTask
from oncall_memory.surfaces.http import AppDep, EditorDep, IncidentId, only_text

router = APIRouter(prefix="/api", tags=["review"], dependencies=[Depends(only_text)])


@router.get("/review")
@needs("viewer")
async def review_queue(
    app: AppDep,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> ReviewQueue:
    """List the write-ups whose suggested causes and fixes await review, newest first."""
    return await app.findings.queue(offset=offset, limit=limit)


@router.get("/incidents/{id}/review")
@needs("viewer")
async def review_task(app: AppDep, id: IncidentId) -> ReviewTask:
    """Get an incident's write-up with the causes and fixes found in it, for review."""
    return await app.findings.task(id)


@router.post("/incidents/{id}/review")
@needs("responder")
async def save_review(
    app: AppDep, actor: EditorDep, id: IncidentId, decision: ReviewDecision
) -> Incident:
    """Save which sentences of a write-up a person confirmed as the cause and the remedies.

    The other suggested sentences are rejected.
    """
    store = app.findings.store
    return await store.review(id, decision, actor=actor)


@router.post("/incidents/{id}/review/undo")
@needs("responder")
async def undo_review(app: AppDep, actor: EditorDep, id: IncidentId) -> Incident:
    """Undo the last review of an incident's cause and fixes. Later edits are kept."""
    review = await app.findings.store.last_review(id, actor)
    return (await app.decisions.undo(review, actor=actor))[0]
