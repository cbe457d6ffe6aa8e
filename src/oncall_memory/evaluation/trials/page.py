"""A trial's `report.html`."""

import math

from oncall_memory.evaluation.rendering import HEADLINES, Axis, Series, line_plot, render
from oncall_memory.evaluation.trials.report import TrialReport
from oncall_memory.evaluation.trials.rows import MEASURES


def render_page(report: TrialReport) -> str:
    design = report.design
    steps = [f"{s + 1}.{r + 1}" for s in range(design.sessions) for r in range(design.runs)]
    known = [value for arm in report.arms.values() for value in arm.curve if value is not None]
    low = min(0.9, math.floor(min(known, default=0) * 10) / 10)
    high = max(low + 0.1, math.ceil(max(known, default=1) * 10) / 10)
    curves = line_plot(
        f"Mean {report.score_name} by session and run",
        steps,
        [Series(name, arm.curve) for name, arm in report.arms.items()],
        Axis(low, high, format="{:.2f}".format),
    )
    return render(
        __package__,
        "trial.html",
        report=report,
        headline=HEADLINES[report.verdict],
        measure=MEASURES[design.measure],
        curves=curves,
        score=score_text,
    )


def score_text(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
