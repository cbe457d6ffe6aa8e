"""Replays of the ledger through the API: with no labels, from prose, and when models fail."""

import asyncio
import json
import random

import pytest

from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.cli import grade as grade_command
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.grading.human import graded_items, next_item, record, take_back
from oncall_memory.evals.replay.grading.service import grade
from oncall_memory.evals.replay.report.status import read_status
from oncall_memory.evals.replay.report.summary import follow_grader, write_report
from oncall_memory.evals.runs.progress import Paused
from oncall_memory.llm.factory import make_gateway
from oncall_memory.llm.rate_limit import RateLimit
from oncall_memory.records.models import Incident
from oncall_memory.records.revisions import Actor
from testkit.histories import FAILURES, history, lines, write
from testkit.model_server import ModelServer, error
from testkit.scripted import scripted_diagnosis
from testkit.server import eventually
from tests.support.api import open_api
from tests.support.runs import RIGHT_CAUSE, make_run, result


def without(names, records):
    return [{name: value for name, value in one.items() if name not in names} for one in records]


async def load(api, records):
    await api.oncall.transfer.take([Incident(**one) for one in records], actor=Actor())


async def stopped(api, path):
    async def status():
        found = await api.read(path)
        return found["progress"]["state"] != "running" and found

    found = await eventually(status, "the replay stops")
    folder = RunFolder(api.oncall.settings.home / path[5:])
    await eventually(lambda: not folder.is_running(), "it lets go")
    return found


async def replay(api, **design):
    path = f"/api/replays/{(await api.send_json('/api/replays', design))['id']}"
    return path, await stopped(api, path)


def ruling(right):
    return {
        "reason": "-",
        "lists_alternatives": False,
        "judgement": "correct" if right else "wrong",
    }


async def test_with_no_labels_repeats_are_proposed_and_the_report_follows_the_answers(api):
    await load(api, without(("category", "duplicate_of"), history(6)))
    path, _ = await replay(api)
    report = await api.read(f"{path}/report")
    assert (report["standing"], report["effect"]) == ("unlabelled", None)
    assert report["headline"] == "3 of 6 incidents may repeat an earlier one"
    assert [(r["incident"], r["earlier"], r["shown"]) for r in report["repeated"]] == [
        (f"INC-{n + 3}", f"INC-{n}", True) for n in range(3)
    ]
    assert [day["status"] for day in report["timeline"]] == ["abstained"] * 3 + ["ok"] * 3

    await api.send_json("/api/labels", {"id": "INC-4", "not_the_same_as": "INC-1"})
    linked = await api.send_json("/api/labels", {"id": "INC-3", "duplicate_of": "INC-0"})
    report = await api.read(f"{path}/report")
    assert [(r["incident"], r["confirmed"]) for r in report["repeated"]] == [
        ("INC-3", True),
        ("INC-5", False),
    ]
    assert (report["standing"], report["effect"]["events"]) == ("verdict", 1)
    assert "Waiting will not settle it" in report["reason"]  # one repeat in half a year
    assert "not blind" in (await api.read(f"{path}/grading"))["not_blind"]

    await api.send_json(f"/api/decisions/{linked['decision']}/undo", None)
    assert (await api.read(f"{path}/report"))["standing"] == "unlabelled"


async def test_answers_that_are_no_repeats_are_counted_beside_those_that_are(api):
    await load(api, without(("category", "duplicate_of"), history(5)))
    path, status = await replay(api)
    assert "false alarms" not in " ".join(status["overview"]["summary"])
    for later, earlier in (("INC-3", "INC-0"), ("INC-4", "INC-1")):
        await api.send_json("/api/labels", {"id": later, "not_the_same_as": earlier})
    report = await api.read(f"{path}/report")
    assert report["headline"] == "No repeat was found among 5 incidents"
    assert "Of its answers, 2 may be false alarms" in " ".join(report["summary"])
    assert [step["kind"] for step in report["next_steps"]] == ["label", "model"]


async def test_a_confirmed_repeat_that_leaks_is_said_to_give_no_verdict(api):
    records = without(("category", "duplicate_of"), history(4))
    records[3] |= {"duplicate_of": "INC-0", "description": records[3]["root_cause"]}
    await load(api, records)
    overview = (await replay(api))[1]["overview"]
    assert overview["headline"] == "1 of 4 incidents repeats an earlier one"
    assert "already tells the cause" in overview["reason"]


@pytest.fixture
def admitted(monkeypatch):
    """Sets a limit per minute, and lists the calls that it lets through."""
    calls, wait = [], RateLimit.wait

    async def counted(limit, tokens):
        calls.append(settle := await wait(limit, tokens))
        return settle

    monkeypatch.setenv("ONCALL_MODEL_REQUESTS_PER_MINUTE", "1000")
    monkeypatch.setattr(RateLimit, "wait", counted)
    return calls


async def test_a_judged_replay_of_write_ups_asks_audited_drafts(with_model, admitted, monkeypatch):
    def model(request):
        if "title" not in request.schema["properties"]:
            known = [cause for _, cause in FAILURES.values() if cause in request.text]
            first = min(known, key=request.text.index, default="It is overloaded")
            return scripted_diagnosis(request) | {"likely_root_cause": first}
        title, cause = next(pair for pair in FAILURES.values() if pair[1] in request.text)
        leaks = "number 5" in request.text
        return {"title": title, "description": f"{cause}." if leaks else "Customers are affected."}

    def judge(request):
        item = json.loads(request.text)
        return ruling(item["answer"] in item["true_cause"].partition("The write-up:")[2])

    records = without(("category", "duplicate_of", "root_cause"), history(6))
    for number, (one, whole) in enumerate(zip(records, history(6), strict=True)):
        one |= {"title": f"Postmortem number {number}", "retrospective": True}
        one["narrative"] = f"{whole['title']}. {whole['root_cause']}, which was the cause of it."
        one["findings"] = [{"kind": "cause", "quote": whole["root_cause"]}]
    with_model.respond(model)
    with ModelServer(judge) as server:
        monkeypatch.setenv("ONCALL_JUDGE_MODEL", "openai-compatible:judge")
        monkeypatch.setenv("ONCALL_JUDGE_BASE_URL", server.url)
        async with open_api() as api:
            await load(api, records)
            for summary, at in (("earlier deploy", "00:30"), ("the later fix", "01:30")):
                change = {"service": "edge", "summary": summary, "at": f"2020-04-01T{at}Z"}
                await api.send_json("/api/changes", change)
            path, _ = await replay(api, arms=["memory"])
            report, case = (
                await api.read(f"{path}/report"),
                await api.read(f"{path}/case", case="INC-3"),
            )
    assert len(admitted) == len(with_model.requests) + len(server.requests)
    memory = report["arms"]["memory"]
    assert (report["grader"], report["drafted"]) == ("judge", 5)
    assert [(leak["case"], leak["kind"]) for leak in report["leaks"]] == [("INC-5", "giveaway")]
    assert (memory["correct"], report["arms"]["none"]["correct"]) == (2, 0)
    assert (memory["given"]["count"], memory["given"]["total"]) == (4, 5)
    assert "model-written" in " ".join(report["warnings"])
    assert case["case"]["seen"]["title"] == FAILURES["expired_certificate"][0]
    given = {row["arm"]: row["given"] for row in case["results"]}
    assert (given["memory"][0], given["none"]) == ("INC-0", [])
    for row in case["results"]:
        assert "earlier deploy" in row["prompt"]["text"]
        assert "the later fix" not in row["prompt"]["text"]
        assert "number 3" not in row["prompt"]["text"]


async def test_a_model_that_is_down_pauses_the_run_and_an_oversized_prompt_shrinks(
    model_api, with_model
):
    await load(model_api, history(4))
    with_model.respond(error(503, retry_after=0))
    path, status = await replay(model_api, arms=["memory"], concurrency=8)
    assert (status["progress"]["state"], status["progress"]["answered"]) == ("paused", 0)
    assert "does not answer" in status["progress"]["message"]
    assert status["overview"]["standing"] == "unfinished"

    refused = []

    def picky(request):
        if "INC-2" in request.text and not refused:
            refused.append(request)
            return error(413)
        return scripted_diagnosis(request)

    with_model.respond(picky)
    await model_api.send_json(f"{path}/resume", {})
    overview = (await stopped(model_api, path))["overview"]
    assert [(arm["failed"], arm["unfinished"]) for arm in overview["arms"].values()] == [(0, 0)] * 2
    results = (await model_api.read(f"{path}/case", case="INC-3"))["results"]
    assert [row["budget_share"] for row in results] == [0.6, 0.6]


@pytest.fixture
def won(tmp_path):
    """A run that memory wins by label."""
    return make_run(tmp_path / "run", {"memory": "1" * 12, "none": "0" * 12})


@pytest.mark.parametrize(("keyword", "said"), [("111100", True), ("110000", False)])
def test_the_first_screen_says_when_keyword_search_does_as_well(tmp_path, keyword, said):
    run = make_run(tmp_path / "run", {"memory": "111000", "none": "000000", "keyword": keyword})
    assert ("keyword search did no worse" in " ".join(write_report(run).summary)) == said


async def test_a_broken_judge_replaces_no_grade_and_a_flip_is_said(won, model_server):
    async def judged(reply):
        model_server.respond(reply)
        grading = await grade(won, "judge", make_gateway(model_server.settings()), again=True)
        return grading, await asyncio.to_thread(write_report, won, "judge")

    _, report = await judged(lambda request: ruling(RIGHT_CAUSE in request.text))
    assert report.verdict == "helps"
    model_server.queue(error(400))
    grading, report = await judged(lambda request: ruling(RIGHT_CAUSE in request.text))
    assert (grading.failed, grading.ungraded, report.verdict) == (1, 0, "helps")
    with pytest.raises(Paused, match=r"does not answer.*HTTP 404"):
        await judged(error(404))
    _, report = await judged(lambda request: ruling(RIGHT_CAUSE not in request.text))
    warnings = " ".join(report.warnings)
    assert "flipped the verdict, which was “Memory helps”" in warnings
    assert "“Memory helps” by label, “Memory hurts” by judge" in warnings


def test_grading_by_command_waits_for_the_shared_limit(won, with_model, admitted, monkeypatch):
    monkeypatch.setenv("ONCALL_JUDGE_MODEL", "openai-compatible:judge")
    with_model.respond(ruling(True))
    grade_command(won.path, "judge")
    assert len(admitted) == len(with_model.requests) == 24
    assert all(admitted)


def test_the_verdict_follows_the_chosen_grader_and_a_grade_can_be_undone(won):
    while item := next_item(won, "").item:
        record(won, item.item, "wrong")
    overview = read_status(won).overview
    assert [(one.grader, one.memory.correct) for one in overview.verdicts] == [
        ("label", 12),
        ("human", 0),
    ]
    assert "changes with the grader" in " ".join(overview.warnings)
    follow_grader(won, "human")
    take_back(won, graded_items(won)[0].item)
    overview = read_status(won).overview
    assert (overview.grader, overview.standing, len(graded_items(won))) == ("human", "ungraded", 23)


def test_a_stopped_run_shows_all_that_its_folder_holds(tmp_path):
    folder = make_run(tmp_path / "run", {"memory": "1--", "none": "0--"})
    assert write_report(folder).answered.count == 2
    folder.add_results(result("c1", "memory", "1"))
    status = read_status(RunFolder(folder.path))
    assert status.overview.answered.count == status.progress.answered == 3


async def test_random_labels_do_not_make_memory_help(api):
    draw, records = random.Random(0), without(("duplicate_of",), history(12))
    await load(api, [one | {"category": draw.choice(list(FAILURES))} for one in records])
    overview = (await replay(api))[1]["overview"]
    assert (overview["grader"], overview["effect"]["events"]) == ("label", 12)
    assert overview["verdict"] != "helps"


def test_labelling_keeps_its_numbers_and_undoes(command, tmp_path):
    records = history(4)
    for one in records[2:]:
        del one["category"]
    source, out = write(tmp_path / "history.jsonl", records), tmp_path / "labelled.jsonl"
    answers = "wrong_one\nu\na_first\n1\n"
    command("eval", "label", source, "--out", out, input=answers)
    assert [one["category"] for one in lines(out)[2:]] == ["a_first", "expired_certificate"]


def test_only_memory_and_its_ablations_reflect(tmp_path):
    manifest = make_run(tmp_path, {"memory": "1"}, settings={"reflect": True}).manifest()
    reflecting = [name for name, arm in ARMS.items() if arm.value_for(manifest).reflect]
    assert reflecting == ["memory", "no_recall", "no_trap_boost", "no_signature"]


@pytest.mark.parametrize(("placebo", "is_warned"), [("1", True), ("0", False)])
def test_a_placebo_that_does_as_well_is_named_beside_the_verdict(tmp_path, placebo, is_warned):
    codes = {"memory": "1" * 20, "none": "0" * 20, "placebo": placebo * 20}
    report = write_report(make_run(tmp_path, codes))
    assert report.verdict == "helps"
    assert any("beat the placebo" in warning for warning in report.warnings) == is_warned
