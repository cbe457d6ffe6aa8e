"""Words a report's numbers and verdicts."""

from oncall_memory.evals.runs.shapes import Interval, Verdict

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


# What the templates of replays and trials may call.
FILTERS = (margin_text, p_value, percent, percent_span, points, span)
