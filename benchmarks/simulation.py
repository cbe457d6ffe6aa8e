"""How often the verdict is wrong on simulated runs whose truth is known."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from oncall_memory.evals.runs.statistics import Pair, compare
from oncall_memory.evals.trials.rows import RunFailure, RunRow, TrialDesign, TrialManifest
from oncall_memory.evals.trials.summary import compare_trials, summarize

MARGIN = 0.1
SIZES = (10, 50, 200)


def independent(random, incidents, effect, agreeing=0.0):
    """Each incident is an event. In a share of them, one draw decides both arms."""
    ours, theirs = random.random((2, incidents))
    theirs = np.where(random.random(incidents) < agreeing, ours, theirs)
    return np.arange(incidents), ours < 0.5 + effect / 2, theirs < 0.5 - effect / 2


def agreeing(random, incidents, effect):
    return independent(random, incidents, effect, agreeing=0.8)


def clustered(random, incidents, effect):
    """Events of one to six records, each repeating its event's outcome four times in five."""
    events = np.repeat(np.arange(incidents), random.integers(1, 7, incidents))[:incidents]
    _, *shared = independent(random, incidents, effect)
    _, *own = independent(random, incidents, effect)
    repeats = random.random(incidents) < 0.8
    return events, *(np.where(repeats, a[events], b) for a, b in zip(shared, own, strict=True))


def skewed(random, incidents, effect):
    """
    Events of five records. Memory usually wins one of them and now and then loses all five.

    The mean is zero but the differences are not symmetric, which the sign-flip test assumes.
    """
    assert effect == 0
    events, first = np.arange(incidents) // 5, np.arange(incidents) % 5 == 0
    misled = (random.random(incidents) < 1 / 6)[events]
    return events, first & ~misled, misled


@dataclass(frozen=True)
class Tally:
    runs: int
    verdicts: Counter
    covered: int

    def share(self, *verdicts):
        return sum(self.verdicts[verdict] for verdict in verdicts) / self.runs

    @property
    def coverage(self):
        return self.covered / self.runs


def simulate(history, incidents, effect, runs=1000, seed=0):
    random = np.random.default_rng(
        [seed, incidents, round(effect * 100), *history.__name__.encode()]
    )
    results = []
    for _ in range(runs):
        events, ours, theirs = history(random, incidents, effect)
        leads = np.bincount(events, weights=ours.astype(int) - theirs).astype(int)
        sizes = np.bincount(events)
        results.append(_compared(tuple(sorted(zip(sizes.tolist(), leads.tolist(), strict=True)))))
    covered = sum(one.interval.low <= effect <= one.interval.high for one in results)
    return Tally(runs, Counter(one.verdict for one in results), covered)


@cache
def _compared(events):
    """The product's own comparison. Runs with the same events, by size and lead, share it."""
    pairs = [
        Pair(event, float(record < lead), float(record < -lead))
        for event, (size, lead) in enumerate(events)
        for record in range(size)
    ]
    return compare(pairs, MARGIN)


TRIAL = TrialManifest(
    run_id="simulated",
    task="learning",
    proposer="own",
    design=TrialDesign(arms=["memory", "none"]),
)
_FAILED = {"status": "crashed", "score": 0, "failure": RunFailure(source="agent", message="429")}

# The chance that a run fails, given its arm, its session and the score that it would have had.
OUTAGES = {
    "None": lambda arm, session, score: 0,
    "1% of runs with notes": lambda arm, session, score: 0.01 * (arm == "memory" and session > 1),
    "10% of runs with notes": lambda arm, session, score: 0.1 * (arm == "memory" and session > 1),
    "Every run with notes": lambda arm, session, score: arm == "memory" and session > 1,
    "10% of runs without memory": lambda arm, session, score: 0.1 * (arm == "none"),
    "Half of memory's good runs": lambda arm, session, score: (
        0.5 * (arm == "memory" and score > 0.6)
    ),
    "Memory's first session": lambda arm, session, score: 0.9 * (arm == "memory" and session == 1),
}


def learning_trial(random, effect, outage):
    """An agent that improves with each note in its context, so a failure also hurts later runs.

    Memory adds `effect` when it holds a session's notes, and less when it holds fewer.
    """
    design, rows = TRIAL.design, []
    for trial, arm in product(range(1, design.trials + 1), design.arms):
        held = 0
        for session in range(1, design.sessions + 1):
            gain, known = effect * min(1, held / design.runs) * (arm == "memory"), 0
            for run in range(1, design.runs + 1):
                score = min(1, max(0, random.normal(0.35 + 0.03 * known + gain, 0.15)))
                fields = {"status": "ok", "score": round(score, 2), "failure": None}
                if random.random() < outage(arm, session, score):
                    fields = _FAILED
                else:
                    known += 1
                place = {"trial": trial, "arm": arm, "session": session, "run": run}
                notes = {"history": [], "recalled": ["note"] * (arm == "memory" and held > 0)}
                rows.append(RunRow(**place, **notes, **fields, seed=0, action="", note=""))
            held += known
    return rows


def simulate_trials(outage, effect, runs=200, seed=0):
    """The product's verdicts, and those that scoring each failure as 0 and no more would give."""
    random = np.random.default_rng([seed, round(effect * 100), *outage.encode()])
    verdicts, naive = Counter(), Counter()
    for _ in range(runs):
        report = summarize(TRIAL, learning_trial(random, effect, OUTAGES[outage]))
        verdicts[report.verdict] += 1
        leads = np.subtract(*(arm.by_trial for arm in report.arms.values())).tolist()
        naive[compare_trials({"": leads}, TRIAL.design.margin)[""].verdict] += 1
    return Tally(runs, verdicts, 0), Tally(runs, naive, 0)


def trials_table():
    print("| True effect | Runs that fail | Right | False | False if failures only scored 0 |")
    print("|---:|---|---:|---:|---:|")
    for effect, outage in product((0.0, 0.1), OUTAGES):
        ours, naive = simulate_trials(outage, effect)
        right = "helps" if effect else "no_meaningful_effect"
        false = {"helps", "hurts", "no_meaningful_effect"} - {right}
        shares = (ours.share(right), ours.share(*false), naive.share(*false))
        print(f"| {effect * 100:.0f} | {outage} | {' | '.join(f'{s:.1%}' for s in shares)} |")


def main(_, __):
    cells = [(h, n, 0.0) for h in (independent, agreeing, clustered, skewed) for n in SIZES]
    cells += [(h, 200, 0.1) for h in (independent, agreeing)]
    cells += [(independent, n, 0.3) for n in (10, 50, 100, 200)]
    cells += [(clustered, n, 0.3) for n in SIZES]

    print("| True effect | History | Incidents | `helps` | `hurts` | No effect | Coverage |")
    print("|---:|---|---:|---:|---:|---:|---:|")
    for history, incidents, effect in cells:
        tally = simulate(history, incidents, effect)
        shares = [*map(tally.share, ("helps", "hurts", "no_meaningful_effect")), tally.coverage]
        row = [f"{effect * 100:.0f}", history.__name__, incidents, *(f"{s:.1%}" for s in shares)]
        print("| " + " | ".join(map(str, row)) + " |")
    print()
    trials_table()
