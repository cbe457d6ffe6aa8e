"""What a replay of the ledger could show, before it is started."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query

from oncall_memory.api.deps import AppDep
from oncall_memory.evaluation.replay import Design, Plan, Source, make_plan

router = APIRouter(prefix="/api/plan", tags=["replays"])


@router.get("")
async def plan_replay(app: AppDep, design: Annotated[Design, Query()]) -> Plan:
    """The usable graders, what the others lack, the incidents needed and the cost."""
    source = Source("ledger", await app.ledger.all())
    return await asyncio.to_thread(make_plan, source, design, app.settings)
