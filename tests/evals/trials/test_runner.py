import asyncio
import random
import threading

import pytest

from oncall_memory import Hit, Proposal, Result, Trial
from oncall_memory.evals.runs.banks import Banks
from oncall_memory.evals.runs.progress import Paused
from oncall_memory.evals.trials.sources import MemorySource
from oncall_memory.evals.trials.summary import compare_trials
from oncall_memory.retrieval.keyword import KeywordMemory
from oncall_memory.settings import Settings
from tests.evals.trials.support import Doors, Echo, guess, results, run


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


@pytest.mark.parametrize("trials", [6, 10, 30])
def test_the_verdict_on_means_holds_its_level_and_finds_a_clear_gain(trials):
    draw = random.Random(trials)

    def effects(gain):
        # Whole points have few distinct sums, so the test is exact and need not sample.
        differences = (
            [round(draw.gauss(gain, 0.05), 2) for _ in range(trials)] for _ in range(200)
        )
        return [compare_trials({"": one}, 0.02)[""] for one in differences]

    assert sum(effect.verdict in ("helps", "hurts") for effect in effects(0)) <= 10
    gains = effects(0.15)
    assert sum(e.interval.low <= 0.15 <= e.interval.high for e in gains) >= 0.93 * 200
    assert trials == 6 or sum(effect.verdict == "helps" for effect in gains) >= 0.9 * 200


def test_ten_quiet_trials_do_not_show_that_there_is_no_effect():
    verdicts = [compare_trials({"": [0.0] * count}, 0.02)[""].verdict for count in (10, 30)]
    assert verdicts == ["inconclusive", "no_meaningful_effect"]


async def test_results_do_not_depend_on_concurrency_and_it_is_a_ceiling(tmp_path):
    under_way, most = set(), []

    async def agent(turn):
        under_way.add(turn.seed)
        most.append(len(under_way))
        await asyncio.sleep(random.random() / 500)
        under_way.remove(turn.seed)
        return guess(turn)

    trial, found = Trial(task=Doors, agent=agent, memory=KeywordMemory), []
    for at_once in (1, 5):
        most.clear()
        _, rows, report = await run(
            tmp_path / str(at_once), trial, concurrency=at_once, trials=3, runs=3
        )
        assert max(most) == at_once
        found.append((results(rows), report.effect, report.comparisons))
    assert found[0] == found[1]


async def test_plain_functions_run_at_once(tmp_path):
    together = threading.Barrier(8, timeout=30)

    def agent(turn):
        together.wait()
        return Proposal(action="go")

    class Task:
        brief = "go"

        def attempt(self, action):
            return Result(score=1, note="went")

    trial = Trial(task=lambda seed: Task(), agent=agent, memory=KeywordMemory)
    _, rows, _ = await run(tmp_path, trial, concurrency=8, trials=2, sessions=2, runs=1)
    assert [row.score for row in rows] == [1] * 16


async def test_a_pause_keeps_the_runs_under_way_and_resumes(tmp_path):
    calls = []

    async def agent(turn):
        calls.append(turn)
        if len(calls) == 4:
            raise Paused("cap", "Spent.")
        await asyncio.sleep(0.01)
        return Proposal(action="go")

    trial = Trial(task=Echo, agent=agent, memory=KeywordMemory)
    design = {"trials": 1, "sessions": 2, "runs": 2, "concurrency": 4}
    end, rows, report = await run(tmp_path, trial, **design)
    assert (end.state, len(rows)) == ("paused", 3)
    assert "3 of the 16 planned" in report.reason
    end, rows, _ = await run(tmp_path, trial, **design)
    assert (end.state, len(rows), len(calls)) == ("finished", 16, 17)


async def test_an_agent_adds_its_own_note_query_and_cost(tmp_path):
    asked, kept = [], []

    class Spy(KeywordMemory):
        async def retain(self, documents):
            kept.extend(note.text for note in documents)
            await super().retain(documents)

        async def recall(self, query):
            asked.append(query.text)
            return await super().recall(query)

    def agent(turn):
        tokens = {"input_tokens": 10 + len(turn.recalled), "output_tokens": 1}
        return Proposal(action="go", note="a hunch", query="hunch", prompt="Go?", **tokens)

    trial = Trial(task=Echo, agent=agent, memory=Spy)
    _, rows, report = await run(tmp_path, trial, trials=1, sessions=2, runs=2)
    assert [text.splitlines()[1] for text in kept] == ["a hunch"] * 4
    assert [text == "hunch" for text in asked] == [False, True]  # it is wiped with the context
    assert {row.prompt.text for row in rows} == {"Go?"}
    costs = [report.arms[arm].cost for arm in ("memory", "none")]
    assert [(c.calls, c.input_tokens, c.output_tokens) for c in costs] == [(4, 44, 4), (4, 40, 4)]


class Blank(KeywordMemory):
    async def recall(self, query):
        return []


class Useless(KeywordMemory):
    async def recall(self, query):
        return [Hit(id="x", text="weather: fine", score=1)]


async def test_memories_are_compared_in_pairs_with_holms_correction(tmp_path):
    class Task(Echo):
        async def attempt(self, action):
            return Result(score=float(action), note=self.brief)

    def agent(turn):
        informed = any(note.text == turn.brief for note in turn.recalled)
        return Proposal(action=str(0.4 + 0.4 * informed + turn.seed % 10 / 100))

    made = {"memory:good": KeywordMemory, "memory:useless": Useless, "memory:blank": Blank}
    _, _, report = await run(
        tmp_path,
        Trial(task=Task, agent=agent),
        memories={arm: MemorySource(arm, make) for arm, make in made.items()},
        arms=[*made, "none"],
        sessions=2,
        runs=1,
    )
    pairs = {(one.arm, one.against): one.effect for one in report.comparisons}
    assert (report.verdict, len(pairs)) == ("helps", 5)
    rival = pairs["memory:good", "memory:useless"]
    assert (rival.verdict, rival.p_adjusted) == ("helps", pytest.approx(5 * rival.p))
    assert pairs["memory:useless", "none"].verdict == "inconclusive"
    assert pairs["memory:good", "memory:blank"].doubt == "missing_answers"
    assert report.warnings == [
        "memory:blank never recalled anything, so it did not differ from none."
    ]


async def test_a_memory_shared_between_trials_gives_no_verdict(tmp_path):
    shared = KeywordMemory()
    trial = Trial(task=Doors, agent=guess, memory=lambda: shared)
    _, _, report = await run(tmp_path, trial, trials=2, runs=2, arms=["memory", "none"])
    assert "shares a store" in report.reason
