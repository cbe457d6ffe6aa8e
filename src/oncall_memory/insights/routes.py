"""The failures that came back, and what they cost."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.insights.models import RecurringPage
from oncall_memory.records.models import MAX_ITEMS, MAX_NAME, FrozenModel, Name
from oncall_memory.surfaces.http import ActorDep, AppDep, only_text

router = APIRouter(prefix="/api/recurring", tags=["incidents"], dependencies=[Depends(only_text)])


class Split(FrozenModel):
    ids: list[Name] = Field(min_length=1, max_length=MAX_ITEMS, description="Of one failure.")


@router.get("")
@needs("viewer")
async def recurring(
    app: AppDep,
    service: Annotated[str | None, Query(max_length=MAX_NAME)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> RecurringPage:
    """Failures that came, or may have come, more than once. The commonest first."""
    return (await app.recurring.find(service)).page(limit, offset)


@router.post("/split", status_code=204)
@needs("responder")
async def split_failure(app: AppDep, actor: ActorDep, split: Split) -> None:
    """Say that these members are not the same failure as the others, as a decision."""
    await app.recurring.split(split.ids, actor=actor)
