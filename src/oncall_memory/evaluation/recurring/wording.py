"""Recurring failures in words, the same in the report and the terminal."""

from oncall_memory.evaluation.recurring.model import RecurringFailure, RemedyRecord, ServiceOutages
from oncall_memory.evaluation.rendering import counted


def duration(hours: float | None) -> str:
    if hours is None:
        return "duration unknown"
    if hours < 1:
        return counted(max(1, round(hours * 60)), "minute")
    return f"{hours:.1f} hours" if hours < 10 and hours % 1 else counted(round(hours), "hour")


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
