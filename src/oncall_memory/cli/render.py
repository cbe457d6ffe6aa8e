"""Diagnoses and records, laid out to be read at a glance: the answer first, then its grounds."""

from collections.abc import Sequence

from oncall_memory.cli.screen import Screen, one_line
from oncall_memory.diagnosis import (
    Avoid,
    Comparison,
    Diagnosis,
    Exchange,
    Precedent,
    Recall,
    Recommendation,
    day,
)
from oncall_memory.incidents import Incident, Remedy, Revision
from oncall_memory.text import shorten

_GRADES = {
    "direct_match": ("DIRECT MATCH", "bold green"),
    "analogy": ("ANALOGY", "bold yellow"),
    "low": ("LOW", "dim"),
}
_OUTCOMES = {"WORKED": "green", "FAILED": "red", "MADE_WORSE": "bold red", "UNVERIFIED": "yellow"}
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
    _precedents(screen, diagnosis)


def show_comparison(comparison: Comparison) -> None:
    screen = Screen()
    screen.text(comparison.contrast_summary)
    screen.heading("With memory")
    _answer(screen, comparison.with_memory, comparison.with_memory_exchange)
    screen.heading("Without memory")
    _answer(screen, comparison.without_memory, comparison.without_memory_exchange)
    screen.field("Repeats", *map(_failure, comparison.baseline_repeats), style="red")
    _precedents(screen, comparison)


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


def _answer(screen: Screen, answer: Recommendation, exchange: Exchange | None) -> None:
    if answer.error:
        screen.field("No answer", f"{answer.error.message} ({answer.error.kind})", style="red")
    screen.field("Cause", answer.likely_root_cause)
    screen.field("Fix", answer.recommended_fix)
    screen.field("Avoid", *map(_failure, answer.avoid), style="bold red")
    screen.field("Caution", *(flag.message for flag in answer.flags), style="yellow")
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


def _precedents(screen: Screen, recall: Recall) -> None:
    screen.heading("Precedents")
    relevant = [precedent for precedent in recall.precedents if precedent.grade != "low"]
    if not recall.memory_size:
        screen.text("The history is empty. Add to it with `oncall import` or `oncall resolve`.")
    elif not relevant:
        screen.text(f"None that is relevant, of {recall.memory_size:,} remembered.")
    for number, precedent in enumerate(relevant, start=1):
        _precedent(screen, number, precedent)
    if noise := [precedent for precedent in recall.precedents if precedent.grade == "low"]:
        screen.text("Low relevance, and not used:", "dim")
        for precedent in noise:
            summary = f"{_place(precedent)}  {_brief(precedent.title)}"
            screen.text(summary, "dim", lead=(" " * _INDENT, ""))
            screen.text("; ".join(precedent.reasons), "dim", lead=(" " * 2 * _INDENT, ""))
    screen.field("Note", *recall.notes, style="yellow")


def _precedent(screen: Screen, number: int, precedent: Precedent) -> None:
    def field(label: str, *values: str | None, style: str = "") -> None:
        screen.field(label, *map(_brief, filter(None, values)), style=style, indent=_INDENT)

    grade, style = _GRADES[precedent.grade]
    screen.line((f"{number}. ", "bold"), (grade, style), (f"  {_place(precedent)}", "bold"))
    screen.text(_brief(precedent.title), "bold", lead=(" " * _INDENT, ""))
    field("Seen", precedent.summary)
    field("Cause", precedent.root_cause)
    field("Contributing factors", *precedent.contributing_factors[:_MOST_ITEMS])
    for remedy in precedent.remedies[:_MOST_ITEMS]:
        field(_outcome(remedy), _tried(remedy), style=_OUTCOMES[remedy.outcome])
    field("Write-up", *(f"“{excerpt}”" for excerpt in precedent.excerpts))
    if max(len(precedent.remedies), len(precedent.contributing_factors)) > _MOST_ITEMS:
        field("More", "`oncall show ID` prints the whole record.", style="dim")
    field("Why", *precedent.reasons, style="dim")
    screen.field("Source", one_line(precedent.source_url or ""), style="dim", indent=_INDENT)
    screen.line()


def _place(precedent: Precedent) -> str:
    parts = (precedent.id, day(precedent.occurred_at), precedent.service or "no service")
    return "  ".join(map(one_line, parts))


def _brief(text: str) -> str:
    return one_line(shorten(text, _PASSAGE_TOKENS))


def _outcome(remedy: Remedy) -> str:
    return remedy.outcome.replace("_", " ")


def _tried(remedy: Remedy) -> str:
    return f"{remedy.action} ({remedy.note})" if remedy.note else remedy.action


def _failure(avoid: Avoid) -> str:
    result = "made things worse" if avoid.outcome == "MADE_WORSE" else "failed"
    note = f": {_brief(avoid.note)}" if avoid.note else "."
    action = _brief(avoid.action).rstrip(".")
    return f"“{action}” {result} in {avoid.incident_id} ({day(avoid.occurred_at)}){note}"


def _revision(revision: Revision) -> str:
    author = f" by {one_line(revision.author)}" if revision.author else ""
    fields = ", ".join(change.field for change in revision.changes)
    summary = f"{revision.at:%Y-%m-%d %H:%M} {revision.kind.replace('_', ' ')}{author}"
    return f"{summary}: {fields}" if fields else summary
