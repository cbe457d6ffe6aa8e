"""Whole replays, by the command, on real Hindsight."""

import csv
import json
import os
import subprocess

import pytest

from oncall_memory.errors import ConflictError
from testkit.histories import FAILURES, history, lines, write
from testkit.model_server import ModelServer, daily_quota, error
from testkit.scripted import scripted_diagnosis
from testkit.server import Oncall, wait_until
from testkit.services import hindsight_client

pytestmark = pytest.mark.usefixtures("service_settings")


@pytest.fixture
def replay(tmp_path):
    """The command's arguments, and its folder."""
    out = tmp_path / "run"
    return ["eval", "run", write(tmp_path / "history.jsonl", history()), "--out", out], out


def run_banks(endpoints, home):
    """Those of this home that Hindsight still has."""
    made = {path.stem for path in (home / "run-banks").glob("*.lock")}
    with hindsight_client(endpoints) as client:
        listed = client.get("/v1/default/banks", params={"limit": 1000}).json()["banks"]
    return made & {bank["bank_id"] for bank in listed}


def test_every_arm_with_a_model(command, replay, model_server):
    arguments, out = replay
    model_server.respond(scripted_diagnosis)
    report = command.json(*arguments, "--arms", "all", "--repeats", 2, env=model_server.env())
    correct = {name: arm["correct"] for name, arm in report["arms"].items()}
    # The script repeats its first precedent, and otherwise names the first label.
    assert (correct["memory"], correct["none"], correct["none_again"]) == (20, 8, 8)
    assert correct["poisoned"] == correct["placebo"] == 2
    assert (report["baseline"], list(report["not_run"])) == ("none", ["no_reflect"])
    assert {arm["total"] for arm in report["arms"].values()} == {24}
    assert report["poisoning"]["misled"]["count"] == 6

    results = lines(out / "results.jsonl")
    for row in (row for row in results if row["arm"] == "memory"):
        number = int(row["case"].removeprefix("INC-"))
        assert row["memory_size"] == number
        assert all(int(id.removeprefix("INC-")) < number for id in row["precedents"])
    for row in (row for row in results if row["arm"] == "none"):
        assert not any(cause in row["prompt"]["text"] for _, cause in FAILURES.values())
    assert len({request.instructions for request in model_server.requests}) == 1

    (out / "report.json").unlink()
    assert command.json("eval", "report", out, env={"ONCALL_DATABASE_URL": ""}) == report
    page = (out / "report.html").read_text()
    assert "<svg" in page
    assert "<script" not in page


@pytest.mark.parametrize(("grader", "baseline"), [("label", "prior"), ("precedent", "keyword")])
def test_with_no_model_the_baseline_can_answer(command, replay, grader, baseline):
    report = command.json(*replay[0], "--grader", grader)
    assert (report["baseline"], report["arms"]["memory"]["correct"]) == (baseline, 9)
    assert command.json("list")["total"] == 0


def test_kill_9_resumes_without_repeating_calls_and_sweeps_its_bank(
    command, replay, model_server, endpoints, home, tmp_path
):
    arguments, out = replay
    arguments += ["--arms", "memory,none", "--concurrency", 1]
    model_server.respond(scripted_diagnosis)
    model_server.delay = 0.2
    env = {name: value for name, value in os.environ.items() if name.startswith("ONCALL_")}
    killed = Oncall(tmp_path, env | model_server.env())
    with killed.start(*arguments, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(model_server.requests) >= 6, "some answers are in")
        process.kill()
    assert run_banks(endpoints, home)
    assert command.json("eval", "report", out)["verdict"] == "inconclusive"
    model_server.delay = 0
    report = command.json(*arguments, env=model_server.env())
    assert report["answered"] == {"count": 24, "total": 24}
    assert len(model_server.requests) <= 25  # one may have been under way
    assert not run_banks(endpoints, home)


def test_a_quota_or_a_cap_pauses_and_a_failure_is_a_miss(command, replay, model_server):
    arguments, out = replay
    arguments += ["--arms", "memory,none", "--concurrency", 1]
    env = model_server.env()
    model_server.respond(scripted_diagnosis)
    model_server.queue(daily_quota())
    command(*arguments, env=env, exit_codes=[4])
    command(*arguments, "--max-calls", 3, env=env, exit_codes=[4])
    assert len(lines(out / "results.jsonl")) == 3
    with pytest.raises(ConflictError, match="seed was 0"):
        command(*arguments, "--seed", 1, env=env)
    model_server.queue(error(400))
    arms = command.json(*arguments, env=env)["arms"].values()
    assert (sum(arm["failed"] for arm in arms), sum(arm["total"] for arm in arms)) == (1, 24)


def test_when_every_case_leaks_it_exits_3_unless_it_is_a_lookup_test(command, replay):
    arguments = [*replay[0], "--split", "first:3"]
    command(*arguments, exit_codes=[3])
    assert not replay[1].exists()
    assert command.json(*arguments, "--allow-leaks")["lookup_test"]


def test_a_judge_and_a_person_grade_again_blind(command, replay, model_server, tmp_path):
    def judge(request):
        item = json.loads(request.text)
        right = item["true_cause"].casefold() in item["answer"].casefold()
        return {
            "reason": "-",
            "lists_alternatives": False,
            "judgement": "correct" if right else "wrong",
        }

    arguments, out = replay
    model_server.respond(scripted_diagnosis)
    command(*arguments, "--arms", "memory,none", env=model_server.env())
    with ModelServer(judge) as server:
        env = {"ONCALL_JUDGE_MODEL": "openai-compatible:judge", "ONCALL_JUDGE_BASE_URL": server.url}
        report = command.json("eval", "grade", out, "--grader", "judge", env=env)
    assert not any("INC-" in r.text or "memory" in r.text for r in server.requests)
    assert [(pair["agreed"], pair["total"]) for pair in report["agreement"]] == [(19, 24)]

    sheet = tmp_path / "sheet.csv"
    command("eval", "sheet", out, "--out", sheet)
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines(keepends=True)))
    assert "arm" not in rows[0]
    column = next(name for name in rows[0] if name.startswith("judgement"))
    with sheet.open("w", newline="", encoding="cp1252") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {column: "Wrong"} for row in rows)
    assert command.json("eval", "grade", out, "--sheet", sheet)["grader"] == "label"
    assert (
        command.json("eval", "report", out, "--grader", "human")["arms"]["memory"]["correct"] == 0
    )


def test_the_regression_check(command, tmp_path):
    seen = {"title": FAILURES["full_disk"][0], "service": "edge"}
    command("import", write(tmp_path / "history.jsonl", history(3)))
    presets = [{"name": "disk", "incident": seen}, seen | {"service": "other"}]
    command("check", write(tmp_path / "presets.jsonl", presets), "--save")
    assert command.json("check")["regressions"] == []

    def faults(**env):
        result = command("check", "--json", env=env, exit_codes=[3])
        return {finding["kind"] for finding in json.loads(result.stdout)["regressions"]}

    assert faults(ONCALL_SERVICE_ALIASES="other=edge") == {"analogy_promoted"}
    leak = {"likely_root_cause": "As in INC-1", "recommended_fix": "-", "confidence": "low"}
    with ModelServer(leak | {"runbook": [], "citations": ["INC-1"]}) as model:
        assert faults(**model.env()) == {"baseline_leak"}
    command("correct", "INC-1", "-", input='{"occurred_at": "2019-01-01"}')
    assert faults() == {"wrong_date"}
    command("retire", "INC-1")
    assert faults() == {"citation_lost"}


def test_the_dfds_postmortems_get_from_import_to_a_report(command, shared_data, tmp_path):
    command("import", shared_data / "postmortems" / "dfds", "--no-wait")
    report = command.json("eval", "run", "--out", "run")
    assert (report["standing"], report["effect"]) == ("unlabelled", None)
    assert len(report["timeline"]) >= 38
    pairs = [(repeat["incident"], repeat["earlier"]) for repeat in report["repeated"]]
    place = pairs.index(("PM2021-006", "PM2021-005"))
    assert (report["repeated"][place]["shown"], report["repeated"][place]["confirmed"]) == (
        True,
        False,
    )

    command("eval", "confirm", "run", input="\n" * place + "y\nq\n")
    report = command.json("eval", "run", "--out", "run")
    assert (report["standing"], report["verdict"]) == ("verdict", "inconclusive")
    assert report["repeated"][place]["confirmed"]
    assert report["arms"]["memory"]["total"] == 1


def test_the_spelling_of_a_category_changes_nothing(command, tmp_path):
    records = history()
    for record in records[:5]:
        record["category"] = record["category"].replace("_", " ").capitalize()
    report = command.json("eval", "run", write(tmp_path / "h.jsonl", records), "--out", "run")
    assert report["arms"]["memory"]["correct"] == 9
