"""The parts of a report that know nothing of what was tested."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.rendering.page import render
    from oncall_memory.evaluation.rendering.plots import (
        DIFFERENCES,
        Axis,
        Estimate,
        Series,
        interval_plot,
        line_plot,
    )
    from oncall_memory.evaluation.rendering.shapes import (
        Agreement,
        Cost,
        Count,
        Doubt,
        Effect,
        Interval,
        Score,
        Verdict,
    )
    from oncall_memory.evaluation.rendering.wording import (
        HEADLINES,
        clip,
        counted,
        margin_text,
        p_value,
        percent,
        percent_span,
        points,
        span,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "DIFFERENCES",
    "HEADLINES",
    "Agreement",
    "Axis",
    "Cost",
    "Count",
    "Doubt",
    "Effect",
    "Estimate",
    "Interval",
    "Score",
    "Series",
    "Verdict",
    "clip",
    "counted",
    "interval_plot",
    "line_plot",
    "margin_text",
    "p_value",
    "percent",
    "percent_span",
    "points",
    "render",
    "span",
]
