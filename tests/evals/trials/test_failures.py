"""A failure of the agent or its memory is not a bad attempt, and never makes a verdict."""

import asyncio
import json
import shutil
import sys
from pathlib import Path

import pytest

from benchmarks.simulation import simulate_trials
from oncall_memory import Proposal, Result, Trial
from oncall_memory.evals.trials.folder import TrialFolder, known_reports
from oncall_memory.retrieval.keyword import KeywordMemory
from oncall_memory.settings import Settings
from tests.evals.trials.support import Doors, Echo, guess, results, run

SMALL = {"trials": 8, "sessions": 2, "runs": 3, "arms": ["memory", "none"]}


def limited(turn):
    if turn.recalled:
        raise RuntimeError(f"429 Too Many Requests, request {turn.seed}")
    return Proposal(action="go")


def trial_of(agent, task=Echo, memory=KeywordMemory):
    return Trial(task=task, agent=agent, memory=memory)


async def test_an_agent_that_fails_when_given_notes_gets_no_verdict(tmp_path):
    _, _, report = await run(tmp_path, trial_of(limited), **SMALL)
    assert report.effect.p < 0.05  # which, taken at its word, says that memory hurts
    assert (report.verdict, report.effect.doubt) == ("inconclusive", "missing_answers")
    assert [str(arm.failures) for arm in report.arms.values()] == ["24 of 48", "0 of 48"]
    assert report.arms["memory"].mean_score == 0
    assert "429 Too Many Requests" in report.warnings[0]
    assert "429 Too Many Requests" in (tmp_path / "report.html").read_text()


async def test_a_retried_trial_ends_as_if_nothing_had_failed(tmp_path):
    def flaky(turn):
        return 1 / 0 if turn.seed % 7 == 0 else guess(turn)

    design = {"trials": 1, "runs": 4}
    _, clean, _ = await run(tmp_path / "clean", trial_of(guess, Doors), **design)
    _, holed, _ = await run(tmp_path / "flaky", trial_of(flaky, Doors), **design)
    assert any(row.failure for row in holed)
    _, again, _ = await run(tmp_path / "flaky", trial_of(flaky, Doors), **design)
    assert results(again) == results(holed)
    _, mended, report = await run(tmp_path / "flaky", trial_of(guess, Doors), **design)
    assert results(mended) == results(clean)
    assert not any("failed" in warning for warning in report.warnings)


async def test_a_few_failures_leave_a_clear_verdict_standing(tmp_path):
    class Task(Echo):
        async def attempt(self, action):
            return Result(score=float(action), note=self.brief)

    def agent(turn):
        return 1 / 0 if turn.seed % 40 == 0 else Proposal(action="0.9" if turn.recalled else "0.1")

    _, _, report = await run(tmp_path, trial_of(agent, Task), **SMALL | {"trials": 10, "runs": 5})
    assert any(arm.failures.count for arm in report.arms.values())
    assert report.verdict == "helps"


class Refusing(KeywordMemory):
    async def recall(self, query):
        raise ConnectionError("the store is gone")


class Broken(Echo):
    async def attempt(self, action):
        raise ValueError("no such door")


async def hang(turn):
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("trial", "source", "said"),
    [
        (trial_of(hang), "agent", "more than 0.3 s"),
        (trial_of(lambda turn: "door-1"), "agent", "must return a Proposal"),
        (trial_of(lambda turn: sys.exit(3)), "agent", "SystemExit"),
        (trial_of(lambda turn: Proposal(action="", input_tokens="many")), "agent", "whole numbers"),
        (trial_of(guess, Doors, Refusing), "memory", "the store is gone"),
        (trial_of(guess, Broken), None, "no such door"),
    ],
)
async def test_whose_fault_it_was(tmp_path, trial, source, said):
    design = SMALL | {"trials": 1, "runs": 1}
    _, rows, _ = await run(tmp_path, trial, timeout=0.3 if trial.agent is hang else 60, **design)
    row = next(row for row in rows if row.bad)
    assert (row.status, row.score, row.failure and row.failure.source) == ("crashed", 0, source)
    assert said in row.note


@pytest.mark.parametrize(
    ("trial", "most"),
    [
        (trial_of(lambda turn: {}[f"key {turn.seed}"]), 20),
        (trial_of(lambda turn: Proposal(action="go"), Broken), 10),
        (trial_of(limited), 200),  # in the second of ten trials
    ],
)
async def test_it_stops_early_when_runs_fail_alike(tmp_path, trial, most):
    end, rows, _ = await run(tmp_path, trial)
    assert (end.state, rows[-1].note[-5:] in end.message or "429" in end.message) == (
        "paused",
        True,
    )
    assert len(rows) <= most


async def test_an_outage_that_0_1_logged_is_seen_for_one(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "formats/0.1/trial", tmp_path / "old")
    *good, last = (folder / "results.jsonl").read_text().splitlines()
    crash = {"action": None, "status": "crashed", "score": 0, "note": "It crashed: Error: 429"}
    (folder / "results.jsonl").write_text("\n".join([*good, json.dumps(json.loads(last) | crash)]))
    assert [row.failure.message for row in TrialFolder(folder).rows() if row.failure] == [
        "Error: 429"
    ]


async def test_an_interrupted_trial_is_listed(tmp_path):
    third = asyncio.Event()

    async def agent(turn):
        if len(turn.history) == 2:
            third.set()
            await hang(turn)
        return Proposal(action="go")

    running = asyncio.create_task(run(tmp_path / "out", trial_of(agent)))
    await third.wait()
    assert [report.progress.state for report in known_reports(Settings().home)] == ["running"]
    running.cancel()
    await asyncio.wait([running])
    (report,) = known_reports(Settings().home)
    assert (report.progress.reason, report.finished.count) == ("interrupted", 8)


@pytest.mark.parametrize("outage", ["10% of runs with notes", "10% of runs without memory"])
def test_failures_that_depend_on_the_arm_seldom_give_a_false_verdict(outage):
    ours, naive = simulate_trials(outage, 0.0, runs=40)
    assert ours.share("helps", "hurts") <= 0.05 < naive.share("helps", "hurts")
