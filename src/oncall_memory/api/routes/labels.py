"""Labelling the ledger's incidents for a replay."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query

from oncall_memory.api.deps import AppDep, CallerDep, ExpectedRevision
from oncall_memory.evaluation.replay import Label, Labelled, Labeller, LabelQueue
from oncall_memory.incidents import Name

router = APIRouter(prefix="/api/labels", tags=["labels"])


class IncidentLabel(Label):
    id: Name
    author: Name | None = None


@router.get("")
async def label_queue(
    app: AppDep,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> LabelQueue:
    """The resolved incidents whose symptoms, category or recurrence nobody has confirmed."""
    labeller = Labeller(list(await app.diagnoses.history()))
    return await asyncio.to_thread(labeller.queue, offset=offset, limit=limit)


@router.post("")
async def save_label(
    app: AppDep, caller: CallerDep, label: IncidentLabel, expected_revision: ExpectedRevision = None
) -> Labelled:
    """Save a person's answers about one incident, as a correction."""
    labeller = Labeller(list(await app.diagnoses.history()))
    changes = labeller.changes(label.id, label)
    incident = await app.ledger.correct(
        label.id, changes, actor=caller.or_named(label.author), expected_revision=expected_revision
    )
    return Labelled(
        incident=incident,
        warnings=labeller.warnings(incident, changes),
        undo=labeller.undoing(label.id, changes),
    )
