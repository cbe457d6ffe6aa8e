"""Whole replays, by the real command, on real Hindsight."""

import csv
import json
import subprocess

import pytest

from testkit.histories import FAILURES, history, lines, write
from testkit.model_server import ModelServer, daily_quota, error
from testkit.scripted import scripted_diagnosis
from testkit.server import wait_until
from testkit.services import hindsight_client


@pytest.fixture
def replay(oncall, tmp_path):
    """The command's arguments, and its folder."""
    out = tmp_path / "run"
    return ["eval", "run", write(tmp_path / "history.jsonl", history()), "--out", out], out


def run_banks(endpoints, oncall):
    """Those of this home that Hindsight still has."""
    made = {path.stem for path in (oncall.home / "run-banks").glob("*.lock")}
    with hindsight_client(endpoints) as client:
        listed = client.get("/v1/default/banks", params={"limit": 1000}).json()["banks"]
    return made & {bank["bank_id"] for bank in listed}


def test_every_arm_with_a_model(oncall, replay, model_server):
    command, out = replay
    model_server.respond(scripted_diagnosis)
    report = oncall.json(*command, "--arms", "all", "--repeats", 2, env=model_server.env())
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
    assert oncall.json("eval", "report", out, env={"ONCALL_DATABASE_URL": ""}) == report
    page = (out / "report.html").read_text()
    assert "<svg" in page
    assert "<script" not in page


@pytest.mark.parametrize(("grader", "baseline"), [("label", "prior"), ("precedent", "keyword")])
def test_with_no_model_the_baseline_can_answer(oncall, replay, grader, baseline):
    report = oncall.json(*replay[0], "--grader", grader)
    assert (report["baseline"], report["arms"]["memory"]["correct"]) == (baseline, 9)
    assert oncall.json("list")["total"] == 0


def test_kill_9_resumes_without_repeating_calls_and_sweeps_its_bank(
    oncall, replay, model_server, endpoints
):
    command, out = replay
    command += ["--arms", "memory,none", "--concurrency", 1]
    model_server.respond(scripted_diagnosis)
    model_server.delay = 0.2
    with oncall.start(*command, env=model_server.env(), stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(model_server.requests) >= 6, "some answers are in")
        process.kill()
    assert run_banks(endpoints, oncall)
    assert oncall.json("eval", "report", out)["verdict"] == "inconclusive"
    model_server.delay = 0
    report = oncall.json(*command, env=model_server.env())
    assert report["answered"] == {"count": 24, "total": 24}
    assert len(model_server.requests) <= 25  # one may have been under way
    assert not run_banks(endpoints, oncall)


def test_a_quota_or_a_cap_pauses_and_a_failure_is_a_miss(oncall, replay, model_server):
    command, out = replay
    command += ["--arms", "memory,none", "--concurrency", 1]
    options = {"env": model_server.env(), "check": False}
    model_server.respond(scripted_diagnosis)
    model_server.queue(daily_quota())
    assert oncall.run(*command, **options).returncode == 4
    assert oncall.run(*command, "--max-calls", 3, **options).returncode == 4
    assert len(lines(out / "results.jsonl")) == 3
    assert "seed was 0" in oncall.run(*command, "--seed", 1, **options).stderr
    model_server.queue(error(400))
    arms = oncall.json(*command, **options)["arms"].values()
    assert (sum(arm["failed"] for arm in arms), sum(arm["total"] for arm in arms)) == (1, 24)


def test_when_every_case_leaks_it_exits_3_unless_it_is_a_lookup_test(oncall, replay):
    command = [*replay[0], "--split", "first:3"]
    assert oncall.run(*command, check=False).returncode == 3
    assert not replay[1].exists()
    assert oncall.json(*command, "--allow-leaks")["lookup_test"]


def test_a_judge_and_a_person_grade_again_blind(oncall, replay, model_server, tmp_path):
    def judge(request):
        item = json.loads(request.text)
        right = item["true_cause"].casefold() in item["answer"].casefold()
        return {
            "reason": "-",
            "lists_alternatives": False,
            "judgement": "correct" if right else "wrong",
        }

    command, out = replay
    model_server.respond(scripted_diagnosis)
    oncall.run(*command, "--arms", "memory,none", env=model_server.env())
    with ModelServer(judge) as server:
        env = {"ONCALL_JUDGE_MODEL": "openai-compatible:judge", "ONCALL_JUDGE_BASE_URL": server.url}
        report = oncall.json("eval", "grade", out, "--grader", "judge", env=env)
    assert not any("INC-" in r.text or "memory" in r.text for r in server.requests)
    assert [(pair["agreed"], pair["total"]) for pair in report["agreement"]] == [(19, 24)]

    sheet = tmp_path / "sheet.csv"
    oncall.run("eval", "sheet", out, "--out", sheet)
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines(keepends=True)))
    assert "arm" not in rows[0]
    column = next(name for name in rows[0] if name.startswith("judgement"))
    with sheet.open("w", newline="", encoding="cp1252") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {column: "Wrong"} for row in rows)
    assert oncall.json("eval", "grade", out, "--sheet", sheet)["grader"] == "label"
    assert oncall.json("eval", "report", out, "--grader", "human")["arms"]["memory"]["correct"] == 0


def test_the_regression_check(oncall):
    seen = {"title": FAILURES["full_disk"][0], "service": "edge"}
    oncall.run("import", write(oncall.folder / "history.jsonl", history(3)))
    presets = [{"name": "disk", "incident": seen}, seen | {"service": "other"}]
    oncall.run("check", write(oncall.folder / "presets.jsonl", presets), "--save")
    assert oncall.json("check")["regressions"] == []

    def faults(**env):
        result = oncall.run("check", "--json", env=env, check=False)
        assert result.returncode == 3
        return {finding["kind"] for finding in json.loads(result.stdout)["regressions"]}

    assert faults(ONCALL_SERVICE_ALIASES="other=edge") == {"analogy_promoted"}
    leak = {"likely_root_cause": "As in INC-1", "recommended_fix": "-", "confidence": "low"}
    with ModelServer(leak | {"runbook": [], "citations": ["INC-1"]}) as model:
        assert faults(**model.env()) == {"baseline_leak"}
    oncall.run("correct", "INC-1", "-", input='{"occurred_at": "2019-01-01"}')
    assert faults() == {"wrong_date"}
    oncall.run("retire", "INC-1")
    assert faults() == {"citation_lost"}


def test_the_dfds_postmortems_get_from_import_to_a_report(oncall, shared_data, tmp_path):
    oncall.run("import", shared_data / "postmortems" / "dfds", "--no-wait")
    report = oncall.json("eval", "run", "--out", "run")
    assert (report["standing"], report["effect"]) == ("unlabelled", None)
    assert len(report["timeline"]) >= 38
    pairs = [(repeat["incident"], repeat["earlier"]) for repeat in report["repeated"]]
    place = pairs.index(("PM2021-006", "PM2021-005"))
    assert (report["repeated"][place]["shown"], report["repeated"][place]["confirmed"]) == (
        True,
        False,
    )

    oncall.run("eval", "confirm", "run", input="\n" * place + "y\nq\n")
    report = oncall.json("eval", "run", "--out", "run")
    assert (report["standing"], report["verdict"]) == ("verdict", "inconclusive")
    assert report["repeated"][place]["confirmed"]
    assert report["arms"]["memory"]["total"] == 1


def test_the_spelling_of_a_category_changes_nothing(oncall, tmp_path):
    records = history()
    for record in records[:5]:
        record["category"] = record["category"].replace("_", " ").capitalize()
    report = oncall.json("eval", "run", write(tmp_path / "h.jsonl", records), "--out", "run")
    assert report["arms"]["memory"]["correct"] == 9
