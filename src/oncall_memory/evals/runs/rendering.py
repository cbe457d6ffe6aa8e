"""Renders a report as one HTML file that loads nothing, and words its numbers and verdicts."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from oncall_memory.evals.runs.shapes import Interval, Verdict
from oncall_memory.text.wording import counted

HEADLINES: dict[Verdict, str] = {
    "helps": "Memory helps",
    "hurts": "Memory hurts",
    "no_meaningful_effect": "Memory has no meaningful effect",
    "inconclusive": "Inconclusive",
}


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def points(share: float) -> str:
    """A signed difference. Only a true zero reads as 0, as the side of zero decides verdicts."""
    value = round(share * 100, 9)
    if not value:
        return "0"
    text = f"{value:+.0f}" if abs(value) >= 1 else f"{value:+.1g}"
    return text.replace("-", "−")


def span(interval: Interval) -> str:
    return f"{points(interval.low)} to {points(interval.high)}"


def percent_span(interval: Interval | None) -> str:
    return "–" if interval is None else f"{interval.low * 100:.0f}–{interval.high:.0%}"


def margin_text(margin: float) -> str:
    return f"±{margin * 100:g} points"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def clip(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


_FILTERS = (
    counted,
    margin_text,
    p_value,
    percent,
    percent_span,
    points,
    span,
)


def render(package: str, template: str, **context: object) -> str:
    """
    Fill a template from the `templates` folder of a package. Every value is escaped.

    The template extends `frame.html`, and may import the macros of `parts.html`. The functions of
    `wording` are its filters.
    """
    page = _environment(package).get_template(template).render(context)
    # A model's reply may hold half a surrogate pair, which UTF-8 cannot carry.
    return page.encode("utf-8", "replace").decode()


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.filters["number"] = "{:,}".format
    environment.filters["words"] = lambda name: str(name).replace("_", " ")
    return environment
