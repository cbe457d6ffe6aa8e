"""Renders a replay's `report.html`."""

from oncall_memory.evals.replay.graders import GRADERS
from oncall_memory.evals.replay.report.shapes import Change, ReplayReport
from oncall_memory.evals.runs.plots import interval_plot
from oncall_memory.evals.runs.rendering import FILTERS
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
    order = sorted(report.arms, key=lambda name: (name != "memory", name != report.baseline))
    arms = {name: report.arms[name] for name in order}
    any_cause = {name: arm.any_cause for name, arm in arms.items() if arm.any_cause}
    effects = {report.baseline: report.effect, **report.secondary}
    leads = {f"against {name}": effect for name, effect in effects.items() if effect}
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
        arms=arms,
        arms_plot=interval_plot("Right answers in each arm", arms),
        any_cause_plot=interval_plot("Right by any of three causes", any_cause),
        difference_plot=interval_plot("Memory's lead, in points", leads, report.margin),
        growth_plots=[(step, interval_plot("Right answers", step.arms)) for step in report.growth],
        groups=groups,
        grader=GRADERS[report.grader],
    )
