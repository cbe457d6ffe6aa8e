"""Plots as inline SVG. Positions across are percentages, so text keeps its size at any width."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import ceil, floor

from markupsafe import Markup

from oncall_memory.evals.runs.rendering import percent, percent_span, points, span
from oncall_memory.evals.runs.shapes import Effect, Score

_ROW = 46  # pixels
_AXIS = 24
_HEIGHT = 200
_MOST_LABELS = 6
_TONES = 6  # the classes tone0 to tone5 of style.css; 0 is the accent, and 1 is grey
_TICKS = (0, 0.25, 0.5, 0.75, 1)  # as shares of an axis


def interval_plot(title: str, rows: Mapping[str, Score | Effect], margin: float = 0) -> Markup:
    """Draw an SVG chart of values with their confidence intervals, highlighting the first.

    Rates go from 0 to 100%. With a `margin` the rows are differences, from -100 to +100 points, and
    the margin is shaded. The axes are fixed, so that a small gap is never drawn large.
    """
    low, format = (-1, points) if margin else (0, percent)
    ticks = [low + (1 - low) * share for share in _TICKS]

    def x(value: float) -> float:
        return 4 + 92 * (value - low) / (1 - low)

    bottom = len(rows) * _ROW
    parts = [_text(x(tick), bottom + 16, format(tick), "tick") for tick in ticks]
    for number, (label, row) in enumerate(rows.items()):
        value = row.rate if isinstance(row, Score) else row.difference
        y, tone = number * _ROW + 33, "tone1" if number else "tone0"
        parts.append(_text(4, y - 15, label, "name", "start"))
        parts.append(_text(96, y - 15, _figures(row), "tick", "end"))
        if margin:
            parts.append(_line(x(-margin), y, x(margin), y, "band"))
        parts.append(_line(4, y, 96, y, "grid"))
        parts += [_line(x(tick), y - 7, x(tick), y + 7, _rule(tick)) for tick in ticks]
        if value is not None and row.interval:
            parts.append(_line(x(row.interval.low), y, x(row.interval.high), y, f"bar {tone}"))
            parts.append(_dot(x(value), y, tone, f"{label}: {format(value)}"))
    return _svg(title, bottom + _AXIS, parts)


def _figures(row: Score | Effect) -> str:
    if isinstance(row, Score):
        return f"{row} · {percent(row.rate)} ({percent_span(row.interval)})"
    return f"{points(row.difference)} ({span(row.interval)})"


def line_plot(title: str, steps: Sequence[str], series: Mapping[str, list[float | None]]) -> Markup:
    """Draw an SVG line chart of each named series of scores over `steps`, with a legend.

    The y axis spans the scores, rounded outwards to tenths.
    """
    scores = [value for values in series.values() for value in values if value is not None]
    low = min(0.9, floor(min(scores, default=0) * 10) / 10)
    high = max(low + 0.1, ceil(max(scores, default=1) * 10) / 10)

    def x(step: int) -> float:
        return 12 + 86 * (step + 0.5) / len(steps)

    def y(value: float) -> float:
        return 10 + _HEIGHT * (high - value) / (high - low)

    parts, keys = [], []
    for tick in (low + (high - low) * share for share in _TICKS):
        parts.append(_line(12, y(tick), 98, y(tick), _rule(tick)))
        parts.append(_text(11, y(tick) + 4, f"{tick:.2f}", "tick", "end"))
    for step in range(0, len(steps), ceil(len(steps) / _MOST_LABELS)):
        parts.append(_text(x(step), _HEIGHT + 30, steps[step], "tick"))
    for number, (label, values) in enumerate(series.items()):
        tone = f"tone{number % _TONES}"
        known = [(step, value) for step, value in enumerate(values) if value is not None]
        for (a, first), (b, second) in pairwise(known):
            parts.append(_line(x(a), y(first), x(b), y(second), f"path {tone}"))
        for step, value in known:
            parts.append(_dot(x(step), y(value), tone, f"{label}, {steps[step]}: {value:.2f}"))
        keys.append(Markup('<span class="key {}">{}</span>').format(tone, label))
    legend = Markup('<p class="legend">{}</p>').format(Markup(" ").join(keys))
    return _svg(title, _HEIGHT + 14 + _AXIS, parts) + legend


def _rule(tick: float) -> str:
    return "grid" if tick else "zero"


def _svg(title: str, height: int, parts: Sequence[Markup]) -> Markup:
    tag = Markup('<svg class="plot" role="img" aria-label="{}" width="100%" height="{}">{}</svg>')
    return tag.format(title, height, Markup("").join(parts))


def _line(x1: float, y1: float, x2: float, y2: float, kind: str) -> Markup:
    tag = Markup('<line class="{}" x1="{:.2f}%" y1="{:.1f}" x2="{:.2f}%" y2="{:.1f}"/>')
    return tag.format(kind, x1, y1, x2, y2)


def _dot(x: float, y: float, tone: str, hint: str) -> Markup:
    tag = Markup('<circle class="{}" cx="{:.2f}%" cy="{:.1f}" r="5"><title>{}</title></circle>')
    return tag.format(tone, x, y, hint)


def _text(x: float, y: float, text: str, kind: str, anchor: str = "middle") -> Markup:
    tag = Markup('<text class="{}" x="{:.2f}%" y="{:.1f}" text-anchor="{}">{}</text>')
    return tag.format(kind, x, y, anchor, text)
