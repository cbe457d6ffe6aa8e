"""What is said in Slack."""

from collections.abc import Sequence
from urllib.parse import urlencode

from oncall_memory.diagnosis.answer.remedies import without_warning
from oncall_memory.diagnosis.models import NO_MODEL_NOTE, Cause, Diagnosis
from oncall_memory.diagnosis.outline import (
    Part,
    Row,
    change_rows,
    nearest_rows,
    parts_of,
    reference,
    verdict,
)
from oncall_memory.records.models import Incident, Remedy
from oncall_memory.retrieval.models import Recall
from oncall_memory.slack.blocks import Message, buttons, header, links, message, section
from oncall_memory.slack.forms import OUTCOMES, REMEDY_FORM, RESOLVE_FORM

_LISTED = 5
_LONGEST_REMEDY = 500  # a button carries it back, and may hold 2,000 characters in all


def diagnosis_message(
    incident: Incident,
    diagnosis: Diagnosis,
    diagnosis_id: str,
    site: str,
    *,
    notes: Sequence[str] = (),
    interactive: bool = False,
) -> Message:
    """An incident's diagnosis. `interactive` adds buttons, which need the Slack app."""
    answer, precedents = diagnosis.fallback or diagnosis.recommendation, diagnosis.precedents
    blocks = [header(_heading(incident)), section(verdict(answer))]
    for part in parts_of(answer, precedents):
        blocks.append(_part(part))
        if part.cause and interactive:
            blocks += _controls(incident, part.cause, diagnosis, diagnosis_id)
    if failure := diagnosis.recommendation.error:
        notes = [f"The model gave no answer ({failure.kind}).", *notes]
    rows = [
        *change_rows(diagnosis.changes),
        *(Row("Runbook", f"{r.title} {r.source_url or ''}") for r in diagnosis.runbooks[:1]),
        *nearest_rows(answer, precedents),
        *(Row("Note", note) for note in (*notes, *diagnosis.notes) if note != NO_MODEL_NOTE),
    ]
    blocks += [_part(Part("", rows))] if rows else []
    if interactive:
        forms = {REMEDY_FORM: "Record another remedy", RESOLVE_FORM: "Resolve"}
        blocks.append(buttons(forms, incident=incident.id))
    paths = {
        "Work the incident": _live_path(incident),
        "Open the diagnosis": f"/diagnoses/{diagnosis_id}",
        **{
            f"Past incident {number}": _record_path(cause.citations[0])
            for number, cause in enumerate(answer.causes, start=1)
            if cause.citations
        },
        "Resolve": _resolve_path(incident),
    }
    return message(_heading(incident), [*blocks, links(site, paths)])


def cleared_message(incident: Incident, doubt: str | None, site: str) -> Message:
    text = (
        f"The alerts have stopped: {_heading(incident)}\n{doubt + ' ' if doubt else ''}"
        "What was the cause, and what was tried? It is remembered only once someone says."
    )
    link = links(site, {"Record the resolution": _resolve_path(incident)})
    return message(text, [section(text), link])


def again_message(incident: Incident, site: str) -> Message:
    text = f"Firing again, after it was closed here: {_heading(incident)}"
    link = links(site, {"Open the record": _record_path(incident.id)})
    return message(text, [section(text), link])


def refired_message(incident: Incident, firings: int, site: str, *, flapping: bool) -> Message:
    text = f"Firing again: {_heading(incident)}"
    if flapping:
        text += (
            f"\nIt is flapping, {firings:,} times so far. From now on only its page counts them."
        )
    link = links(site, {"Work the incident": _live_path(incident)})
    return message(text, [section(text), link])


def text_message(text: str) -> Message:
    return message(text, [section(text)])


def remedy_message(remedy: Remedy, author: str | None) -> Message:
    outcome = OUTCOMES.get(remedy.outcome, "Not known yet").lower()
    onward = " Mention me to diagnose again." if remedy.failed else ""
    return text_message(f"{author} recorded “{remedy.action}”: {outcome}.{onward}")


def answer_message(
    answer: str, quotes: Sequence[tuple[str, str, str]], notes: Sequence[str], site: str
) -> Message:
    """The answer to a question. A quote is an incident's id, its title and the quoted text."""
    blocks = [section("\n".join([answer, *notes]))]
    for id, title, quote in quotes[:_LISTED]:
        blocks += [section(f"{id}, {title[:200]}:\n“{quote}”"), _read_it(id, site)]
    return message(answer, blocks)


def precedents_message(recall: Recall, note: str, site: str) -> Message:
    found = [p for p in recall.precedents if p.same_failure != "no"][:_LISTED]
    text = "These may be the same failure." if found else "No past incident resembles this one."
    blocks = [section(f"{text} {note}")]
    for precedent in found:
        told = section(f"{reference(precedent)}\n{precedent.explanation}")
        blocks += [told, _read_it(precedent.id, site)]
    return message(text, blocks)


def _part(part: Part) -> Message:
    lines = [part.heading, *(f"{label}: {text}" for label, text in part.rows)]
    return section("\n".join(" ".join(line.split()) for line in lines if line))


def _controls(
    incident: Incident, cause: Cause, diagnosis: Diagnosis, diagnosis_id: str
) -> list[Message]:
    """Buttons under a cause: how its fix went, and whether its past incident is relevant."""
    behind = [p for id in cause.citations for p in diagnosis.precedents if p.id == id]
    # With no model the fix may quote a write-up, which is no remedy to record.
    offered = [fix for precedent in behind for fix in precedent.worked if cause.fix]
    if (diagnosis.fallback or diagnosis.recommendation).answered_by == "model":
        offered = [without_warning(cause.fix or "")]
    tried = {remedy.action for remedy in incident.remedies if remedy.outcome != "UNVERIFIED"}
    fixes = [fix for fix in offered if 0 < len(fix) <= _LONGEST_REMEDY and fix not in tried]
    outcomes = {f"remedy:{outcome}": label for outcome, label in OUTCOMES.items()}
    verdicts = {"relevance:yes": "Relevant", "relevance:no": "Not relevant"}
    return [
        *(buttons(outcomes, incident=incident.id, fix=fix) for fix in fixes[:1]),
        *(buttons(verdicts, diagnosis=diagnosis_id, precedent=past.id) for past in behind[:1]),
    ]


def _read_it(incident_id: str, site: str) -> Message:
    return links(site, {"Read it": _record_path(incident_id)})


def _heading(incident: Incident) -> str:
    named = incident.service and incident.service.casefold() not in incident.title.casefold()
    return f"{incident.service}: {incident.title}" if named else incident.title


def _live_path(incident: Incident) -> str:
    return f"/incident?{urlencode({'id': incident.id})}"


def _resolve_path(incident: Incident) -> str:
    return f"/resolve?{urlencode({'incident': incident.id})}"


def _record_path(incident_id: str) -> str:
    return f"/history/incident?{urlencode({'id': incident_id})}"
