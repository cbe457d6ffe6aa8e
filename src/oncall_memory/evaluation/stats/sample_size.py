"""
How many events a verdict takes. Effects and margins are shares: 0.3 is 30 points.

`disagreement` is the mean squared difference between the arms, which for right-or-wrong answers
is the share of events on which they differ.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

ALPHA = 0.05
POWER = 0.8
# Before a run, assume that chance alone makes each arm win one event in ten.
CHANCE_DISAGREEMENT = 0.2
FEWEST_EVENTS = 6  # with five, even a clean sweep has p = 0.0625
_MOST_EVENTS = 10_000_000


def events_needed(effect: float, disagreement: float | None = None) -> int:
    """The events at which a true effect of this size is found four times in five."""
    return _fewest(lambda events: _power(events, abs(effect), disagreement))


def detectable_effect(events: int, disagreement: float | None = None) -> float | None:
    """The smallest effect, in whole points, that this many events find four times in five."""
    if events < FEWEST_EVENTS:
        return None
    points = bisect_left(
        range(101), True, lo=1, key=lambda p: _power(events, p / 100, disagreement) >= POWER
    )
    return points / 100 if points <= 100 else None


def events_for_margin(margin: float, disagreement: float | None = None, effect: float = 0) -> int:
    """The events at which the whole interval lies within the margin four times in five."""
    from scipy.special import ndtr, ndtri

    variance = _variance(effect, disagreement)
    critical = ndtri(1 - ALPHA / 2)

    def power(events: int) -> float:
        room = margin - critical * math.sqrt((variance + 2 / events) / events)
        error = math.sqrt(variance / events)
        return float(ndtr((room - effect) / error) - ndtr((-room - effect) / error))

    return _fewest(power)


def events_to_settle(differences: Sequence[float], margin: float) -> int:
    """The events in all that would likely give some verdict, if the present pattern holds."""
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


def _power(events: int, effect: float, disagreement: float | None) -> float:
    """A normal approximation, corrected for the test's discreteness."""
    from scipy.special import ndtr, ndtri

    variance = _variance(effect, disagreement)
    threshold = ndtri(1 - ALPHA / 2) * math.sqrt((variance + effect**2) / events)
    return float(ndtr((effect - 1 / events - threshold) / math.sqrt(variance / events)))


def _fewest(power: Callable[[int], float]) -> int:
    return bisect_left(range(_MOST_EVENTS), True, lo=FEWEST_EVENTS, key=lambda n: power(n) >= POWER)
