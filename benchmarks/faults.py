"""kill -9 at random while records are resolved and imported and a replay runs."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import httpx

from benchmarks.common import table
from testkit.histories import history, lines
from testkit.model_server import ModelServer
from testkit.scripted import scripted_diagnosis
from testkit.server import wait_until
from testkit.team import Team, open_team

VICTIMS = ("app", "worker", "hindsight", "postgres")


@dataclass
class Tally:
    kills: Counter = field(default_factory=Counter)
    statuses: Counter = field(default_factory=Counter)
    acknowledged: list[str] = field(default_factory=list)  # titles, each sent under no id
    lost: int = 0
    doubled: int = 0
    unindexed: int = 0
    replays: int = 0
    answers: int = 0
    answers_lost_or_doubled: int = 0


class Storm:
    def __init__(self, team: Team) -> None:
        self.team, self.client, self.tally = team, team.client(), Tally()
        self.over = threading.Event()

    def insist(self, method: str, path: str, **options: object) -> httpx.Response:
        """Send it again until it is acknowledged, as a careful client would."""

        def attempt() -> httpx.Response | None:
            with suppress(httpx.TransportError):
                response = self.client.request(method, path, **options)
                self.tally.statuses[response.status_code] += 1
                return response if response.status_code < 500 else None
            return None

        return wait_until(attempt, f"{path} is answered")

    def resolve(self) -> None:
        while not self.over.wait(0.2):
            title = f"Resolved {time.monotonic_ns()}"
            options = {"json": {"title": title}, "headers": {"Idempotency-Key": title}}
            self.insist("POST", "/api/incidents/resolve", **options).raise_for_status()
            self.tally.acknowledged.append(title)

    def take_in(self, text: str) -> None:
        self.insist("POST", "/api/import", files={"files": ("a.jsonl", text)}).raise_for_status()

    def keep_importing(self) -> None:
        for batch in count():
            titles = [f"Imported {batch} {number}" for number in range(20)]
            self.take_in("\n".join(json.dumps({"title": title}) for title in titles))
            self.tally.acknowledged += titles
            if self.over.wait(3):
                return

    def replay(self) -> None:
        """One after another, each resumed until it has finished."""
        while True:
            runs = self.insist("GET", "/api/replays").json()["items"]
            state = runs[0]["progress"]["state"] if runs else "finished"
            if state == "paused":
                self.insist("POST", f"/api/replays/{runs[0]['id']}/resume")
            elif state == "finished" and runs and self.over.is_set():
                return
            elif state == "finished":
                self.insist("POST", "/api/replays", json={"arms": ["memory", "none"]})
            time.sleep(1)

    def strike(self, victim: str) -> None:
        self.team.kill(victim)
        self.tally.kills[victim] += 1
        if victim == "postgres":
            time.sleep(1)
            self.insist("GET", "/api/services")
        else:
            self.team.start(victim)
            self.team.wait_until_healthy(victim)

    def count(self) -> None:
        def caught_up() -> bool:
            health = self.insist("GET", "/api/health").json()
            return health["ready"] and not health["memory"]["index"]["pending"]

        wait_until(caught_up, "the index has caught up by itself")
        tally = self.tally
        records = [json.loads(line) for line in self.client.get("/api/export").text.splitlines()]
        copies = Counter({record["title"]: 0 for record in records})
        for record in records:
            copies[record["title"]] += len(record["revisions"])
        tally.lost = sum(not copies[title] for title in tally.acknowledged)
        tally.doubled = sum(copies[title] > 1 for title in tally.acknowledged)
        documents = "/v1/default/banks/oncall-memory/documents"
        held = self.team.client("hindsight").get(documents, params={"limit": 1}).json()["total"]
        tally.unindexed = abs(len(records) - held)
        for run in self.client.get("/api/replays").json()["items"]:
            rows = lines(self.team.oncall().home / "replays" / run["id"] / "results.jsonl")
            distinct = len({(row["case"], row["arm"]) for row in rows if row["status"] == "ok"})
            tally.replays += 1
            tally.answers += run["progress"]["planned"]
            tally.answers_lost_or_doubled += run["progress"]["planned"] + len(rows) - 2 * distinct


def storm(team: Team, rounds: int, seed: int = 0) -> Tally:
    """Each kind of process is killed equally often, in a random order and at random moments."""
    run, draw = Storm(team), random.Random(seed)
    run.take_in("\n".join(map(json.dumps, history(30))))
    victims = draw.sample(VICTIMS * (rounds // len(VICTIMS)), rounds)
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(job) for job in (run.resolve, run.keep_importing, run.replay)]
        try:
            for victim in victims:
                time.sleep(draw.uniform(1, 4))
                run.strike(victim)
        finally:
            run.over.set()
        for job in jobs:
            job.result()
    run.count()
    return run.tally


def main(folder: Path, _: Path) -> None:
    with (
        ModelServer(scripted_diagnosis, delay=0.5) as model,
        open_team(folder, env=model.env()) as team,
    ):
        tally = storm(team, 20)
    figures = vars(tally) | {"acknowledged": len(tally.acknowledged)}
    table(
        ["Measure", "Count"],
        [[name, dict(v) if isinstance(v, Counter) else v] for name, v in figures.items()],
    )
