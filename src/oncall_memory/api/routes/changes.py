"""Deploys and other changes."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query

from oncall_memory.api.deps import ActorDep, AppDep, only_text
from oncall_memory.incidents import MAX_NAME
from oncall_memory.incidents.changes import NewChange, RecentChange

router = APIRouter(prefix="/api/changes", tags=["changes"], dependencies=[Depends(only_text)])


@router.post("")
async def record(
    app: AppDep,
    change: NewChange,
    actor: ActorDep,
    idempotency_key: Annotated[str | None, Header(max_length=MAX_NAME)] = None,
) -> RecentChange:
    """Record a change. Diagnoses of its service list it for the next 24 hours."""
    return await app.changes.record(change, actor=actor, key=idempotency_key)


@router.get("")
async def latest(
    app: AppDep,
    service: Annotated[str | None, Query(max_length=MAX_NAME)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> list[RecentChange]:
    """Newest first."""
    return await app.changes.latest(service, limit)


@router.delete("/{id}", status_code=204)
async def delete(app: AppDep, id: str) -> None:
    """Remove one that was recorded by mistake. Saved diagnoses keep what they listed."""
    await app.changes.delete(id)
