"""From the rows of a trial to its report. The unit is the trial, never the run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from oncall_memory.evaluation.rendering import Cost, Count, Effect, Interval
from oncall_memory.evaluation.stats import FEWEST_EVENTS, Pair, compare_family, difference_interval
from oncall_memory.evaluation.trials import explain
from oncall_memory.evaluation.trials.arms import ARMS, TrialArm
from oncall_memory.evaluation.trials.report import Tally, TrialArmReport, TrialReport
from oncall_memory.evaluation.trials.rows import Measure, RunRow, TrialManifest

Rows = Sequence[RunRow]

_COPIED = ("run_id", "created_at", "task", "proposer", "score_name", "trap", "design")


def summarize(manifest: TrialManifest, rows: Rows) -> TrialReport:
    design = manifest.design
    whole = len(design.arms) * design.sessions * design.runs
    complete = [trial for trial in _by_trial(rows).values() if len(trial) == whole]

    def leads(other: TrialArm, *, first: bool = False) -> list[float]:
        def value(trial: Rows, arm: TrialArm) -> float:
            chosen = [row for row in trial if row.arm == arm and (row.session == 1) == first]
            return _measure(chosen, design.measure) or 0.0

        return [value(trial, "memory") - value(trial, other) for trial in complete]

    effect = compare_trials({"": leads("none")}, design.margin)[""]
    obstacle = explain.obstacle(design, rows)
    if obstacle:
        effect = effect.model_copy(update={"verdict": "inconclusive", "doubt": "missing_answers"})
    others = {arm: leads(arm) for arm in design.arms if arm not in ("memory", "none")}
    ceilings = {number: max(r.score for r in trial) for number, trial in _by_trial(rows).items()}
    arms = {arm: _arm(manifest, arm, rows, ceilings) for arm in design.arms}
    control = compare_trials({"": leads("none", first=True)}, design.margin)[""]
    return TrialReport(
        verdict=effect.verdict,
        reason=explain.reason(design, arms, effect, obstacle),
        grader=design.measure,
        margin=design.margin,
        **{name: getattr(manifest, name) for name in _COPIED},
        finished=Count(count=len(rows), total=design.planned),
        effect=effect,
        control=control,
        secondary=compare_trials(others, design.margin),
        arms=arms,
        limits=explain.limits(manifest, arms, control),
    )


def _arm(
    manifest: TrialManifest, arm: TrialArm, every: Rows, ceilings: Mapping[int, float]
) -> TrialArmReport:
    design = manifest.design
    rows = [row for row in every if row.arm == arm]
    later = [row for row in rows if row.session > 1]
    repeated, trials = _repeated_failures(rows), _by_trial(later)
    sessions = range(1, design.sessions + 1)
    scores = defaultdict(list)
    for row in rows:
        scores[row.session, row.run].append(row.score)
    return TrialArmReport(
        **dict(_tally(later, repeated)),
        description=ARMS[arm].description,
        sessions=[_tally([row for row in rows if row.session == s], repeated) for s in sessions],
        by_trial=[_measure(trials.get(n + 1, ()), design.measure) for n in range(design.trials)],
        curve=[_mean(scores[s, run + 1]) for s in sessions for run in range(design.runs)],
        headroom=_mean(ceilings[row.trial] - row.score for row in later),
        cost=Cost(
            calls=sum(row.prompt is not None for row in rows),
            input_tokens=sum(row.usage.input_tokens for row in rows),
            output_tokens=sum(row.usage.output_tokens for row in rows),
            seconds=sum(row.seconds for row in rows),
        ),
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
        repeated_failures=sum((row.trial, row.session, row.run) in repeated for row in rows),
        trapped=Count.of(row.trapped for row in rows if row.trapped is not None),
    )


def _measure(rows: Rows, measure: Measure) -> float | None:
    """Of one arm in one trial."""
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
