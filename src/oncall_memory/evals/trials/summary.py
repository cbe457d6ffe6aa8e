"""Computes an agent trial's report. Statistics count whole repetitions, not single attempts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product
from statistics import fmean
from typing import NamedTuple, TypeVar

from oncall_memory.evals.runs.shapes import Cost, Count, Effect, Interval
from oncall_memory.evals.runs.statistics import (
    FEWEST_EVENTS,
    Pair,
    compare_family,
    difference_interval,
)
from oncall_memory.evals.trials import explain
from oncall_memory.evals.trials.arms import BASELINE, TrialArmName, arm_named
from oncall_memory.evals.trials.rows import (
    ArmComparison,
    Measure,
    RunRow,
    Tally,
    TrialArmReport,
    TrialDesign,
    TrialFacts,
    TrialManifest,
    TrialReport,
    note_id,
)
from oncall_memory.llm.protocol import Usage

Name = TypeVar("Name")

# With fewer, a large gain that comes in one trial in ten would too often not have shown at all.
FEWEST_FOR_NO_EFFECT = 30

Rows = Sequence[RunRow]


class _LeadRange(NamedTuple):
    """How much one agent variant outscored another: as observed, at worst and at best.

    The bounds allow for any score that attempts lost to a breakdown might have had.
    """

    seen: float
    least: float
    most: float


def _compare_leads(
    family: Mapping[Name, Sequence[_LeadRange]], margin: float
) -> dict[Name, Effect]:
    """Test each named list of score differences, with Holm's correction over them.

    A result is made inconclusive if the runs that failed could have changed it.
    """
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
            effects[name] = _withheld(effects[name])
    return effects


def _withheld(effect: Effect) -> Effect:
    return effect.model_copy(update={"verdict": "inconclusive", "doubt": "missing_answers"})


def compare_trials(family: Mapping[Name, Sequence[float]], margin: float) -> dict[Name, Effect]:
    """Test each named list of per-trial score differences, with Holm's correction over them.

    `difference_interval` pads a sample with +1 and -1, which suits right-or-wrong answers. Means of
    many runs differ by far less, so here the padding is scaled to the largest difference seen, and
    to at least twice the margin.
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


def summarize(manifest: TrialManifest, rows: Rows) -> TrialReport:
    """Compute an agent trial's report from its runs, which must be in session and run order."""
    design, trials = manifest.design, _by_trial(rows)
    complete = [trials[number] for number in design.whole(rows)]
    arms = {arm: _arm_report(design, arm, rows) for arm in design.arms}
    unfit = {arm: why for arm in design.memories if (why := _why_untested(design, arm, rows))}
    obstacle = explain.obstacle(design, rows)

    def compare(*pairs: tuple[str, str], first: bool = False) -> dict[tuple[str, str], Effect]:
        leads = {pair: [_lead(t, *pair, design.measure, first) for t in complete] for pair in pairs}
        return {
            pair: _withheld(effect) if not first and (obstacle or unfit.keys() & pair) else effect
            for pair, effect in _compare_leads(leads, design.margin).items()
        }

    memory, *rivals = design.memories
    (effect,) = compare((memory, BASELINE)).values()
    (control,) = compare((memory, BASELINE), first=True).values()
    others = compare(
        *combinations(design.memories, 2),
        *((rival, BASELINE) for rival in rivals),
        *((memory, arm) for arm in design.arms if arm not in (*design.memories, BASELINE)),
    )
    return TrialReport(
        verdict=effect.verdict,
        reason=explain.reason(design, arms, effect, obstacle or unfit.get(memory)),
        grader=design.measure,
        margin=design.margin,
        **{name: getattr(manifest, name) for name in TrialFacts.model_fields},
        finished=Count(count=len(rows), total=design.planned),
        effect=effect,
        control=control,
        comparisons=[ArmComparison(arm=a, against=b, effect=one) for (a, b), one in others.items()],
        arms=arms,
        warnings=explain.warnings(manifest, arms, unfit),
        limits=explain.limits(manifest, arms, control),
        terms=explain.terms(manifest),
    )


def _lead(trial: Rows, arm: str, other: str, measure: Measure, first: bool) -> _LeadRange:
    ours, theirs = (_range(trial, name, measure, first) for name in (arm, other))
    return _LeadRange(ours[1] - theirs[1], ours[0] - theirs[2], ours[2] - theirs[0])


def _range(trial: Rows, arm: str, measure: Measure, first: bool) -> tuple[float, float, float]:
    """Return an agent's (lowest possible, observed, highest possible) score in the variant `arm`.

    The bounds allow for attempts that broke down, which scored 0 but might have scored 1. It scores
    the sessions after the first, or with `first` only that one.
    """
    rows = [row for row in trial if row.arm == arm]
    measured = [row for row in rows if (row.session == 1) == first]
    seen = _measure(measured, measure) or 0.0
    missed = sum(bool(row.failure) for row in measured)
    shifted = 0
    if not first and arm_named(arm).spans_sessions:
        shifted = sum(bool(row.failure) for row in rows) - missed
    if measure in ("mean_score", "good_runs"):
        share = 1 / len(measured)
        return max(0, seen - shifted * share), seen, min(1, seen + (missed + shifted) * share)
    if not (missed or shifted):
        return seen, seen, seen
    return (seen if measure == "best_score" and not shifted else 0), seen, 1


def _why_untested(design: TrialDesign, arm: str, rows: Rows) -> str | None:
    """Say why the agent's memory went untested, as when it recalled nothing, or return None."""
    later = [row for row in rows if row.arm == arm and row.session > 1]
    steps = product(range(1, design.sessions + 1), range(1, design.runs + 1))
    made_at = {note_id(*step): step for step in steps}
    name = arm[0].upper() + arm[1:] if ":" not in arm else arm
    if any(made_at.get(id, (0, 0)) >= row.step for row in later for id in row.recalled):
        return (
            f"{name} recalled notes of runs that were not yet made, so it shares a store with "
            "another arm or trial. Its factory must make an empty one each time."
        )
    if any(not row.failure for row in later) and not any(row.recalled for row in later):
        return f"{name} never recalled anything, so it did not differ from {BASELINE}."
    return None


def _arm_report(design: TrialDesign, arm: TrialArmName, every: Rows) -> TrialArmReport:
    ceilings = {n: max(row.score for row in trial) for n, trial in _by_trial(every).items()}
    rows = [row for row in every if row.arm == arm]
    later = [row for row in rows if row.session > 1]
    repeated, trials = _repeated_failures(rows), _by_trial(later)
    sessions = range(1, design.sessions + 1)
    failures = [row.failure for row in rows if row.failure]
    given = Count.of(bool(row.recalled) for row in later)
    calls = [row.usage for row in rows if row.prompt or row.usage != Usage()]
    scores = defaultdict(list)
    for row in rows:
        scores[row.session, row.run].append(row.score)
    return TrialArmReport(
        **dict(_tally(later, repeated)),
        description=arm_named(arm).description,
        sessions=[_tally([row for row in rows if row.session == s], repeated) for s in sessions],
        by_trial=[_measure(trials.get(n + 1, ()), design.measure) for n in range(design.trials)],
        curve=[_mean(scores[s, run + 1]) for s in sessions for run in range(design.runs)],
        headroom=_mean(ceilings[row.trial] - row.score for row in later),
        cost=Cost.of(calls).model_copy(update={"seconds": sum(row.seconds for row in rows)}),
        memory_seconds=sum(row.memory_seconds for row in rows),
        failures=Count(count=len(failures), total=len(rows)),
        first_failure=next(iter(failures), None),
        given_notes=given if arm_named(arm).remembers else None,
    )


def _tally(rows: Rows, repeated: set[tuple[int, int, int]]) -> Tally:
    trials = _by_trial(rows).values()
    return Tally(
        runs=len(rows),
        mean_score=_mean(row.score for row in rows),
        best_score=_mean(_measure(trial, "best_score") for trial in trials),
        holdout=_mean(_measure(trial, "holdout") for trial in trials),
        bad_runs=Count.of(row.bad for row in rows),
        overfit=sum(row.status == "overfit" for row in rows),
        crashed=sum(row.status == "crashed" for row in rows),
        failed=sum(bool(row.failure) for row in rows),
        repeated_failures=sum((row.trial, row.session, row.run) in repeated for row in rows),
        trapped=Count.of(row.trapped for row in rows if row.trapped is not None),
    )


def _measure(rows: Rows, measure: Measure) -> float | None:
    """Compute a metric, such as the mean or best score, over an agent's runs. None if no data."""
    if not rows:
        return None
    best = max(rows, key=lambda row: row.score)
    return {
        "mean_score": fmean(row.score for row in rows),
        "best_score": best.score,
        "good_runs": fmean(not row.bad for row in rows),
        "holdout": best.holdout,
    }[measure]


def _repeated_failures(rows: Rows) -> set[tuple[int, int, int]]:
    """Return (trial, session, run) for each failed attempt whose approach had failed before."""
    failed, repeated = set(), set()
    for row in rows:
        if row.bad and row.approach is not None:
            if (row.trial, row.approach) in failed:
                repeated.add((row.trial, row.session, row.run))
            failed.add((row.trial, row.approach))
    return repeated


def _by_trial(rows: Rows) -> dict[int, list[RunRow]]:
    trials = defaultdict(list)
    for row in rows:
        trials[row.trial].append(row)
    return trials


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
