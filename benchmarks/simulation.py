"""How often the verdict is wrong on simulated runs whose truth is known."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from oncall_memory.evaluation.stats import Pair, compare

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
