"""Fifty clients for five minutes, with no pause between their requests."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.common import as_lines, read_history, table
from testkit.alerts import ALERTMANAGER, alert, group
from testkit.model_server import ModelServer
from testkit.scripted import scripted_diagnosis
from testkit.server import wait_until
from testkit.team import open_team

CLIENTS = 50
MINUTES = 5


def main(folder: Path, history: Path) -> None:
    records, statuses = read_history(history), Counter()
    with (
        ModelServer(scripted_diagnosis, delay=1) as model,
        open_team(folder, env=model.env()) as team,
    ):
        first = team.client()
        first.post("/api/import", files={"files": ("a.jsonl", as_lines(records[:1000]))})
        wait_until(
            lambda: not first.get("/api/health").json()["memory"]["index"]["pending"], "indexed"
        )
        end = time.monotonic() + 60 * MINUTES

        def work(seed: int) -> list[int]:
            draw, client, seen_statuses = random.Random(seed), team.client(), []
            while time.monotonic() < end:
                seen = draw.choice(records[1000:]).seen().model_dump(mode="json")
                calls = [("POST", "/api/precedents", seen)] * 8 + [
                    ("GET", "/api/incidents?q=s3", None)
                ] * 4
                calls += [("POST", "/api/incidents/analyze", seen)] * 4
                calls += [
                    ("POST", f"/api/incidents/{name}", seen) for name in ("compare", "resolve")
                ]
                calls += [("POST", ALERTMANAGER, group(alert(name=f"A{draw.randrange(50)}")))]
                method, path, body = draw.choice(calls)
                seen_statuses.append(client.request(method, path, json=body).status_code)
            return seen_statuses

        app, sizes = psutil.Process(team.processes["app"].pid), []
        with ThreadPoolExecutor(CLIENTS) as pool:
            jobs = [pool.submit(work, seed) for seed in range(CLIENTS)]
            for _ in range(MINUTES):
                time.sleep(60)
                sizes.append(f"{app.memory_info().rss / 1e6:.0f}")
            for job in jobs:
                statuses.update(job.result())
    table(["Status", "Responses"], sorted(statuses.items()))
    table(["After minute", *map(str, range(1, MINUTES + 1))], [["The server's memory, MB", *sizes]])
