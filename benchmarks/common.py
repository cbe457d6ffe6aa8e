"""What the benchmarks share: their records, stock Hindsight, and how they print."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from oncall_memory.imports.reader import read_paths
from oncall_memory.records.models import Incident
from testkit.team import Team, open_team

BANK = "/v1/default/banks/stock"


def read_history(path: Path) -> list[Incident]:
    """Masked, and oldest first."""
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Give --history; docs/benchmarks.md says what it is.")
    dated = (found.masked() for found in read_paths([path]).incidents if found.occurred_at)
    return sorted(dated, key=lambda incident: (incident.occurred_at, incident.id))


def enlarged(history: Sequence[Incident], count: int) -> list[Incident]:
    """Past the real records, each has one's title and halves of two others' descriptions."""
    draw, records = random.Random(0), list(history[:count])
    while len(records) < count:
        one, first, second = draw.sample(history, 3)
        halves = first.description[: len(first.description) // 2]
        halves += second.description[len(second.description) // 2 :]
        changes = {"id": f"mixed-{len(records)}", "description": halves, "duplicate_of": None}
        records.append(one.model_copy(update=changes))
    return records


def as_lines(records: Iterable[Incident]) -> str:
    return "".join(f"{record.model_dump_json(exclude_defaults=True)}\n" for record in records)


@contextmanager
def stock_hindsight(folder: Path) -> Iterator[Team]:
    """Keyless, with none of our speed-ups, and a bank with its default strategies."""
    (folder / "stock").mkdir()
    with open_team(folder / "stock", ["hindsight"], {"ONCALL_HINDSIGHT_STOCK": "1"}) as team:
        yield team


def stock_retain(client: httpx.Client, records: Sequence[Incident], text: Callable) -> None:
    for start in range(0, len(records), 50):
        items = [
            {"content": text(r), "document_id": r.id, "timestamp": r.occurred_at.isoformat()}
            for r in records[start : start + 50]
        ]
        client.post(f"{BANK}/memories", json={"items": items}).raise_for_status()


def stock_recall(client: httpx.Client, query: str, **options: Any) -> list[str]:
    request = {"query": query, "min_scores": {"semantic": 0}, **options}
    found = client.post(f"{BANK}/memories/recall", json=request).raise_for_status().json()
    return list(dict.fromkeys(result["document_id"] for result in found["results"]))


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
