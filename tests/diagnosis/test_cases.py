"""Invented reports that release 0.1 got wrong. Each file is a list of steps."""

import json
from pathlib import Path

import pytest

from tests.support.api import open_api

CASES = Path(__file__).with_name("cases")


@pytest.fixture
def play(service_settings, model_server, monkeypatch):
    """Takes a file's steps, and returns the diagnosis that they end in."""

    async def run(name):
        steps = [step for one in json.loads((CASES / name).read_bytes()) for step in one.items()]
        if said := dict(steps).get("model_says"):
            model_server.respond({"runbook": [], **said})
            for variable, value in model_server.env().items():
                monkeypatch.setenv(variable, value)
        async with open_api() as api:
            for record in (body for kind, body in steps if kind == "resolve"):
                await api.resolve(record)
            return await api.analyze(dict(steps)["analyze"])

    return run


def flagged(answer, kind):
    return [flag["subject"] for flag in answer["flags"] if flag["kind"] == kind]


async def test_citing_a_look_alike_does_not_make_an_answer_high(play):
    answer = (await play("contradicted-memory.json"))["recommendation"]
    assert (answer["model_confidence"], answer["confidence"]) == ("high", "medium")


async def test_a_log_line_that_is_in_no_input_is_flagged(play):
    answer = (await play("invented-log-line.json"))["recommendation"]
    assert flagged(answer, "invented_quotation") == ["deadlock detected on table carts"]
    assert answer["confidence"] == "low"


async def test_chinese_titles_that_share_only_the_services_name_do_not_match(play):
    found = await play("cjk-false-match.json")
    assert {precedent["grade"] for precedent in found["precedents"]} == {"low"}
    assert found["recommendation"]["confidence"] == "low"


@pytest.mark.parametrize(
    ("name", "failed"),
    [
        ("failed-remedy-reworded.json", "Restart the billing pods"),
        ("one-of-two-failed-acts.json", "Scaled up, then restarted the pods"),
    ],
)
async def test_a_failed_remedy_in_other_words_is_warned_of(play, name, failed):
    answer = (await play(name))["recommendation"]
    assert failed in answer["recommended_fix"].partition("[Warning: ")[2]
    assert answer["confidence"] != "high"


async def test_the_error_counts_before_the_frames(play):
    found = await play("frames-drown-the-error.json")
    assert found["precedents"][0]["id"] == "TB-A"
    assert found["recommendation"]["citations"][:1] == ["TB-A"]
    assert "Delete the drafts" in found["recommendation"]["recommended_fix"]


async def test_not_oomkilled_is_no_sign_of_an_oom(play):
    found = await play("negated-signature.json")
    answer = found["recommendation"]
    assert answer["confidence"] != "high"
    assert "OOMKilled" not in " ".join(r for r in found["precedents"][0]["reasons"] if "Same" in r)
    shown = [cause["against"] for cause in (answer, *answer["leads"]) if cause["citations"]]
    assert all("OOMKilled" in text for text in shown)


async def test_pages_on_the_sample_history(service_settings):
    pages = [json.loads(line) for line in (CASES / "sample-pages.jsonl").read_text().splitlines()]
    wrong = []
    async with open_api(demo=True) as api:
        for page in pages:
            relevant = set(page.pop("relevant"))
            answer = (await api.analyze(page))["recommendation"]
            offered = {id for cause in (answer, *answer["leads"]) for id in cause["citations"]}
            if relevant.isdisjoint(offered) if relevant else answer["confidence"] == "high":
                wrong.append(page["title"])
    assert wrong == []
