"""Formats the numbers and verdicts of replays and trials for people."""

from oncall_memory.evals.runs.shapes import Effect, Interval, Verdict

HEADLINES: dict[Verdict, str] = {
    "helps": "Memory helps",
    "hurts": "Memory hurts",
    "no_meaningful_effect": "Memory has no meaningful effect",
    "inconclusive": "Inconclusive",
}


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def points(share: float) -> str:
    """Format a fraction as signed percentage points, as in "+12", never rounding it to 0."""
    value = round(share * 100, 9)
    if not value:
        return "0"
    text = f"{value:+.0f}" if abs(value) >= 1 else f"{value:+.1g}"
    return text.replace("-", "−")


def span(interval: Interval) -> str:
    """Format a confidence interval in percentage points, as in "+3 to +12"."""
    return f"{points(interval.low)} to {points(interval.high)}"


def percent_span(interval: Interval | None) -> str:
    return "–" if interval is None else f"{interval.low * 100:.0f}–{interval.high:.0%}"


def margin_text(margin: float) -> str:
    return f"±{margin * 100:g} points"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def describe_effect(effect: Effect, margin: float) -> str:
    """Write a sentence's ending that gives an effect's size, confidence interval and p-value.

    Where it matters, it also compares the interval with `margin`, the smallest effect of interest.
    """
    text = (
        f"a difference of {points(effect.difference)} points "
        f"(95% interval {span(effect.interval)}, {p_value(effect.p)})."
    )
    if effect.verdict == "no_meaningful_effect":
        return f"{text} The whole interval lies within the margin of {margin_text(margin)}."
    if effect.doubt in ("too_few_events", "no_data"):
        return f"{text} That neither shows an effect nor rules out one of {margin_text(margin)}."
    return text


# What the templates of replays and trials may call.
FILTERS = (margin_text, p_value, percent, percent_span, points, span)
