"""How long /api/health takes while the server does each of its heaviest jobs."""

import json
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx

from benchmarks.common import as_lines, enlarged, read_history, table, timed
from oncall_memory.embedded.access import free_port
from oncall_memory.embedded.lease import open_services
from oncall_memory.settings import Settings
from testkit.alerts import ALERTMANAGER, alert, group
from testkit.histories import POOL
from testkit.model_server import ModelServer
from testkit.scripted import scripted_diagnosis
from testkit.server import Oncall, Server

RECORDS = 6_000
LIMIT = 1.0  # seconds


def main(folder: Path, history: Path) -> None:
    settings = Settings(home=folder / "postgres", database_url=None, hindsight_url=None)
    with open_services(settings, lambda _: None, hindsight=False) as endpoints:
        measure(folder, history, endpoints.database_url)


def measure(folder: Path, history: Path, database_url: str) -> None:
    """Hindsight is left down: embedding the records would compete for the same cores."""
    records = as_lines(enlarged(read_history(history), RECORDS))
    env = {
        "ONCALL_DATABASE_URL": database_url,
        "ONCALL_HINDSIGHT_URL": f"http://127.0.0.1:{free_port()}",
    }
    oncall, rows = Oncall(folder, env), []
    with (
        ModelServer(scripted_diagnosis) as model,
        oncall.serve(env=model.env(), ready=False) as server,
    ):
        server.client.timeout = httpx.Timeout(900)
        for name, job in _jobs(oncall, server, model, records).items():
            took, waits = _watching_health(server, job)
            rows.append((name, took, max(waits), len(waits)))
            # So that a later job's failure does not cost the figures so far.
            print(f"{name}: {max(waits):.2f} s", file=sys.stderr, flush=True)
    table(
        ["While the server handles", "That took, s", "Slowest health reply, s", "Replies"],
        [(name, f"{took:.1f}", f"{slowest:.2f}", count) for name, took, slowest, count in rows],
    )
    if slow := [name for name, _, slowest, _ in rows if slowest > LIMIT]:
        raise SystemExit(f"Health took over {LIMIT:.0f} s during: {'; '.join(slow)}.")


def _jobs(
    oncall: Oncall, server: Server, model: ModelServer, records: str
) -> dict[str, Callable[[], object]]:
    line = "2026-03-05T14:00:{:02}Z WARN pool-{} timed out after {} ms for user u{}\n"
    logs = "".join(line.format(n % 60, n % 7, n % 997, n) for n in range(370_000))[:25_000_000]
    long_list = [f"Step {n}: " + "restart the pool and wait " * 3_800 for n in range(110)]

    def call(method: str, path: str, body: object = None, **options: object) -> httpx.Response:
        return server.client.request(method, path, json=body, **options).raise_for_status()

    def load() -> None:
        call("POST", "/api/import", files={"files": ("history.jsonl", records)})
        call("POST", "/api/precedents", POOL)

    def huge_record() -> None:
        call("POST", "/api/incidents/resolve", POOL | {"id": "huge", "remedies": long_list})
        call("GET", "/api/incidents?q=restart+pool")
        call("POST", "/api/incidents/analyze", POOL)

    def paste() -> None:
        id = call("POST", "/api/incidents", POOL | {"logs": logs[:12_000_000]}).json()["id"]
        call("POST", f"/api/incidents/{id}/updates", {"logs": logs[-12_000_000:]})
        call("POST", f"/api/incidents/{id}/diagnose", {})

    def alerts() -> None:
        for number in range(200):
            id = call("POST", ALERTMANAGER, group(alert(f"host-{number}"))).json()["id"]
        call("GET", f"/api/incidents/{id}")

    def long_reply() -> None:
        model.queue("x " * 2_500_000)
        call("POST", "/api/incidents/analyze", POOL)

    def delete() -> None:
        last = json.loads(records.splitlines()[-1])["id"]
        call("POST", "/api/marks", {"seen": POOL, "relevant": {last: True}})
        call("POST", "/api/precedents", POOL)
        call("DELETE", f"/api/incidents/{last}")
        call("POST", "/api/precedents", POOL)

    def unread_exports(count: int, then: Callable[[], object]) -> None:
        with ExitStack() as stack:
            for _ in range(count):
                address = ("127.0.0.1", httpx.URL(server.url).port)
                reader = stack.enter_context(socket.create_connection(address))
                reader.sendall(b"GET /api/export HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            time.sleep(2)
            then()

    def restore() -> None:
        oncall.run("backup", "ledger.zip")
        unread_exports(1, lambda: oncall.run("restore", "ledger.zip", "--replace"))
        call("POST", "/api/precedents", POOL)

    return {
        f"An import of {RECORDS:,} records": load,
        "Deleting a record that has feedback": delete,
        "200 alerts for one incident": alerts,
        "A model's reply of 5 MB": long_reply,
        "A backup, and a restore beside an unread export": restore,
        "16 unread exports, and an alert": lambda: unread_exports(
            16, lambda: call("POST", ALERTMANAGER, group(alert(name="Other")))
        ),
        "A resolution with 25 MB of logs": lambda: call(
            "POST", "/api/incidents/resolve", {"title": "Long logs", "logs": logs}
        ),
        "A diagnosis of 25 MB of logs": lambda: call(
            "POST", "/api/incidents/analyze", POOL | {"logs": logs}
        ),
        "An open incident with 24 MB of logs, in two pastes, diagnosed": paste,
        "An 11 MB record: stored, searched and cited": huge_record,
    }


def _watching_health(server: Server, job: Callable[[], object]) -> tuple[float, list[float]]:
    waits: list[float] = []
    with ThreadPoolExecutor(1) as pool, httpx.Client(timeout=120, trust_env=False) as client:
        running = pool.submit(timed, job)
        while not (waits and running.done()):
            waits.append(timed(lambda: client.get(f"{server.url}/api/health").raise_for_status()))
            time.sleep(0.05)
        return running.result(), waits
