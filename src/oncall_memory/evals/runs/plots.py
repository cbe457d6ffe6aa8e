"""Plots as inline SVG. Positions across are percentages, so text keeps its size at any width."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from markupsafe import Markup

from oncall_memory.evals.runs.rendering import percent, points
from oncall_memory.evals.runs.shapes import Interval

_ROW = 46  # pixels
_AXIS = 24
_HEIGHT = 200
_MOST_LABELS = 6
_TONES = 6  # the classes tone0 to tone5 of style.css


@dataclass(frozen=True)
class Axis:
    """Evenly spaced ticks from `low` to `high`."""

    low: float = 0.0
    high: float = 1.0
    steps: int = 4
    format: Callable[[float], str] = percent

    def ticks(self) -> list[float]:
        return [self.low + (self.high - self.low) * n / self.steps for n in range(self.steps + 1)]

    def share(self, value: float) -> float:
        return min(1.0, max(0.0, (value - self.low) / ((self.high - self.low) or 1)))


# Fixed, so that a small gap is never drawn large.
RATES = Axis()
DIFFERENCES = Axis(-1, 1, format=points)


@dataclass(frozen=True)
class Estimate:
    label: str
    value: float | None
    interval: Interval | None = None
    note: str = ""  # shown at the right, such as "9 of 10"
    tone: int = 1  # 0 is the accent, 1 is grey


@dataclass(frozen=True)
class Series:
    label: str
    values: Sequence[float | None]
    intervals: Sequence[Interval | None] = ()


def interval_plot(
    title: str, rows: Sequence[Estimate], axis: Axis = RATES, *, margin: float | None = None
) -> Markup:
    """A dot and a bar for each row. `margin` shades that far on both sides of zero."""

    def x(value: float) -> float:
        return 4 + 92 * axis.share(value)

    bottom = len(rows) * _ROW
    parts = [_text(x(tick), bottom + 16, axis.format(tick), "tick") for tick in axis.ticks()]
    for number, row in enumerate(rows):
        y, tone = number * _ROW + 33, f"tone{row.tone % _TONES}"
        parts += [_text(4, y - 15, row.label, "name", "start")]
        parts += [_text(96, y - 15, row.note, "tick", "end")]
        if margin:
            parts.append(_line(x(-margin), y, x(margin), y, "band"))
        parts.append(_line(4, y, 96, y, "grid"))
        parts += [_line(x(tick), y - 7, x(tick), y + 7, _rule(tick)) for tick in axis.ticks()]
        if row.interval:
            parts.append(_line(x(row.interval.low), y, x(row.interval.high), y, f"bar {tone}"))
        if row.value is not None:
            parts.append(_dot(x(row.value), y, tone, f"{row.label}: {axis.format(row.value)}"))
    return _svg(title, bottom + _AXIS, parts)


def line_plot(
    title: str, steps: Sequence[str], series: Sequence[Series], axis: Axis = RATES
) -> Markup:
    """A line for each series over the named steps, with a legend."""

    def x(step: int) -> float:
        return 12 + 86 * (step + 0.5) / len(steps)

    def y(value: float) -> float:
        return 10 + _HEIGHT * (1 - axis.share(value))

    def draw(number: int, one: Series) -> Iterator[Markup]:
        tone = f"tone{number % _TONES}"
        # Side by side, so that one interval does not hide another.
        shift = (number - (len(series) - 1) / 2) * min(1.2, 20 / len(steps))
        for step, interval in enumerate(one.intervals):
            if interval:
                at = x(step) + shift
                yield _line(at, y(interval.low), at, y(interval.high), f"bar {tone}")
        known = [(step, value) for step, value in enumerate(one.values) if value is not None]
        for (a, first), (b, second) in pairwise(known):
            yield _line(x(a) + shift, y(first), x(b) + shift, y(second), f"path {tone}")
        for step, value in known:
            hint = f"{one.label}, {steps[step]}: {axis.format(value)}"
            yield _dot(x(step) + shift, y(value), tone, hint)

    parts = []
    for tick in axis.ticks():
        parts.append(_line(12, y(tick), 98, y(tick), _rule(tick)))
        parts.append(_text(11, y(tick) + 4, axis.format(tick), "tick", "end"))
    for step in range(0, len(steps), max(1, ceil(len(steps) / _MOST_LABELS))):
        parts.append(_text(x(step), _HEIGHT + 30, steps[step], "tick"))
    for number, one in enumerate(series if steps else ()):
        parts += draw(number, one)
    legend = Markup(" ").join(
        Markup('<span class="key tone{}">{}</span>').format(number % _TONES, one.label)
        for number, one in enumerate(series)
    )
    return _svg(title, _HEIGHT + 14 + _AXIS, parts) + Markup('<p class="legend">{}</p>').format(
        legend
    )


def _rule(tick: float) -> str:
    return "zero" if abs(tick) < 1e-12 else "grid"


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
