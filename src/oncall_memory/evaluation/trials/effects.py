"""Replay's test and interval, for per-trial means."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from oncall_memory.evaluation.rendering import Effect, Interval
from oncall_memory.evaluation.stats import FEWEST_EVENTS, Pair, compare_family, difference_interval

Name = TypeVar("Name")

# With fewer, a large gain that comes in one trial in ten would too often not have shown at all.
FEWEST_FOR_NO_EFFECT = 30


def compare_trials(family: Mapping[Name, Sequence[float]], margin: float) -> dict[Name, Effect]:
    """Each sequence holds one difference a trial.

    A right-or-wrong answer differs by 1, and so do replay's two pseudo-events. Means of many runs
    differ by far less, so here the pseudo-events are as large as the largest difference seen, and
    at least twice the margin.
    """
    unit = max([2 * margin, *(abs(d) for differences in family.values() for d in differences)])
    scaled = {
        name: [Pair(trial, difference / unit, 0) for trial, difference in enumerate(differences)]
        for name, differences in family.items()
    }
    effects = compare_family(scaled, margin / unit)
    return {name: _unscaled(effect, family[name], unit) for name, effect in effects.items()}


def _unscaled(effect: Effect, differences: Sequence[float], unit: float) -> Effect:
    scaled = difference_interval([d / unit for d in differences], bound=1 / unit)
    interval = Interval(low=scaled.low * unit, high=scaled.high * unit)
    effect = effect.model_copy(
        update={"difference": effect.difference * unit, "interval": interval}
    )
    if effect.verdict == "no_meaningful_effect" and effect.events < FEWEST_FOR_NO_EFFECT:
        more = {"doubt": "too_few_events", "events_needed": FEWEST_FOR_NO_EFFECT}
        effect = effect.model_copy(update={"verdict": "inconclusive", **more})
    if effect.events >= FEWEST_EVENTS:
        return effect
    too_few = {
        "verdict": "inconclusive",
        "doubt": "too_few_events" if effect.events else "no_data",
        "interval": Interval(low=-1, high=1),  # so few say next to nothing of the spread
        "events_needed": max(effect.events_needed or 0, FEWEST_EVENTS),
    }
    return effect.model_copy(update=too_few)
