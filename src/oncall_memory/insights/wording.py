"""Recurring failures in words: quoted from their records, the same in every rendering."""

from collections.abc import Sequence

from oncall_memory.insights.models import RecurringFailure, RemedyRecord, ServiceOutages
from oncall_memory.matching.excerpts import excerpts_of
from oncall_memory.matching.language import explains
from oncall_memory.matching.services import ServiceGuesser
from oncall_memory.records.models import Incident
from oncall_memory.text.tokens import shorten
from oncall_memory.text.wording import counted

_TOKENS = 110


def stated_cause(incident: Incident, tokens: int = _TOKENS) -> str:
    """Its root cause or, if that is missing or long, the write-up's likeliest words on it."""
    stated = incident.root_cause or ""
    if not stated or shorten(stated, tokens) != stated:
        quotes = [finding.quote for finding in incident.findings if finding.kind == "cause"]
        stated = " … ".join(quotes[:2]) or stated or "; ".join(incident.contributing_factors)
    if not stated:
        passages = excerpts_of(incident, ())
        stated = next(filter(explains, passages), passages[0] if passages else "")
    return shorten(" ".join(stated.split()), tokens)


def title_subjects(incidents: Sequence[Incident]) -> dict[str, list[str]]:
    """By id, the products and components that the title names, for write-ups with no service."""
    unnamed = [incident for incident in incidents if incident.narrative and not incident.service]
    guesser = ServiceGuesser((), unnamed)
    return {one.id: named for one in unnamed if (named := guesser.subjects(one))}


def duration(hours: float | None) -> str:
    if hours is None:
        return "duration unknown"
    if hours < 1:
        return counted(max(1, round(hours * 60)), "minute")
    return (
        f"{hours:.1f} hours"
        if hours < 10 and round(hours, 1) % 1
        else counted(round(hours), "hour")
    )


def frequency(failure: RecurringFailure) -> str:
    """Such as "5 times, 12 hours, and possibly 1 more"."""
    if failure.count == 1:
        hours = (failure.hours or 0) + (failure.possible_hours or 0)
        return f"possibly {1 + failure.possible_count:,} times{_lasting(hours)}"
    more = f", and possibly {failure.possible_count:,} more" if failure.possible_count else ""
    return f"{failure.count:,} times{_lasting(failure.hours)}{more}"


def outage_count(service: ServiceOutages) -> str:
    return f"{service.service}: {counted(service.count, 'outage')}{_lasting(service.hours)}"


def track_record(remedy: RemedyRecord) -> str:
    tallies = {
        "worked": remedy.worked,
        "failed": remedy.failed,
        "made it worse": remedy.made_worse,
        "unverified": remedy.unverified,
    }
    return ", ".join(f"{outcome} ×{count:,}" for outcome, count in tallies.items() if count)


def _lasting(hours: float | None) -> str:
    return f", {duration(hours)}" if hours else ""
