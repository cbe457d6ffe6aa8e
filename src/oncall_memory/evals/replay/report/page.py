"""A replay's `report.html`."""

from collections.abc import Mapping

from markupsafe import Markup

from oncall_memory.evals.replay.arms import ARMS, ArmName
from oncall_memory.evals.replay.graders import GRADERS
from oncall_memory.evals.replay.report.shapes import Change, GrowthStep, ReplayReport
from oncall_memory.evals.runs.plots import DIFFERENCES, Estimate, Series, interval_plot, line_plot
from oncall_memory.evals.runs.rendering import FILTERS, percent, percent_span, points, span
from oncall_memory.evals.runs.shapes import Score
from oncall_memory.reports.rendering import render

# Harm comes first, so that a reader who stops early has seen it.
_CHANGES: dict[Change, str] = {
    "harmed": "Memory did worse",
    "helped": "Memory did better",
    "both_missed": "Both missed",
    "tied": "Tied over the repeats",
    "both_right": "Both were right",
    "not_compared": "Not compared: an answer failed, is missing or has no grade",
}


def render_page(report: ReplayReport) -> str:
    order: list[ArmName] = sorted(report.arms, key=lambda a: (a != "memory", a != report.baseline))
    groups = {
        title: cases
        for change, title in _CHANGES.items()
        if (cases := [case for case in report.cases if case.change == change])
    }
    return render(
        __package__,
        "replay.html",
        FILTERS,
        report=report,
        arms={arm: report.arms[arm] for arm in order},
        arms_plot=_scores_plot("Right answers in each arm", {a: report.arms[a] for a in order}),
        any_cause_plot=_scores_plot(
            "Right by any of three causes", {a: report.arms[a].any_cause for a in order}
        ),
        difference_plot=_difference_plot(report),
        growth_plot=_growth_plot(report.growth),
        sizes=[_sizes(step) for step in report.growth],
        groups=groups,
        grader=GRADERS[report.grader],
    )


def _scores_plot(title: str, scores: Mapping[ArmName, Score | None]) -> Markup:
    rows = []
    for name, arm in scores.items():
        if arm is None:
            continue
        note = f"{arm} · {percent(arm.rate)} ({percent_span(arm.interval)})"
        rows.append(
            Estimate(ARMS[name].label, arm.rate, arm.interval, note, tone=int(name != "memory"))
        )
    return interval_plot(title, rows)


def _difference_plot(report: ReplayReport) -> Markup | None:
    if report.effect is None:
        return None
    rows = [
        Estimate(
            f"against {arm}",
            effect.difference,
            effect.interval,
            f"{points(effect.difference)} ({span(effect.interval)})",
            tone=int(arm != report.baseline),
        )
        for arm, effect in {report.baseline: report.effect, **report.secondary}.items()
    ]
    title = "Memory's lead over each other arm, in points"
    return interval_plot(title, rows, DIFFERENCES, margin=report.margin)


def _growth_plot(steps: list[GrowthStep]) -> Markup | None:
    if not steps:
        return None
    series = [
        Series(arm, [s.arms[arm].rate for s in steps], [s.arms[arm].interval for s in steps])
        for arm in steps[0].arms
    ]
    return line_plot("Accuracy by the size of the memory", list(map(_sizes, steps)), series)


def _sizes(step: GrowthStep) -> str:
    return "–".join(dict.fromkeys(f"{size:,}" for size in (step.smallest, step.largest)))
