"""Prints diagnoses, records and runbooks. An answer fits one screen unless `full`."""

from collections.abc import Sequence
from itertools import groupby

from oncall_memory.diagnosis.models import (
    NO_MODEL_NOTE,
    Comparison,
    Diagnosis,
    Exchange,
    Recommendation,
)
from oncall_memory.diagnosis.outline import (
    Row,
    change_rows,
    first_steps,
    likelihood,
    nearest_rows,
    parts_of,
    precedent_label,
    verdict,
)
from oncall_memory.records.models import Incident, Remedy
from oncall_memory.records.revisions import Revision
from oncall_memory.retrieval.models import Precedent
from oncall_memory.runbooks.models import Runbook, RunbookSteps
from oncall_memory.terminal.screen import Screen, one_line
from oncall_memory.text.tokens import shorten

_OUTCOMES = {"WORKED": "green", "FAILED": "red", "MADE_WORSE": "bold red", "UNVERIFIED": "yellow"}
_STYLES = {"Avoid": "red", "But": "yellow", "Caution": "yellow", "Record": "dim"}
_JUDGEMENTS = {"yes": "a match", "maybe": "a possible match", "no": "not a match"}
_FINDINGS = {"cause": "Cause?", "fix": "Fix?", "failed": "No help?"}
_PASSAGE_TOKENS = 150
_MOST_ITEMS = 6
_INDENT = 3


def show_diagnosis(diagnosis: Diagnosis, *, full: bool = False) -> None:
    """Print a diagnosis. `full` adds every similar past incident and the model's token use."""
    screen, answer = Screen(), diagnosis.fallback or diagnosis.recommendation
    if diagnosis.fallback:
        _failure(screen, diagnosis.recommendation)
    _answer(screen, answer, diagnosis.precedents, diagnosis.exchange if full else None)
    _surroundings(screen, diagnosis, answer, full=full)


def show_comparison(comparison: Comparison, *, full: bool = False) -> None:
    """Print the diagnoses with and without memory, after a summary of how they differ."""
    screen, precedents = Screen(), comparison.precedents
    screen.text(comparison.contrast_summary)
    for heading, answer, exchange in (
        ("With memory", comparison.with_memory, comparison.with_memory_exchange),
        ("Without memory", comparison.without_memory, comparison.without_memory_exchange),
    ):
        screen.heading(heading)
        _answer(screen, answer, precedents, exchange if full else None)
    _surroundings(screen, comparison, comparison.with_memory, full=full)


def show_record(incident: Incident, revisions: Sequence[Revision]) -> None:
    """Print an incident's fields, and a line for each of its revisions."""
    screen = Screen()
    screen.field("Id", incident.id)
    screen.field("Title", incident.title)
    screen.field("Service", incident.service)
    screen.field("Status", incident.status)
    for label, moment in (("Began", incident.occurred_at), ("Resolved", incident.resolved_at)):
        screen.field(label, f"{moment:%Y-%m-%d %H:%M} UTC" if moment else None)
    proposed = " (not confirmed)" if incident.trigger_proposed_by else ""
    screen.field("Seen", incident.description, *incident.symptoms)
    screen.field("Cause", incident.root_cause)
    screen.field("Contributing factors", *incident.contributing_factors)
    screen.field("Category", incident.category)
    screen.field("Trigger", incident.trigger and incident.trigger + proposed)
    if incident.impact_minutes is not None:
        screen.field("Impact", f"{incident.impact_minutes:,} min")
    for remedy in incident.remedies:
        screen.field(_outcome(remedy), remedy.with_note, style=_OUTCOMES[remedy.outcome])
    screen.field("Action items", *(f"[{i.status}] {i.text}" for i in incident.action_items))
    screen.field("Source", incident.source_url)
    screen.field("Write-up", incident.narrative)
    if incident.logs:
        screen.field("Logs", f"{len(incident.logs):,} characters; --json prints them")
    screen.field("Revisions", *map(_revision, revisions))


def show_runbook(runbook: Runbook) -> None:
    """Print a runbook, with its steps as they were written."""
    screen = Screen()
    screen.field("Title", runbook.title)
    screen.field("Service", runbook.service)
    screen.field("Alerts", ", ".join(runbook.alerts))
    screen.field("Source", runbook.source_url)
    screen.field("About", runbook.about)
    screen.line()
    _verbatim(screen, runbook.steps)


def _answer(
    screen: Screen,
    answer: Recommendation,
    precedents: Sequence[Precedent],
    exchange: Exchange | None,
) -> None:
    _failure(screen, answer)
    screen.text(verdict(answer), "bold")
    for part in parts_of(answer, precedents):
        screen.line()
        number, _, heading = part.heading.partition(" ")
        screen.text(one_line(heading), "bold", lead=(f"{number} ", "bold"))
        _rows(screen, part.rows, _INDENT if heading else 0)
    if exchange:
        usage = f"{exchange.usage.input_tokens:,} tokens in, {exchange.usage.output_tokens:,} out"
        lowered = [flag.message for flag in answer.flags if flag.kind == "confidence_lowered"]
        screen.line()
        cost = f"{exchange.model} in {exchange.seconds:.1f} s; {usage}"
        screen.field("Model", cost, *lowered, style="dim")


def _failure(screen: Screen, answer: Recommendation) -> None:
    if answer.error:
        screen.field("No answer", f"{answer.error.message} ({answer.error.kind})", style="red")


def _surroundings(
    screen: Screen, found: Diagnosis | Comparison, answer: Recommendation, *, full: bool
) -> None:
    """Print the end of a diagnosis: recent changes, runbooks, similar incidents and notes."""
    if found.changes:
        screen.line()
        _rows(screen, change_rows(found.changes))
    for runbook in found.runbooks if full else map(first_steps, found.runbooks[:1]):
        _runbook(screen, runbook)
    if full and found.precedents:
        screen.heading(f"The nearest of {found.memory_size:,} past incidents")
        for number, precedent in enumerate(found.precedents, start=1):
            _precedent(screen, number, precedent)
    rows = [] if full else nearest_rows(answer, found.precedents)
    rows += [Row("Note", note) for note in found.notes if full or note != NO_MODEL_NOTE]
    screen.line()
    _rows(screen, rows)
    if not found.memory_size:
        screen.text("Add past incidents with `oncall import` or `oncall resolve`.", "dim")
    elif not full:
        screen.text("More: --full, or `oncall show ID` for a past incident.", "dim")


def _rows(screen: Screen, rows: Sequence[Row], indent: int = 0) -> None:
    for label, group in groupby(rows, key=lambda row: row.label):
        texts = (one_line(row.text) for row in group)
        screen.field(label, *texts, style=_STYLES.get(label, ""), indent=indent)


def _runbook(screen: Screen, runbook: RunbookSteps) -> None:
    screen.line()
    screen.field("Runbook", f"{runbook.title} {runbook.source_url or ''}".strip())
    screen.field("Caution", *runbook.warnings, style="bold red")
    _verbatim(screen, runbook.steps)
    if runbook.more_steps:
        screen.field("More", f"oncall runbook show {runbook.id}", style="dim")


def _verbatim(screen: Screen, steps: Sequence[str]) -> None:
    """Print steps indented and never wrapped, so that a command can be copied."""
    for line in "\n".join(steps).splitlines():
        screen.line((" " * _INDENT + line, ""))


def _precedent(screen: Screen, number: int, precedent: Precedent) -> None:
    def field(label: str, *values: str | None, style: str = "") -> None:
        brief = (one_line(shorten(value, _PASSAGE_TOKENS)) for value in values if value)
        screen.field(label, *brief, style=style, indent=_INDENT)

    screen.line()
    facts = (
        precedent.id,
        precedent.service,
        _JUDGEMENTS[precedent.same_failure],
        likelihood(precedent),
    )
    screen.text(precedent_label(precedent, *facts), "bold", lead=(f"{number}. ", "bold"))
    field("Why", *precedent.reasons, style="dim")
    field("Seen", precedent.summary)
    field("Cause", precedent.root_cause)
    field("Contributing factors", *precedent.contributing_factors[:_MOST_ITEMS])
    for remedy in precedent.remedies[:_MOST_ITEMS]:
        field(_outcome(remedy), remedy.with_note, style=_OUTCOMES[remedy.outcome])
    for kind, label in _FINDINGS.items():
        field(label, *(f"“{quote}”" for quote in precedent.found(kind)[:2]))
    if not precedent.findings:
        field("Write-up", *(f"“{excerpt}”" for excerpt in precedent.excerpts))
    screen.field("Link", one_line(precedent.source_url or ""), style="dim", indent=_INDENT)


def _outcome(remedy: Remedy) -> str:
    return remedy.outcome.replace("_", " ")


def _revision(revision: Revision) -> str:
    author = f" by {one_line(revision.author)}" if revision.author else ""
    fields = ", ".join(change.field for change in revision.changes)
    summary = f"{revision.at:%Y-%m-%d %H:%M} {revision.kind.replace('_', ' ')}{author}"
    return f"{summary}: {fields}" if fields else summary
