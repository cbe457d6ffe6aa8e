"""Several processes on one Postgres, laid out and started as compose.yaml says."""

import json
import shutil
import signal
import subprocess

import pytest
import yaml

from benchmarks.faults import storm
from testkit.alerts import ALERTMANAGER, group
from testkit.histories import history, lines, write
from testkit.model_server import HANG, ModelServer
from testkit.scripted import scripted_diagnosis
from testkit.server import wait_until
from testkit.services import clean_environment, require_program
from testkit.team import COMPOSE, KEY, TOKEN, open_team
from tests.support.api import POOL, POOL_RESOLVED

pytestmark = pytest.mark.slow


def test_compose_accepts_the_file_and_insists_on_a_token(tmp_path):
    def config(variables):
        (tmp_path / ".env").write_text(variables)
        command = [require_program("docker-compose"), "config"]
        options = {"env": clean_environment(), "capture_output": True, "text": True}
        return subprocess.run(command, cwd=tmp_path, **options)

    shutil.copy(COMPOSE, tmp_path)
    others = "POSTGRES_PASSWORD=p\nONCALL_HINDSIGHT_KEY=k\n"
    assert "set ONCALL_TOKEN" in config(others).stderr
    services = yaml.safe_load(config(f"{others}ONCALL_TOKEN=t\nGROQ_API_KEY=g").stdout)["services"]
    assert all("healthcheck" in service for service in services.values())
    assert [name for name, service in services.items() if "ports" in service] == ["app"]
    assert services["worker"]["environment"]["GROQ_API_KEY"] == "g"


@pytest.fixture(scope="module")
def model():
    with ModelServer(scripted_diagnosis) as server:
        yield server


@pytest.fixture(scope="module")
def team(tmp_path_factory, model):
    env = model.env() | {"ONCALL_LOG_LEVEL": "info", "ONCALL_RECALL_TIMEOUT": "3"}
    with open_team(tmp_path_factory.mktemp("team"), env=env) as team:
        yield team


def test_a_second_server_sees_a_write_at_once_and_logs_hold_no_secret(team):
    team.start("app-2")
    team.wait_until_healthy("app-2")
    record = POOL_RESOLVED | {"logs": "password=hunter2secret"}
    team.client().post("/api/incidents/resolve", json=record).raise_for_status()
    found = team.client("app-2").post("/api/precedents", json=POOL).json()
    assert found["precedents"][0]["id"] == "INC-1"
    team.kill("app-2")
    metrics = team.client().get("/metrics").text
    assert 'oncall_incidents{status="resolved"} 1.0' in metrics
    assert 'route="/api/incidents/resolve",status="200"} 1.0' in metrics
    logged = [json.loads(line) for line in team.output("app").splitlines()]
    assert "/api/incidents/resolve" in [line.get("route") for line in logged]
    assert not any(secret in str(logged) for secret in ("hunter2secret", TOKEN, KEY))


def test_with_hindsight_hanging_a_diagnosis_says_so(team):
    team.processes["hindsight"].send_signal(signal.SIGSTOP)
    try:
        found = team.client().post("/api/incidents/analyze", json=POOL).json()
    finally:
        team.processes["hindsight"].send_signal(signal.SIGCONT)
    assert found["recalled_by"] == "keyword"
    assert "Hindsight" in found["notes"][0]


def test_a_dead_workers_call_is_taken_over(team, model, tmp_path):
    model.queue(HANG)
    before, out = len(model.requests), tmp_path / "run"
    command = [
        "eval",
        "run",
        write(tmp_path / "h.jsonl", history(3)),
        "--arms",
        "none",
        "--out",
        out,
    ]
    with team.oncall().start(*command, stderr=subprocess.DEVNULL) as run:
        wait_until(lambda: len(lines(out / "results.jsonl")) == 5, "all but one are answered")
        team.kill("worker")
        team.start("worker")
        assert run.wait(200) == 0
    assert [row["status"] for row in lines(out / "results.jsonl")] == ["ok"] * 6
    assert len(model.requests) - before == 7


def test_an_alert_survives_the_death_of_whoever_took_it(team, model):
    model.queue(HANG)
    before = len(model.requests)
    id = team.client().post(ALERTMANAGER, json=group()).json()["id"]
    wait_until(lambda: len(model.requests) > before, "it is being diagnosed")
    for name in ("app", "worker"):
        team.kill(name)
        team.start(name)
    team.wait_until_healthy("app")
    detail = f"/api/incidents/{id}"
    assert wait_until(lambda: team.client().get(detail).json()["episode"]["diagnosis_id"], "done")


def test_kill_9_of_each_kind_of_process_loses_and_doubles_nothing(team, model):
    model.delay = 0.2
    for item in team.client().get("/api/incidents").json()["items"]:
        team.client().delete(f"/api/incidents/{item['id']}")
    tally = storm(team, rounds=4)
    assert len(tally.acknowledged) > 20
    assert (tally.lost, tally.doubled, tally.unindexed, tally.answers_lost_or_doubled) == (
        0,
        0,
        0,
        0,
    )
    assert tally.answers
    assert 500 not in tally.statuses
