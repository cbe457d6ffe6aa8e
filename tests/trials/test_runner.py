import asyncio
import random
from pathlib import Path

import pytest

from oncall_memory import Proposal, Result, Trial
from oncall_memory.evaluation.runs import Banks, Paused
from oncall_memory.evaluation.trials import (
    Runner,
    TrialDesign,
    TrialManifest,
    open_folder,
    read_report,
)
from oncall_memory.evaluation.trials.folder import read_rows
from oncall_memory.evaluation.trials.summary import compare_trials
from oncall_memory.memory.keyword import KeywordMemory
from oncall_memory.settings import Settings


class Echo:
    """Its notes say which task and which turn they came from."""

    def __init__(self, seed):
        self.brief = f"task{seed}"

    async def attempt(self, action):
        return Result(score=0.5, note=f"{self.brief} {action}")


async def run(folder, trial, banks=None, timeout=60, **design):
    design = TrialDesign(**design)
    manifest = TrialManifest(run_id="t", task="test", proposer="own", design=design)
    with open_folder(folder, manifest, Settings().home):
        end = await Runner(folder, design, trial, timeout).run(banks)
    return end, read_rows(folder), read_report(folder)


async def test_each_arm_sees_only_what_it_should_and_banks_are_isolated(tmp_path, hindsight):
    turns = {}

    async def agent(turn):
        turns[turn.seed] = turn
        return Proposal(action=f"seed{turn.seed}", cites=["s01-r01", "made-up"])

    banks, before = Banks(hindsight, Settings()), set(await hindsight.banks())
    _, rows, _ = await run(
        tmp_path, Trial(task=Echo, agent=agent), banks, trials=2, sessions=2, runs=3
    )
    assert len(turns) == len(rows) == 48  # so no two share a seed
    for row in rows:
        turn, own = turns[row.seed], [r for r in rows if (r.trial, r.arm) == (row.trial, row.arm)]
        earlier = [r.note for r in own if r.session < row.session]
        today = [r.note for r in own if r.session == row.session and r.run < row.run]
        history, recalled = (
            [note.text for note in notes] for notes in (turn.history, turn.recalled)
        )
        assert history == (earlier + today if row.arm == "full_history" else today)
        if row.arm == "placebo":
            assert len(recalled) == len(earlier)
            assert not any("seed" in text for text in recalled)
        else:
            assert sorted(recalled) == (sorted(earlier) if row.arm == "memory" else [])
        assert "made-up" not in row.cites
    ours = [path.stem for path in (Settings().home / "run-banks").glob("*.lock")]
    assert not (set(await hindsight.banks()) - before) & set(ours)


async def test_9_bad_runs_of_40_against_4_in_two_trials_is_inconclusive(tmp_path):
    left = {True: 4, False: 9}

    class Task(Echo):
        async def attempt(self, action):
            return Result(score=float(action == "ok"), note=self.brief, status=action)

    async def agent(turn):
        agent.calls += 1
        remembers, later = bool(agent.calls % 2), (agent.calls - 1) % 60 >= 20
        left[remembers] -= later
        return Proposal(action="overfit" if later and left[remembers] >= 0 else "ok")

    agent.calls = 0
    trial = Trial(task=Task, agent=agent, memory=KeywordMemory)
    _, _, report = await run(
        tmp_path, trial, trials=2, arms=["memory", "none"], measure="good_runs"
    )
    assert report.verdict == "inconclusive"
    assert "4 of 40 runs were bad with memory, against 9 of 40 without" in report.reason
    assert "points" not in report.reason
    assert report.arms["none"].repeated_failures == 8


async def test_a_crash_or_time_out_is_a_bad_run_and_a_pause_resumes(tmp_path):
    async def hang():
        await asyncio.sleep(60)

    async def pause():
        raise Paused("daily_quota", "Used up.")

    steps = [lambda: 1 / 0, hang, lambda: asyncio.sleep(0, "not a proposal"), pause]

    async def agent(turn):
        return await steps.pop(0)() if steps else Proposal(action="go")

    trial = Trial(task=Echo, agent=agent, memory=KeywordMemory)
    design = {"trials": 1, "sessions": 2, "runs": 2, "timeout": 0.2}
    end, rows, report = await run(tmp_path, trial, **design)
    assert (end.state, [row.status for row in rows]) == ("paused", ["crashed"] * 3)
    assert "3 of the 16 planned" in report.reason
    end, later, _ = await run(tmp_path, trial, **design)
    assert (end.state, len(later), later[:3]) == ("finished", 16, rows)


@pytest.mark.parametrize("trials", [6, 10, 30])
def test_the_verdict_on_means_holds_its_level_and_finds_a_clear_gain(trials):
    draw = random.Random(trials)

    def effects(gain):
        differences = ([draw.gauss(gain, 0.05) for _ in range(trials)] for _ in range(200))
        return [compare_trials({"": one}, 0.02)[""] for one in differences]

    assert sum(effect.verdict in ("helps", "hurts") for effect in effects(0)) <= 10
    gains = effects(0.15)
    assert sum(e.interval.low <= 0.15 <= e.interval.high for e in gains) >= 0.93 * 200
    assert trials == 6 or sum(effect.verdict == "helps" for effect in gains) >= 0.9 * 200


def test_the_documented_example_runs(oncall):
    root = Path(__file__).parents[2]
    example = (root / "examples" / "guess.py").read_text()
    assert example in (root / "docs" / "trials.md").read_text()
    (oncall.folder / "guess.py").write_text(example)
    report = oncall.json("trial", "run", "--task", "guess:trial", "--out", "guess", "--trials", 1)
    assert report["finished"] == {"count": 120, "total": 120}
    refused = oncall.run("trial", "run", "--task", "guess:agent", "--out", "other", check=False)
    assert "not an oncall_memory.Trial" in refused.stderr


def test_ten_quiet_trials_do_not_show_that_there_is_no_effect():
    verdicts = [compare_trials({"": [0.0] * count}, 0.02)[""].verdict for count in (10, 30)]
    assert verdicts == ["inconclusive", "no_meaningful_effect"]
