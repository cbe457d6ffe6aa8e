"""Diagnoses and records, laid out to be read at a glance: the answer first, then its grounds."""

from collections.abc import Sequence

from oncall_memory.changes.models import RecentChange
from oncall_memory.diagnosis.answer.citing import day, failed_before
from oncall_memory.diagnosis.models import (
    Avoid,
    Comparison,
    Diagnosis,
    Exchange,
    Lead,
    Recommendation,
)
from oncall_memory.records.models import Incident, Remedy
from oncall_memory.records.revisions import Revision
from oncall_memory.retrieval.models import Precedent, Recall
from oncall_memory.runbooks.models import Runbook, RunbookSteps
from oncall_memory.terminal.screen import Screen, one_line
from oncall_memory.text.tokens import shorten

_GRADES = {
    "direct_match": ("DIRECT MATCH", "bold green"),
    "analogy": ("ANALOGY", "bold yellow"),
    "low": ("POSSIBLE MATCH", "bold yellow"),
}
_OUTCOMES = {"WORKED": "green", "FAILED": "red", "MADE_WORSE": "bold red", "UNVERIFIED": "yellow"}
_FINDINGS = {"cause": "Cause?", "fix": "Fix?", "failed": "No help?"}
_CONFIDENCE = {"high": "green", "medium": "yellow"}
# A precedent is a glance; `oncall show` has the whole record.
_PASSAGE_TOKENS = 150
_MOST_ITEMS = 6
_INDENT = 3


def show_diagnosis(diagnosis: Diagnosis) -> None:
    screen = Screen()
    _answer(screen, diagnosis.recommendation, diagnosis.exchange)
    if diagnosis.fallback:
        screen.heading("From the precedents instead")
        _answer(screen, diagnosis.fallback, None)
    screen.field("Changed", *map(_change, diagnosis.changes))
    _runbooks(screen, diagnosis.runbooks)
    _grounds(screen, diagnosis, diagnosis.fallback or diagnosis.recommendation)


def show_comparison(comparison: Comparison) -> None:
    screen = Screen()
    screen.text(comparison.contrast_summary)
    screen.heading("With memory")
    _answer(screen, comparison.with_memory, comparison.with_memory_exchange)
    screen.heading("Without memory")
    _answer(screen, comparison.without_memory, comparison.without_memory_exchange)
    screen.field("Repeats", *map(_failure, comparison.baseline_repeats), style="red")
    screen.field("Changed", *map(_change, comparison.changes))
    _runbooks(screen, comparison.runbooks)
    _grounds(screen, comparison, comparison.with_memory)


def show_record(incident: Incident, revisions: Sequence[Revision]) -> None:
    screen = Screen()
    screen.field("Id", incident.id)
    screen.field("Title", incident.title)
    screen.field("Service", incident.service)
    screen.field("Status", incident.status)
    for label, moment in (("Began", incident.occurred_at), ("Resolved", incident.resolved_at)):
        screen.field(label, f"{moment:%Y-%m-%d %H:%M} UTC" if moment else None)
    screen.field("Seen", incident.description, *incident.symptoms)
    screen.field("Cause", incident.root_cause)
    screen.field("Contributing factors", *incident.contributing_factors)
    screen.field("Category", incident.category)
    for remedy in incident.remedies:
        screen.field(_outcome(remedy), _tried(remedy), style=_OUTCOMES[remedy.outcome])
    screen.field("Source", incident.source_url)
    screen.field("Write-up", incident.narrative)
    if incident.logs:
        screen.field("Logs", f"{len(incident.logs):,} characters; --json prints them")
    screen.field("Revisions", *map(_revision, revisions))


def show_runbook(runbook: Runbook) -> None:
    screen = Screen()
    screen.field("Title", runbook.title)
    screen.field("Service", runbook.service)
    screen.field("Alerts", ", ".join(runbook.alerts))
    screen.field("Source", runbook.source_url)
    screen.field("About", runbook.about)
    _verbatim(screen, runbook.steps)


def _runbooks(screen: Screen, runbooks: Sequence[RunbookSteps]) -> None:
    for runbook in runbooks:
        screen.heading("Your runbook")
        screen.field("Title", runbook.title)
        screen.field("Source", runbook.source_url, style="dim")
        screen.field("Caution", *runbook.warnings, style="bold red")
        _verbatim(screen, runbook.steps)
        if runbook.more_steps:
            screen.field("More", f"oncall runbook show {runbook.id}", style="dim")


def _verbatim(screen: Screen, steps: Sequence[str]) -> None:
    """Indented and never wrapped, so that a command can be copied."""
    screen.line()
    for line in "\n".join(steps).splitlines():
        screen.line((" " * _INDENT + line, ""))


def _answer(screen: Screen, answer: Recommendation, exchange: Exchange | None) -> None:
    if answer.error:
        screen.field("No answer", f"{answer.error.message} ({answer.error.kind})", style="red")
    screen.field("Cause", answer.likely_root_cause)
    screen.field("Fix", answer.recommended_fix)
    screen.field("Avoid", *map(_failure, answer.avoid), style="bold red")
    screen.field("Caution", *answer.cautions, style="yellow")
    if answer.error:
        return
    screen.field("Confidence", answer.confidence, style=_CONFIDENCE.get(answer.confidence, ""))
    screen.field("Cites", answer.citing)
    screen.steps("Steps", answer.runbook)
    screen.field("Answered by", _author(exchange), style="dim")


def _author(exchange: Exchange | None) -> str:
    if exchange is None:
        return "the precedents alone, with no model"
    tokens = f"{exchange.usage.input_tokens:,} tokens in, {exchange.usage.output_tokens:,} out"
    return f"{exchange.model} in {exchange.seconds:.1f} s; {tokens}"


def _grounds(screen: Screen, recall: Recall, answer: Recommendation) -> None:
    """What the answer rests on, then the leads, then the rest of what was found."""
    leads = {lead.incident_id for lead in answer.leads}
    rest = [precedent for precedent in recall.precedents if precedent.id not in leads]
    relevant = [p for p in rest if p.grade != "low" or p.id in answer.citations]
    if relevant or not leads:
        screen.heading("Precedents")
    if not recall.memory_size:
        screen.text("The history is empty. Add to it with `oncall import` or `oncall resolve`.")
    elif not relevant and not leads:
        screen.text(f"None that is relevant, of {recall.memory_size:,} remembered.")
    for number, precedent in enumerate(relevant, start=1):
        _precedent(screen, number, precedent)
    if leads:
        screen.heading("Leads")
        screen.text("These may be the same failure. The answer does not rest on them.", "dim")
    for number, lead in enumerate(answer.leads, start=1):
        _lead(screen, number, lead)
    if weak := [precedent for precedent in rest if precedent not in relevant]:
        screen.line()
        screen.text("Also found, and not used:", "dim")
        for precedent in weak:
            summary = f"{_place(precedent.id, precedent)}  {_brief(precedent.title)}"
            screen.text(summary, "dim", lead=(" " * _INDENT, ""))
    screen.field("Note", *recall.notes, style="yellow")


def _precedent(screen: Screen, number: int, precedent: Precedent) -> None:
    def field(label: str, *values: str | None, style: str = "") -> None:
        screen.field(label, *map(_brief, filter(None, values)), style=style, indent=_INDENT)

    if number > 1:
        screen.line()
    grade, style = _GRADES[precedent.grade]
    place = _place(precedent.id, precedent) + _chance(precedent.probability)
    screen.line((f"{number}. ", "bold"), (grade, style), (f"  {place}", "bold"))
    screen.text(_brief(precedent.title), "bold", lead=(" " * _INDENT, ""))
    field("Seen", precedent.summary)
    field("Cause", precedent.root_cause)
    field("Contributing factors", *precedent.contributing_factors[:_MOST_ITEMS])
    for remedy in precedent.remedies[:_MOST_ITEMS]:
        field(_outcome(remedy), _tried(remedy), style=_OUTCOMES[remedy.outcome])
    for kind, label in _FINDINGS.items():
        field(label, *(f"“{quote}”" for quote in precedent.found(kind)[:2]))
    if not precedent.findings:
        field("Write-up", *(f"“{excerpt}”" for excerpt in precedent.excerpts))
    if max(len(precedent.remedies), len(precedent.contributing_factors)) > _MOST_ITEMS:
        field("More", "`oncall show ID` prints the whole record.", style="dim")
    field("Why", *precedent.reasons, style="dim")
    screen.field("Source", one_line(precedent.source_url or ""), style="dim", indent=_INDENT)


def _lead(screen: Screen, number: int, lead: Lead) -> None:
    screen.line()
    place = _place(lead.incident_id, lead) + _chance(lead.probability)
    screen.line((f"{number}. {place}", "bold"))
    screen.text(_brief(lead.title), "bold", lead=(" " * _INDENT, ""))
    for label, text, style in (
        ("Cause then", lead.cause, ""),
        ("Fix then", lead.fix, ""),
        ("To tell", lead.check, ""),
        ("Against", lead.against, "yellow"),
        ("Source", lead.source_url, "dim"),
    ):
        screen.field(label, one_line(text or ""), style=style, indent=_INDENT)


def _place(id: str, past: Precedent | Lead) -> str:
    return "  ".join(map(one_line, (id, day(past.occurred_at), past.service or "no service")))


def _chance(probability: float | None) -> str:
    return "" if probability is None else f"  {min(probability, 0.99):.0%} likely"


def _change(change: RecentChange) -> str:
    return one_line(f"{change.at:%Y-%m-%d %H:%M} UTC  {_brief(change.summary)} {change.url or ''}")


def _brief(text: str) -> str:
    return one_line(shorten(text, _PASSAGE_TOKENS))


def _outcome(remedy: Remedy) -> str:
    return remedy.outcome.replace("_", " ")


def _tried(remedy: Remedy) -> str:
    return f"{remedy.action} ({remedy.note})" if remedy.note else remedy.action


def _failure(avoid: Avoid) -> str:
    told = one_line(failed_before(avoid))
    if avoid.unconfirmed and not avoid.today:
        return told
    return f"{told}: {_brief(avoid.note)}" if avoid.note else f"{told}."


def _revision(revision: Revision) -> str:
    author = f" by {one_line(revision.author)}" if revision.author else ""
    fields = ", ".join(change.field for change in revision.changes)
    summary = f"{revision.at:%Y-%m-%d %H:%M} {revision.kind.replace('_', ' ')}{author}"
    return f"{summary}: {fields}" if fields else summary
