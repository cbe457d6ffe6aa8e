"""Replays through batch files, with first reports, and what a judge's grades add up to."""

import json

import pytest

from oncall_memory.errors import InputError
from oncall_memory.evals.first_reports import FirstReport
from oncall_memory.evals.replay.drafts import SymptomReport
from oncall_memory.evals.replay.graders import LABEL
from oncall_memory.evals.replay.report.pooling import pool
from oncall_memory.evals.replay.report.summary import summarize, write_report
from oncall_memory.evals.replay.schedule import ReplaySource
from oncall_memory.evals.runs.progress import OutageWatch, Paused
from oncall_memory.llm.batch import BatchRequest, ReplyFile, request_lines
from oncall_memory.llm.factory import make_gateway, model_target
from oncall_memory.llm.protocol import Prompt
from oncall_memory.records.models import Incident
from testkit.histories import FAILURES, history, lines, write
from testkit.model_server import batch_error, batch_reply, error
from testkit.scripted import scripted_diagnosis
from tests.evals.replay.test_reports import load, replay, stopped, without
from tests.support.runs import case, make_run

BATCH = {"ONCALL_MODEL": "openai-compatible:scripted", "ONCALL_JUDGE_MODEL": "groq:judge"}
DISK = FAILURES["full_disk"][1]


def model(request):
    """Follows its memory, and offers a full disk as its second cause."""
    lead = {"cause": DISK, "check": "df", "fix": "Free some space", "citations": []}
    return scripted_diagnosis(request) | {"leads": [lead]}


def judge(request):
    item = json.loads(request.text)
    first, *others = (
        "correct" if cause and cause in item["true_cause"] else "wrong"
        for cause in (item["answer"], *item["other_causes"])
    )
    return {
        "reason": "-",
        "lists_alternatives": False,
        "judgement": first,
        "other_judgements": others,
    }


def test_a_batch_gives_the_verdict_of_a_live_run(command, service_settings, tmp_path, model_server):
    source = write(tmp_path / "history.jsonl", without(("category",), history(6)))
    out = tmp_path / "batch"
    arguments = ["eval", "run", source, "--arms", "memory,none,full_history", "--out"]

    def send(replies, **env):
        write(out / "replies.jsonl", replies)  # each round's file replaces the last
        ended = command(*arguments, out, "--batch", env=BATCH | env, exit_codes=[0, 4])
        return ended, lines(out / "requests.jsonl")

    ended = command(*arguments, out, "--batch", env=BATCH, exit_codes=[0, 4])
    asked = lines(out / "requests.jsonl")
    assert (ended.exit_code, len({one["custom_id"] for one in asked})) == (4, 18)
    assert not any(word in one["custom_id"] for one in asked for word in ("INC", "memory", "none"))

    model_server.respond(lambda r: judge(r) if "true_cause" in r.instructions else model(r))
    env = model_server.env() | {"ONCALL_JUDGE_MODEL": "openai-compatible:judge"}
    live = command.json(*arguments, tmp_path / "live", env=env)
    sent = [r.body for r in model_server.requests if r.body["model"] == "scripted"]
    assert sorted(map(json.dumps, sent)) == sorted(json.dumps(one["body"]) for one in asked)

    # From here on nothing is retrieved, so neither the history nor Hindsight is needed.
    source.write_text("")
    gone = {"ONCALL_HINDSIGHT_KEY": "wrong", "ONCALL_PROMPT_TOKENS": "3000"}
    late, expired, *rest = asked
    replies = [batch_reply(one, model) for one in reversed(rest)]
    other = batch_reply(rest[0], lambda request: model(request) | {"likely_root_cause": "Second"})
    ended, waiting = send([*replies, other, batch_error(expired), {"a": 1}], **gone)
    assert [one["custom_id"] for one in waiting] == [late["custom_id"], expired["custom_id"]]
    assert "1 came back as errors" in ended.stderr
    assert "from line 19" in ended.stderr
    _, judging = send([batch_reply(one, model) for one in waiting], **gone)
    assert {one["body"]["model"] for one in judging} == {"judge"}
    ended, waiting = send([batch_reply(one, judge) for one in judging], **gone)
    assert (ended.exit_code, waiting) == (0, [])

    def answers(folder):
        rows = lines(folder / "results.jsonl")
        return {(row["case"], row["arm"]): (row["prompt"], row["recommendation"]) for row in rows}

    assert answers(out) == answers(tmp_path / "live")
    report = json.loads((out / "report.json").read_text())
    assert report["effect"] == live["effect"]
    right = {name: (a["correct"], a["any_cause"]["correct"]) for name, a in report["arms"].items()}
    # The latest incident is never of the same kind, and two of the six are full disks.
    assert right == {"memory": (3, 4), "none": (0, 2), "full_history": (0, 2)}


async def test_a_batch_by_the_api_names_a_mistyped_model_and_asks_the_given_reports(
    model_api, with_model
):
    await load(model_api, history(6))
    title = FAILURES["full_disk"][0]
    reports = [{"file": f"INC-{n}", "title": f"{title}, says user {n}"} for n in (1, 4)]
    text = "\n".join(map(json.dumps, reports))
    path, status = await replay(model_api, arms=["memory"], batch=True, reports=text)
    assert (status["progress"]["reason"], status["progress"]["requests"]) == ("batch", 4)
    asked = [
        json.loads(line) for line in (await model_api.get(f"{path}/requests.jsonl")).iter_lines()
    ]
    assert all("says user" in json.dumps(one) for one in asked)

    async def send(replies):
        files = {"files": ("out.jsonl", "\r\n".join(map(json.dumps, replies)).encode("utf-16"))}
        return await model_api.post(f"{path}/replies", files=files)

    assert "holds no replies" in (await send(asked)).text
    assert "another run" in (await send([batch_error({"custom_id": "other"})])).text
    await send([batch_error(one, 404, "No such model") for one in asked])
    status = await stopped(model_api, path)
    assert (status["progress"]["reason"], status["progress"]["requests"]) == ("model", 4)
    assert "No such model" in status["progress"]["message"]

    await send([batch_error(asked[0], 400), *(batch_reply(one, model) for one in asked[1:])])
    assert (await stopped(model_api, path))["overview"]["next_steps"][0]["kind"] == "retry"
    await model_api.send_json(f"{path}/resume", {"retry_failed": True})
    assert (await stopped(model_api, path))["progress"]["requests"] == 1
    await send([batch_reply(asked[0], model)])
    status = await stopped(model_api, path)
    assert (status["progress"]["state"], status["cases"]) == ("finished", 2)
    assert [arm["failed"] for arm in status["overview"]["arms"].values()] == [0, 0]
    assert not with_model.requests


@pytest.mark.parametrize("name", ["groq:openai/gpt-oss-120b", "openai:gpt-4o", "ollama:qwen3"])
async def test_a_request_is_the_one_that_each_provider_is_sent(model_server, name):
    settings, prompt = model_server.settings(name), Prompt(instructions="Draft.", text="Down — ½")
    requests = [BatchRequest("one", prompt, SymptomReport)]
    (line,) = [json.loads(one) async for one in request_lines(model_target(settings), requests)]
    assert not model_server.requests
    await make_gateway(settings).ask(prompt, SymptomReport)
    assert line["body"] == model_server.requests[0].body


def test_a_download_that_broke_off_keeps_its_whole_lines():
    text = "".join(f"{json.dumps(batch_error({'custom_id': id}))}\n" for id in "abc")
    replies = ReplyFile.read(text[:-20].encode("utf-8-sig"))
    assert (list(replies.by_id), replies.unreadable) == (["a", "b"], [3])


async def test_a_mistyped_model_gives_no_verdict(model_api, with_model):
    await load(model_api, history(4))
    with_model.respond(error(404, "The model does not exist"))
    _, status = await replay(model_api, arms=["memory"])
    assert (status["progress"]["reason"], status["progress"]["answered"]) == ("model", 0)
    assert "The model does not exist" in status["progress"]["message"]


def test_a_folder_of_nothing_but_failures_has_no_verdict(tmp_path):
    report = write_report(make_run(tmp_path, {"memory": "F" * 8, "none": "F" * 8}))
    assert (report.standing, report.effect) == ("unanswered", None)
    assert report.reason.endswith("No reply in time.")
    assert report.next_steps[0].kind == "retry"


def test_one_arm_that_keeps_failing_pauses_the_run_and_is_not_scored():
    watch, saved = OutageWatch("It does not answer", in_one_arm=4), []
    for number in range(3):
        watch.report(number, "Too large", lambda: saved.append("memory"), "memory")
        watch.report(number, None, lambda: saved.append("none"), "none")
    with pytest.raises(Paused, match="in the memory arm: Too large"):
        watch.report(3, "Too large", lambda: saved.append("memory"), "memory")
    assert saved == ["none"] * 3


def test_a_report_is_asked_at_its_own_time_and_memory_keeps_the_records_words():
    source = ReplaySource("history", [Incident(**one) for one in history(4)])
    late = {"file": "INC-1", "occurred_at": "2020-03-15T00:00Z", "mechanism": "A full disk"}
    reports = [FirstReport(title="Slow", **late), FirstReport(title="Down", file="INC-3")]
    (fold,) = source.asking(reports).schedule("time").folds
    assert [[one.id for one in retain] for retain, _ in fold.steps()] == [
        ["INC-0", "INC-2"],
        ["INC-1"],
    ]
    assert (fold.cases[0].incident.title, fold.cases[0].incident.root_cause) == (
        "Slow",
        "A full disk",
    )
    assert fold.memory[2].title == FAILURES["full_disk"][0]
    for faulty, said in (
        ({}, "needs a `file`"),
        ({"file": "INC-9"}, "INC-9"),
        (late, "Two reports"),
    ):
        with pytest.raises(InputError, match=said):
            source.asking([*reports, FirstReport(title="Other", **faulty)])


def test_pooled_replays_give_one_verdict_and_count_an_event_once(tmp_path):
    codes = {"memory": "1111", "none": "0000"}
    folders = [
        make_run(tmp_path / id, codes, run_id=id, source=source)
        for id, source in (("a", "shop"), ("b", "bank"), ("c", "bank"))
    ]
    assert {write_report(folder).verdict for folder in folders} == {"inconclusive"}
    report = summarize(pool(folders), LABEL)
    assert (report.verdict, report.effect.events, report.arms["memory"].total) == ("helps", 8, 12)
    with pytest.raises(InputError, match="differ in model"):
        pool([*folders, make_run(tmp_path / "d", codes, model="ollama:other")])


def test_a_pooled_report_says_how_many_incidents_are_labelled_as_repeats_or_new(tmp_path):
    codes, cases = {"memory": "110", "none": "000"}, [case(n, recurring=n > 0) for n in range(3)]
    labelled = make_run(tmp_path / "a", codes, cases=cases, run_id="a", source="shop")
    unlabelled = make_run(tmp_path / "b", codes, run_id="b", source="bank")
    assert "Only" not in " ".join(write_report(labelled).summary)
    write_report(unlabelled)
    said = " ".join(summarize(pool([labelled, unlabelled]), LABEL).summary)
    assert "Only 3 of the 6 incidents are labelled" in said
    assert "On causes seen before, memory was right in 1 of 2" in said
