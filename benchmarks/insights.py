"""How long the insights report takes at 10,000 records, from the ledger to JSON or HTML.

The records are the given history's, enlarged, with drawn services, impacts, triggers and three
action items each.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from typing import get_args

from benchmarks.common import enlarged, read_history, table
from oncall_memory.app import App, open_app
from oncall_memory.insights.page import render_page
from oncall_memory.insights.report import Scope
from oncall_memory.records.models import ActionItem, Incident, Trigger
from oncall_memory.records.revisions import Actor
from oncall_memory.settings import Settings

SIZE = 10_000
REPEATS = 5


def records_of(history: Path, size: int) -> list[Incident]:
    draw, real = random.Random(0), read_history(history)
    return [
        one.model_copy(
            update={
                "service": f"service-{draw.randrange(40)}",
                "occurred_at": one.occurred_at + timedelta(hours=draw.randrange(2_000)),
                "resolved_at": None,
                "impact_minutes": draw.choice([None, draw.randrange(5, 600)]),
                "trigger": draw.choice([None, *get_args(Trigger)]),
                "action_items": [ActionItem(text=other.title) for other in draw.sample(real, 3)],
            }
        )
        for one in enlarged(real, size)
    ]


async def seconds(work: Callable[[], Awaitable[object]]) -> float:
    started = time.perf_counter()
    await work()
    return time.perf_counter() - started


async def measure(app: App, records: list[Incident]) -> None:
    async def figures(**scope: object) -> str:
        return (await app.insights(Scope(**scope), 100)).model_dump_json()

    async def page() -> str:
        return render_page(await app.insights(Scope(), 100))

    await app.transfer.take(records, actor=Actor())
    rows = [
        ["The first request, which loads the records", await seconds(figures)],
        ["The next, while they are compared", await seconds(figures)],
        ["Until they have been compared", await seconds(app.recurring.grouping)],
    ]
    for name, work in {
        "The figures": figures,
        "The HTML file": page,
        "One service in one year": lambda: figures(service="service-7", since=date(2024, 1, 1)),
        "The action items of a service": lambda: app.action_items.find(service="service-7"),
    }.items():
        rows.append([name, median([await seconds(work) for _ in range(REPEATS)])])
    after = []
    for promise in (await app.action_items.all())[:REPEATS]:
        await app.action_items.change(promise.key, {"status": "done"}, actor=Actor())
        after.append(await seconds(figures))
    rows.append(["The figures, just after a change", median(after)])
    table([f"At {len(records):,} records", "Seconds"], [(name, f"{s:.2f}") for name, s in rows])


def main(folder: Path, history: Path) -> None:
    async def run() -> None:
        async with open_app(Settings(home=folder), hindsight=False) as app:
            await measure(app, records_of(history, SIZE))

    asyncio.run(run())
