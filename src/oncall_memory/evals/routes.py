"""The routes for labelling incidents, planning a replay and reading the reports of trials.

Starting a trial runs the user's code, so only the command line can.
"""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query

from oncall_memory.access.models import needs
from oncall_memory.errors import NotFoundError
from oncall_memory.evals.replay.labels import Label, Labelled, Labeller, LabelQueue
from oncall_memory.evals.replay.plan import Plan, make_plan
from oncall_memory.evals.replay.prepare import Design
from oncall_memory.evals.replay.schedule import LEDGER, ReplaySource
from oncall_memory.evals.trials.folder import known_reports
from oncall_memory.evals.trials.rows import TrialReport
from oncall_memory.records.models import FrozenModel, Name
from oncall_memory.surfaces.http import AppDep, EditorDep

router = APIRouter(prefix="/api")


class IncidentLabel(Label):
    """A request to set an incident's symptoms, cause category or the incident that it repeats."""

    id: Name


@router.get("/labels", tags=["labels"])
@needs("viewer")
async def label_queue(
    app: AppDep,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> LabelQueue:
    """List the resolved incidents whose symptoms, category or recurrence nobody has confirmed."""
    labeller = Labeller(list(await app.diagnoses.history()))
    return await asyncio.to_thread(labeller.queue, offset=offset, limit=limit)


@router.post("/labels", tags=["labels"])
@needs("responder")
async def save_label(app: AppDep, actor: EditorDep, label: IncidentLabel) -> Labelled:
    """Save a person's labels for an incident (symptoms, category, recurrence) as an edit."""
    labeller = Labeller(list(await app.diagnoses.history()))
    decision = await app.decisions.make(
        lambda: labeller.decision(label.id, label), actor=actor, sent=label
    )
    incident = await app.ledger.get(label.id)
    warnings = labeller.warnings(incident, label)
    return Labelled(incident=incident, warnings=warnings, decision=decision)


@router.get("/plan", tags=["replays"])
@needs("viewer")
async def plan_replay(app: AppDep, design: Annotated[Design, Query()]) -> Plan:
    """Estimate a replay's usable graders, required incidents and cost without running it."""
    source = ReplaySource(LEDGER, await app.ledger.all())
    return await asyncio.to_thread(make_plan, source, design, app.settings)


class TrialList(FrozenModel):
    items: list[TrialReport]


@router.get("/trials", tags=["trials"])
@needs("viewer")
def list_trials(app: AppDep) -> TrialList:
    """List the reports of the agent memory trials in this server's data folder, newest first."""
    return TrialList(items=known_reports(app.settings.home))


@router.get("/trials/{id}", tags=["trials"])
@needs("viewer")
def trial_report(app: AppDep, id: str) -> TrialReport:
    """Get the report of one trial of an agent with and without memory."""
    for report in known_reports(app.settings.home):
        if report.run_id == id:
            return report
    raise NotFoundError("There is no such trial. Its folder may have been moved.")
