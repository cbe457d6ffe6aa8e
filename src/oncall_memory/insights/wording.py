"""Puts causes, durations and remedies into words, and the insights report into HTML."""

from oncall_memory.insights.models import Insights, Promise, RemedyRecord
from oncall_memory.matching.excerpts import excerpts_of
from oncall_memory.matching.language import states_cause
from oncall_memory.records.action_items import STATUS_WORDS
from oncall_memory.records.models import Incident
from oncall_memory.reports.rendering import render
from oncall_memory.text.tokens import shorten
from oncall_memory.text.wording import counted

_TOKENS = 110


def stated_cause(incident: Incident, tokens: int = _TOKENS) -> str:
    """Return an incident's root cause or, if that is missing or long, a postmortem excerpt."""
    stated = incident.root_cause or ""
    if not stated or shorten(stated, tokens) != stated:
        quotes = [finding.quote for finding in incident.findings if finding.kind == "cause"]
        stated = " … ".join(quotes[:2]) or stated or "; ".join(incident.contributing_factors)
    if not stated:
        passages = excerpts_of(incident, ())
        stated = next(filter(states_cause, passages), passages[0] if passages else "")
    return shorten(" ".join(stated.split()), tokens)


def duration(hours: float | None) -> str:
    """Write hours for a reader, as in "40 minutes", "2.5 hours" or "37 hours"."""
    if hours is None:
        return "duration unknown"
    if hours < 1:
        return counted(max(1, round(hours * 60)), "minute") if hours else "no impact"
    if hours < 10 and round(hours, 1) % 1:
        return f"{hours:.1f} hours"
    return counted(round(hours), "hour")


def lasting(count: str, hours: float | None) -> str:
    """Add the hours to a count if there are any, as in "3 outages, 5 hours"."""
    return f"{count}, {duration(hours)}" if hours else count


def track_record(remedy: RemedyRecord) -> str:
    """Write how often a remedy had each outcome."""
    tallies = {
        "worked": remedy.worked,
        "failed": remedy.failed,
        "made it worse": remedy.made_worse,
        "unverified": remedy.unverified,
    }
    return ", ".join(f"{outcome} ×{count:,}" for outcome, count in tallies.items() if count)


def standing(promise: Promise) -> str:
    """Write an action item's status and owner, and how often it was promised."""
    again = f"promised {len(promise.mentions):,} times" if promise.mentions[1:] else None
    return " · ".join(filter(None, [STATUS_WORDS[promise.status], promise.owner, again]))


def render_page(report: Insights, *, in_app: bool = False) -> str:
    """Render the report as one HTML file. `in_app` adds the web app's links and buttons."""
    filters = (duration, standing, track_record)
    return render(__package__, "insights.html", filters, report=report, in_app=in_app)
