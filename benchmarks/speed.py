"""`oncall serve` beside stock Hindsight, on the same records, one after the other."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

import httpx
import psutil

from benchmarks.common import (
    as_lines,
    enlarged,
    read_history,
    stock_hindsight,
    stock_recall,
    stock_retain,
    table,
    timed,
)
from oncall_memory.embedded.folder import Folder
from oncall_memory.records.models import Incident
from oncall_memory.retrieval.document import to_document
from testkit.model_server import ModelServer
from testkit.server import Oncall, Server, wait_until

SIZES = (1_000, 10_000)
QUERIES = 60
STARTS = 3
IDLE_PERCENT = 20  # of a core
# Passing a window skips Hindsight's search for dates in the query, which is slow on logs.
WINDOW = {"start": "2020-01-01T00:00:00Z", "end": "2030-01-01T00:00:00Z"}
LOG_LIKE = re.compile(r"\d\d:\d\d:\d\d.*(?:ERROR|WARN|INFO)|\bat [\w.$]+\(")

Figures = dict[str, float]


def latency(ask: Callable[[Incident], object], queries: Sequence[Incident], size: int) -> Figures:
    ask(queries[0])
    times = [timed(lambda q=query: ask(q)) * 1000 for query in queries]
    with ThreadPoolExecutor(8) as clients:
        together = timed(lambda: list(clients.map(ask, [*queries, *queries])))
    return {
        f"p50 at {size:,}, ms": median(times),
        f"p95 at {size:,}, ms": quantiles(times, n=20)[-1],
        f"Eight clients at {size:,}, requests a second": 2 * len(queries) / together,
    }


def logs_of(incident: Incident) -> str:
    text = f"{incident.description}\n{incident.logs}"
    return text[text.rfind("\n", 0, LOG_LIKE.search(text).start()) + 1 :][:1500]


def measure_stock(folder: Path, records: list[Incident], queries: list[Incident]) -> list[Figures]:
    plain, windowed, retaining = {}, {}, 0.0
    with stock_hindsight(folder) as team, team.client("hindsight") as client:
        for start, size in zip((0, *SIZES), SIZES, strict=False):
            batch = records[start:size]
            texts = {record.id: to_document(record).text for record in batch}
            retaining += timed(lambda b=batch, t=texts: stock_retain(client, b, lambda r: t[r.id]))
            for figures, options in ((plain, {}), (windowed, {"temporal_window": WINDOW})):
                figures |= latency(
                    lambda q, o=options: stock_recall(client, f"{q.title}\n{logs_of(q)}", **o),
                    queries,
                    size,
                )
        plain["Memory, MB"] = (
            psutil.Process(team.processes["hindsight"].pid).memory_info().rss / 1e6
        )

        def up() -> bool:
            try:
                return client.get("/health").is_success
            except httpx.TransportError:
                return False

        starts = []
        for _ in range(STARTS):
            team.kill("hindsight")
            starts.append(timed(lambda: (team.start("hindsight"), wait_until(up, "it is up"))))
    plain |= dict.fromkeys(("Import, found by keyword, s", "Import, fully indexed, s"), retaining)
    plain |= dict.fromkeys(
        ("Second start, first precedents, s", "Second start, ready, s"), median(starts)
    )
    return [plain, windowed]


def ask(server: Server, query: Incident, route: str = "precedents") -> dict:
    seen = {"title": query.title, "service": query.service, "logs": logs_of(query)}
    return server.client.post(f"/api/{route}", json=seen).raise_for_status().json()


def take_in(
    server: Server, batch: list[Incident], query: Incident
) -> tuple[float, float, list[float]]:
    """Seconds until all is searched and until all is embedded, and of diagnoses meanwhile."""
    upload, started, meanwhile = as_lines(batch), time.perf_counter(), []
    server.client.post("/api/import", files={"files": ("a.jsonl", upload)}).raise_for_status()
    assert ask(server, query)["memory_size"] in SIZES
    searched = time.perf_counter() - started
    while server.health()["memory"]["index"]["pending"]:
        meanwhile.append(timed(lambda: ask(server, query, "incidents/analyze")))
        time.sleep(2)
    # Our own embedding of the records is part of the cost, and no queue shows it.
    process, indexed = psutil.Process(server.process.pid), time.perf_counter()
    while process.cpu_percent(interval=2) > IDLE_PERCENT:
        indexed = time.perf_counter()
    return searched, indexed - started, meanwhile


def measure_ours(folder: Path, records: list[Incident], queries: list[Incident]) -> Figures:
    oncall, figures, imports = Oncall(folder / "ours"), {}, []
    with oncall.serve() as server:
        for start, size in zip((0, *SIZES), SIZES, strict=False):
            imports.append(take_in(server, records[start:size], queries[0]))
            assert all(ask(server, query)["recalled_by"] == "hindsight" for query in queries[:3])
            figures |= latency(lambda query: ask(server, query), queries, size)
        figures["Memory, MB"] = psutil.Process(server.process.pid).memory_info().rss / 1e6
        embedded = psutil.Process(Folder(oncall.home).status().hindsight.pid).memory_info().rss
        search = {"q": "timeout", "offset": 25}
        listing = median(
            timed(lambda: server.client.get("/api/incidents", params=search)) for _ in range(9)
        )
    figures["Import, found by keyword, s"] = sum(searched for searched, _, _ in imports)
    figures["Import, fully indexed, s"] = sum(indexed for _, indexed, _ in imports)

    starts = []
    for _ in range(STARTS):
        started = time.perf_counter()
        with oncall.serve(ready=False) as server:
            assert ask(server, queries[0])["precedents"]
            first = time.perf_counter() - started
            server.wait_until_ready()
            starts.append((first, time.perf_counter() - started))
    figures["Second start, first precedents, s"] = median(first for first, _ in starts)
    figures["Second start, ready, s"] = median(ready for _, ready in starts)

    with ModelServer(delay=1) as model, oncall.serve(env=model.env()) as server:
        one, both = (
            median(timed(lambda q=q, r=route: ask(server, q, r)) for q in queries[:11])
            for route in ("incidents/analyze", "incidents/compare")
        )
    during = imports[-1][2]
    alone = {
        "/analyze with a model that takes 1 s, s": f"{one:.2f}",
        "/compare with it, s": f"{both:.2f} ({both / one:.2f} times)",
        "Diagnoses served while indexing": len(during),
        "Their median and slowest, s": f"{median(during):.2f}, {max(during):.2f}",
        "The embedded Hindsight's memory, MB": f"{embedded / 1e6:.0f}",
        "A search of the history, ms": f"{listing * 1000:.0f}",
    }
    table(["Measure", "Ours"], alone.items())
    return figures


def main(folder: Path, history: Path) -> None:
    real = read_history(history)
    queries = [r for r in real if LOG_LIKE.search(f"{r.description}\n{r.logs}")][-QUERIES:]
    asked = {query.id for query in queries}
    records = enlarged([record for record in real if record.id not in asked], SIZES[-1])
    ours = measure_ours(folder, records, queries)
    plain, windowed = measure_stock(folder, records, queries)

    def beside(name: str, theirs: Figures) -> list[str]:
        return (
            [f"{theirs[name]:.1f}", f"{ours[name] / theirs[name]:.2f}"]
            if name in theirs
            else ["", ""]
        )

    table(
        ["Measure", "Ours", "Stock", "Ratio", "Stock, no date search", "Ratio"],
        [
            [name, f"{ours[name]:.1f}", *beside(name, plain), *beside(name, windowed)]
            for name in ours
        ],
    )
