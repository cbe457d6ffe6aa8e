"""The routes for insights, recurring failures, action items and questions to the history."""

import asyncio
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import HTMLResponse
from pydantic import ConfigDict, Field

from oncall_memory.access.models import needs
from oncall_memory.errors import InputError
from oncall_memory.insights.models import Insights, Promise, RecurringPage
from oncall_memory.insights.report import Scope
from oncall_memory.insights.wording import render_page
from oncall_memory.live import questions
from oncall_memory.records.models import (
    MAX_ITEMS,
    MAX_NAME,
    ActionItem,
    ActionStatus,
    FrozenModel,
    Item,
    Name,
    OptionalName,
)
from oncall_memory.reports.rendering import REPORT_POLICY
from oncall_memory.surfaces.http import ActorDep, AppDep, only_text

router = APIRouter(prefix="/api", tags=["insights"], dependencies=[Depends(only_text)])

NameQuery = Annotated[str | None, Query(max_length=MAX_NAME)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0)]


class PromisePage(FrozenModel):
    items: list[Promise]
    total: int


class NewActionItem(FrozenModel):
    model_config = ConfigDict(extra="forbid")

    incident_id: Name
    text: Item
    owner: OptionalName = None


class ActionItemChange(FrozenModel):
    """A new status or owner for an action item. Only the fields that are sent change."""

    model_config = ConfigDict(extra="forbid")

    status: ActionStatus | None = None
    owner: OptionalName = None


class ActionItemSaved(FrozenModel):
    decision: str | None = Field(description="The id to undo it by. Null if nothing changed.")


class FailureSplit(FrozenModel):
    """The incidents to take out of a recurring failure."""

    ids: list[Name] = Field(min_length=1, max_length=MAX_ITEMS, description="Of one failure.")


@router.get("/insights")
@needs("viewer")
async def insights(
    app: AppDep,
    since: date | None = None,
    until: date | None = None,
    service: NameQuery = None,
    listed: Annotated[int, Query(ge=1, le=10_000, description="The most for a figure.")] = 100,
    wait: Annotated[bool, Query(description="For a large history's first comparison.")] = False,
) -> Insights:
    """Get the insights report as JSON. `since` and `until` are inclusive dates in UTC."""
    return await app.insights(Scope(since, until, service), listed, wait=wait)


@router.get("/insights/report", response_class=HTMLResponse)
@needs("viewer")
async def insights_report(
    figures: Annotated[Insights, Depends(insights)], in_app: bool = False
) -> HTMLResponse:
    """Get the insights report as one HTML file. `in_app` adds the web app's links and buttons."""
    page = await asyncio.to_thread(render_page, figures, in_app=in_app)
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.post("/ask")
@needs("responder")
async def ask_history(app: AppDep, sent: questions.Question) -> questions.HistoryAnswer:
    """Answer a free-text question about past incidents, with quotations as sources."""
    return await questions.ask(sent.question, None, await app.diagnoses.history(), app.gateway)


@router.get("/action-items")
@needs("viewer")
async def action_items(
    app: AppDep,
    status: Annotated[list[ActionStatus] | None, Query(description="Repeatable.")] = None,
    owner: NameQuery = None,
    service: NameQuery = None,
    incident_id: NameQuery = None,
    older_than: Annotated[int | None, Query(ge=0, description="Days since first listed.")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> PromisePage:
    """List the action items of resolved incidents, oldest first. A repeated one is listed once."""
    found = await app.action_items.find(
        statuses=status or (),
        owner=owner,
        service=service,
        incident_id=incident_id,
        older_than=older_than,
    )
    return PromisePage(items=found[offset : offset + limit], total=len(found))


@router.post("/action-items")
@needs("responder")
async def add_action_item(app: AppDep, actor: ActorDep, sent: NewActionItem) -> ActionItemSaved:
    """Add an open action item to an incident, as a decision that can be undone."""
    item = ActionItem(text=sent.text, status="open", owner=sent.owner)
    return ActionItemSaved(decision=await app.action_items.add(sent.incident_id, item, actor=actor))


@router.patch("/action-items/{key}")
@needs("responder")
async def change_action_item(
    app: AppDep, actor: ActorDep, key: str, sent: ActionItemChange
) -> ActionItemSaved:
    """Tick, drop, reopen or assign an action item wherever it is listed. It can be undone."""
    values = sent.model_dump(exclude_unset=True, exclude=None if sent.status else {"status"})
    if not values:
        raise InputError("body: give a status or an owner", field="body")
    return ActionItemSaved(decision=await app.action_items.change(key, values, actor=actor))


@router.get("/recurring")
@needs("viewer")
async def recurring(
    app: AppDep, service: NameQuery = None, limit: Limit = 50, offset: Offset = 0
) -> RecurringPage:
    """List the failures that came, or may have come, more than once, the commonest first."""
    return (await app.recurring.find(service)).page(limit, offset)


@router.post("/recurring/split", status_code=204)
@needs("responder")
async def split_failure(app: AppDep, actor: ActorDep, split: FailureSplit) -> None:
    """Remove these incidents from the recurring failure they are grouped in. It can be undone."""
    await app.recurring.split(split.ids, actor=actor)
