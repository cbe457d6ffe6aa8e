"""How long the insights report takes at 10,000 records, from the ledger to JSON or HTML.

The records are the given history's, enlarged, with drawn services, impacts, triggers, a failed
remedy and three action items each.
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
from oncall_memory.insights.report import Scope
from oncall_memory.insights.wording import render_page
from oncall_memory.records.models import ActionItem, Incident, Remedy, Trigger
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
                "remedies": [Remedy(action=draw.choice(real).title, outcome="FAILED")],
                "action_items": [ActionItem(text=other.title) for other in draw.sample(real, 3)],
            }
        )
        for one in enlarged(real, size)
    ]


async def seconds(work: Callable[[], Awaitable[object]]) -> tuple[float, float]:
    """Time the work on the clock, and on this process's processor."""
    clock, processor = time.perf_counter(), time.process_time()
    await work()
    return time.perf_counter() - clock, time.process_time() - processor


async def measure(app: App, records: list[Incident], later: list[Incident]) -> None:
    async def figures(**scope: object) -> str:
        return (await app.insights(Scope(**scope), 100)).model_dump_json()

    async def page() -> str:
        return render_page(await app.insights(Scope(), 100))

    await app.transfer.take(records, actor=Actor())
    times = {
        "The first request, which loads the records": [await seconds(figures)],
        "The next, while they are compared": [await seconds(figures)],
        "Until they have been compared": [await seconds(app.recurring.grouping)],
    }
    for name, work in {
        "The figures": figures,
        "The HTML file": page,
        "One service in one year": lambda: figures(service="service-7", since=date(2024, 1, 1)),
        "The action items of a service": lambda: app.action_items.find(service="service-7"),
    }.items():
        times[name] = [await seconds(work) for _ in range(REPEATS)]
    ticked = times["The figures, just after an item is ticked"] = []
    added = times["The figures, just after an incident is added"] = []
    for promise, record in zip(await app.action_items.all(), later, strict=False):
        await app.action_items.change(promise.key, {"status": "done"}, actor=Actor())
        ticked.append(await seconds(figures))
        await app.transfer.take([record], actor=Actor())
        added.append(await seconds(figures))
    rows = [
        [name, *(f"{median(column):.2f}" for column in zip(*found, strict=True))]
        for name, found in times.items()
    ]
    table([f"At {len(records):,} records", "Seconds", "Of the processor"], rows)


def main(folder: Path, history: Path) -> None:
    async def run() -> None:
        async with open_app(Settings(home=folder), hindsight=False) as app:
            records = records_of(history, SIZE + REPEATS)
            await measure(app, records[:SIZE], records[SIZE:])

    asyncio.run(run())
