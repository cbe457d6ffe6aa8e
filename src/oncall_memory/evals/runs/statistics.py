"""The verdict on paired scores between 0 and 1, and how many events a verdict takes.

The unit is the event, and nothing here is random. Effects and margins are shares: 0.3 is 30 points.
`disagreement` is the mean squared difference between the arms, which for right-or-wrong answers
is the share of events on which they differ.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from oncall_memory.evals.runs.shapes import Agreement, Doubt, Effect, Interval, Verdict

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


Name = TypeVar("Name")

_DIGITS = 9  # sums that agree to this many places are the same sum
_MAX_SUMS = 500_000  # beyond this the exact test gives way to seeded sampling
_RESAMPLES = 19_999

ALPHA = 0.05
POWER = 0.8
# Before a run, assume that chance alone makes each arm win one event in ten.
CHANCE_DISAGREEMENT = 0.2
FEWEST_EVENTS = 6  # with five, even a clean sweep has p = 0.0625
_MOST_EVENTS = 10_000_000


@dataclass(frozen=True, slots=True)
class Pair:
    """The treatment's and the baseline's scores on one question. None (no answer) scores 0."""

    event: Hashable
    treated: float | None
    baseline: float | None


@dataclass(frozen=True)
class _Test:
    differences: list[float]
    p: float
    interval: Interval
    family_interval: Interval  # widened for the number of comparisons made together

    def verdict(self, p: float, margin: float) -> Verdict:
        """Classify the effect as helps, hurts, too small to matter, or inconclusive."""
        # An effect can be certain and still too small to matter, so the margin comes first.
        if -margin < self.family_interval.low and self.family_interval.high < margin:
            return "no_meaningful_effect"
        if p < ALPHA and self.interval.low > 0:
            return "helps"
        if p < ALPHA and self.interval.high < 0:
            return "hurts"
        return "inconclusive"


def compare(pairs: Sequence[Pair], margin: float) -> Effect:
    """Test whether paired scores beat their baseline. A gap within `margin` is negligible."""
    return compare_family({"": pairs}, margin)[""]


def compare_family(family: Mapping[Name, Sequence[Pair]], margin: float) -> dict[Name, Effect]:
    """Run several named paired tests, with Holm's correction for multiple comparisons."""
    tests = [_scenarios(pairs, len(family)) for pairs in family.values()]
    observed = _holm([scenarios[0].p for scenarios in tests])
    largest = _holm([max(test.p for test in scenarios) for scenarios in tests])
    return {
        name: _effect(scenarios, p, largest_p, margin)
        for name, scenarios, p, largest_p in zip(family, tests, observed, largest, strict=True)
    }


def _scenarios(pairs: Sequence[Pair], family: int) -> list[_Test]:
    """Run the paired test as scored, and again with missing scores favouring each side.

    `family` is the number of comparisons that are made together.
    """
    missing = any(pair.treated is None or pair.baseline is None for pair in pairs)
    tests = []
    for treated, baseline in [(0, 0), (1, 0), (0, 1)] if missing else [(0, 0)]:
        differences = _event_means(
            (pair.event, _or(pair.treated, treated) - _or(pair.baseline, baseline))
            for pair in pairs
        )
        interval = difference_interval(differences)
        widened = interval if family == 1 else difference_interval(differences, ALPHA / family)
        tests.append(_Test(differences, sign_flip_p(differences), interval, widened))
    return tests


def _effect(scenarios: list[_Test], p: float, largest_p: float, margin: float) -> Effect:
    test = scenarios[0]
    differences = test.differences
    verdict = observed = test.verdict(p, margin)
    doubt: Doubt | None = None
    if not differences:
        doubt = "no_data"
    elif verdict == "inconclusive":
        could_settle = any(s.verdict(s.p, margin) != verdict for s in scenarios[1:])
        doubt = "missing_answers" if could_settle else "too_few_events"
    elif any(scenario.verdict(largest_p, margin) != verdict for scenario in scenarios):
        verdict, doubt = "inconclusive", "missing_answers"
    return Effect(
        verdict=verdict,
        doubt=doubt,
        events=len(differences),
        better=sum(difference > 0 for difference in differences),
        worse=sum(difference < 0 for difference in differences),
        difference=math.fsum(differences) / len(differences) if differences else 0.0,
        interval=test.interval,
        p=test.p,
        p_adjusted=p,
        events_needed=events_to_settle(differences, margin) if observed == "inconclusive" else None,
    )


def _or(score: float | None, otherwise: float) -> float:
    return otherwise if score is None else score


def _event_means(scores: Iterable[tuple[Hashable, float]]) -> list[float]:
    by_event: defaultdict[Hashable, list[float]] = defaultdict(list)
    for event, score in scores:
        by_event[event].append(score)
    return [math.fsum(values) / len(values) for values in by_event.values()]


def _holm(p_values: list[float]) -> list[float]:
    if len(p_values) < 2:
        return p_values
    from statsmodels.stats.multitest import multipletests

    return [float(p) for p in multipletests(p_values, method="holm")[1]]


def sign_flip_p(differences: Sequence[float]) -> float:
    """Compute the two-sided p-value of a sign-flip permutation test on paired differences.

    Differences of one size add up to a binomial, so the exact distribution is a short convolution
    where enumerating the signs would take 2**n steps.
    """
    import numpy as np

    sizes = Counter(round(abs(d), _DIGITS + 6) for d in differences if d)
    observed = abs(math.fsum(differences)) - 10.0**-_DIGITS
    sums, chances = np.zeros(1), np.ones(1)
    for size, count in sorted(sizes.items()):
        if len(sums) * (count + 1) > _MAX_SUMS:
            return _sampled_p(differences)
        every = np.add.outer(sums, size * np.arange(-count, count + 1, 2)).ravel()
        _, first, which = np.unique(every.round(_DIGITS), return_index=True, return_inverse=True)
        sums = every[first]
        weights = np.outer(chances, _fair_coins(count)).ravel()
        chances = np.bincount(which, weights=weights).astype(float)
    return min(1.0, float(chances[np.abs(sums) >= observed].sum()))


@cache
def _fair_coins(count: int) -> "NDArray[np.float64]":
    import numpy as np
    from scipy.stats import binom

    return np.asarray(binom.pmf(range(count + 1), count, 0.5))


def _sampled_p(differences: Sequence[float]) -> float:
    import numpy as np
    from scipy.stats import monte_carlo_test

    random = np.random.default_rng(0)
    values = np.sort([difference for difference in differences if difference])
    result = monte_carlo_test(
        values,
        lambda size: values * random.choice((-1, 1), size),
        lambda sample, axis: np.abs(sample.sum(axis=axis)),
        n_resamples=_RESAMPLES,
        batch=1_000,
        alternative="greater",
    )
    return float(result.pvalue)


def difference_interval(
    differences: Sequence[float], alpha: float = ALPHA, bound: float = 1.0
) -> Interval:
    """Compute a t confidence interval for the mean difference, clipped to ±`bound`.

    Two pseudo-observations, +1 and -1, keep it from being too narrow on small samples.
    """
    from statsmodels.stats.weightstats import DescrStatsW

    low, high = DescrStatsW([*sorted(differences), 1.0, -1.0]).tconfint_mean(alpha)
    return Interval(low=max(-bound, float(low)), high=min(bound, float(high)))


def rate_by_event(scores: Iterable[tuple[Hashable, float]]) -> tuple[float, Interval] | None:
    """Return the mean score and its Wilson interval, first averaging scores of one outage."""
    from statsmodels.stats.proportion import proportion_confint

    means = _event_means(scores)
    if not means:
        return None
    total = math.fsum(means)
    low, high = proportion_confint(total, len(means), ALPHA, method="wilson")
    return total / len(means), Interval(low=max(0.0, float(low)), high=min(1.0, float(high)))


def agreement(first: str, second: str, calls: Sequence[tuple[bool, bool]]) -> Agreement:
    """Compute Cohen's kappa for two graders. `calls` holds their pass/fail on each answer."""
    from statsmodels.stats.inter_rater import cohens_kappa

    counts = Counter(calls)
    table = [[counts[a, b] for b in (True, False)] for a in (True, False)]
    # Kappa is 0/0 when both graders only ever give one and the same judgement.
    defined = len({call for pair in counts for call in pair}) == 2
    return Agreement(
        first=first,
        second=second,
        total=len(calls),
        agreed=counts[True, True] + counts[False, False],
        only_first=counts[True, False],
        only_second=counts[False, True],
        kappa=float(cohens_kappa(table, return_results=False)) if defined else None,
    )


def events_needed(effect: float, disagreement: float | None = None) -> int:
    """Estimate how many independent incidents detect an effect of this size with 80% power.

    `disagreement` is the share of incidents on which the two compared conditions differ.
    """
    return _fewest(lambda events: _power(events, abs(effect), disagreement))


def detectable_effect(events: int) -> float | None:
    """Return the smallest effect that so many independent incidents detect with 80% power."""
    if events < FEWEST_EVENTS:
        return None
    points = bisect_left(range(101), True, lo=1, key=lambda p: _power(events, p / 100) >= POWER)
    return points / 100 if points <= 100 else None


def events_for_margin(margin: float, disagreement: float | None = None, effect: float = 0) -> int:
    """Estimate how many incidents show, with 80% power, that an effect is within ±`margin`."""
    from scipy.special import ndtr, ndtri

    variance = _variance(effect, disagreement)
    critical = ndtri(1 - ALPHA / 2)

    def power(events: int) -> float:
        room = margin - critical * math.sqrt((variance + 2 / events) / events)
        error = math.sqrt(variance / events)
        return float(ndtr((room - effect) / error) - ndtr((-room - effect) / error))

    return _fewest(power)


def events_to_settle(differences: Sequence[float], margin: float) -> int:
    """Estimate the sample size at which these paired differences would become conclusive."""
    count = len(differences)
    if not count:
        return events_for_margin(margin)
    # With the interval's two pseudo-events, so that a lucky handful promises little.
    effect = abs(math.fsum(differences)) / (count + 2)
    disagreement = (math.fsum(d * d for d in differences) + 2) / (count + 2)
    needed = min(
        events_needed(effect, disagreement), events_for_margin(margin, disagreement, effect)
    )
    return max(needed, count + 1)


def _variance(effect: float, disagreement: float | None) -> float:
    if disagreement is None:
        disagreement = min(1.0, abs(effect) + CHANCE_DISAGREEMENT)
    return max(disagreement - effect**2, 1e-9)


def _power(events: int, effect: float, disagreement: float | None = None) -> float:
    """Approximate the sign-flip test's power to detect `effect` with a sample of `events`."""
    from scipy.special import ndtr, ndtri

    variance = _variance(effect, disagreement)
    threshold = ndtri(1 - ALPHA / 2) * math.sqrt((variance + effect**2) / events)
    return float(ndtr((effect - 1 / events - threshold) / math.sqrt(variance / events)))


def _fewest(power: Callable[[int], float]) -> int:
    return bisect_left(range(_MOST_EVENTS), True, lo=FEWEST_EVENTS, key=lambda n: power(n) >= POWER)
