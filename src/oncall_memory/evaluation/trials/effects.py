"""Replay's test and interval for per-trial means, and what failed runs leave of a verdict."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from oncall_memory.evaluation.rendering import Effect, Interval
from oncall_memory.evaluation.stats import FEWEST_EVENTS, Pair, compare_family, difference_interval

Name = TypeVar("Name")

# With fewer, a large gain that comes in one trial in ten would too often not have shown at all.
FEWEST_FOR_NO_EFFECT = 30


class Lead(NamedTuple):
    """One arm's lead in one trial, and the least and most that it might be had no run failed."""

    seen: float
    least: float
    most: float


def compare_leads(family: Mapping[Name, Sequence[Lead]], margin: float) -> dict[Name, Effect]:
    """Compare with Holm's correction, and withhold any verdict that failed runs could change."""
    seen = {name: [lead.seen for lead in leads] for name, leads in family.items()}
    effects = compare_trials(seen, margin)
    unsure = {name for name, leads in family.items() if any(x.least < x.most for x in leads)}
    if not unsure:
        return effects
    # A small p that comes of failures must not ease Holm's correction for the others.
    sure = seen | {name: [0.0] * len(seen[name]) for name in unsure}
    for name, leads in family.items():
        if len(leads) < FEWEST_EVENTS:
            continue
        extremes = {tuple(lead.least for lead in leads), tuple(lead.most for lead in leads)}
        verdicts = {compare_trials({**sure, name: e}, margin)[name].verdict for e in extremes}
        if verdicts != {effects[name].verdict}:
            effects[name] = withheld(effects[name])
    return effects


def withheld(effect: Effect) -> Effect:
    return effect.model_copy(update={"verdict": "inconclusive", "doubt": "missing_answers"})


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
