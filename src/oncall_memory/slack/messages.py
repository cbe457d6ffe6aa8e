"""What is said in Slack."""

from collections.abc import Sequence
from urllib.parse import urlencode

from oncall_memory.diagnosis.answer.citing import day, failed_before
from oncall_memory.diagnosis.models import Diagnosis, Lead, Recommendation
from oncall_memory.records.models import Incident, Remedy
from oncall_memory.retrieval.models import Precedent, Recall
from oncall_memory.slack.blocks import Message, buttons, header, links, message, section
from oncall_memory.slack.forms import OUTCOMES, REMEDY_FORM, RESOLVE_FORM

_LISTED = 5
_MOST_REMEDIES = 3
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
    """`interactive` adds buttons, which need an app that takes Slack's calls."""
    answer = diagnosis.fallback or diagnosis.recommendation
    cited = [p for p in diagnosis.precedents if p.id in answer.citations][:_LISTED]
    failure = diagnosis.recommendation.error
    failed = (
        [f"The model gave no answer ({failure.kind}); this is from precedents."] if failure else []
    )
    parts = {
        f"Likely cause ({answer.confidence} confidence)": [answer.likely_root_cause],
        "Next step": [answer.recommended_fix, *answer.runbook[:1]],
        "Avoid": [failed_before(avoid) for avoid in answer.avoid[:_LISTED]],
        "Caution": answer.cautions[:_LISTED],
        "Cites": [*map(_named, cited)] or ["No past incident supports this."],
        "Leads (possibly the same; the answer does not rest on them)": [*map(_lead, answer.leads)],
        "Changed shortly before": [
            f"{change.at:%d %b %H:%M} UTC: {change.summary[:200]}"
            for change in diagnosis.changes[:_LISTED]
        ],
        "Note": [*failed, *notes, *diagnosis.notes],
    }
    blocks = [header(_heading(incident))]
    for name, lines in parts.items():
        blocks += [section("\n".join([f"{name}:", *lines]))] if lines else []
    if interactive:
        blocks += _controls(incident, diagnosis, diagnosis_id)
    paths = {
        "Work the incident": _live_path(incident),
        "Open the diagnosis": f"/diagnoses/{diagnosis_id}",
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
        told = section(f"{_named(precedent)}\n{precedent.explanation}")
        blocks += [told, _read_it(precedent.id, site)]
    return message(text, blocks)


def _controls(incident: Incident, diagnosis: Diagnosis, diagnosis_id: str) -> list[Message]:
    """Buttons for each remedy that the answer offers, and for each precedent that it names."""
    answer = diagnosis.fallback or diagnosis.recommendation
    named = {*answer.citations, *(lead.incident_id for lead in answer.leads)}
    precedents = [p for p in diagnosis.precedents if p.id in named][:_LISTED]
    # Without a model, the next step is a sentence about the precedents' fixes, not a remedy.
    offered = [_without_warning(answer)] if answer.answered_by == "model" else []
    offered += [fix for precedent in precedents for fix in precedent.worked]
    tried = {remedy.action for remedy in incident.remedies if remedy.outcome != "UNVERIFIED"}
    fixes = [f for f in dict.fromkeys(offered) if 0 < len(f) <= _LONGEST_REMEDY and f not in tried]
    blocks = []
    for fix in fixes[:_MOST_REMEDIES]:
        outcomes = {f"remedy:{outcome}": label for outcome, label in OUTCOMES.items()}
        blocks += [section(f"Tried this? {fix}"), buttons(outcomes, incident=incident.id, fix=fix)]
    for precedent in precedents:
        verdicts = {"relevance:yes": "Relevant", "relevance:no": "Not relevant"}
        about = {"diagnosis": diagnosis_id, "precedent": precedent.id}
        blocks += [section(_named(precedent)), buttons(verdicts, **about)]
    forms = {REMEDY_FORM: "Record another remedy", RESOLVE_FORM: "Resolve"}
    return [*blocks, buttons(forms, incident=incident.id)]


def _without_warning(answer: Recommendation) -> str:
    """Its fix, as a person would record it. Our warning is no part of what they tried."""
    warnings = (flag for flag in answer.flags if flag.kind == "failed_remedy")
    bare = (flag.subject for flag in warnings if "recommended_fix" in flag.places)
    return next(bare, answer.recommended_fix)


def _named(precedent: Precedent) -> str:
    return f"{precedent.id} ({day(precedent.occurred_at)}): {precedent.title[:200]}"


def _read_it(incident_id: str, site: str) -> Message:
    return links(site, {"Read it": _record_path(incident_id)})


def _lead(lead: Lead) -> str:
    told = {
        "Cause then": lead.cause,
        "Fix then": lead.fix,
        "To tell": lead.check,
        "Against": lead.against,
    }
    parts = [f"{name}: {text[:180]}" for name, text in told.items() if text]
    return " ".join([f"{lead.incident_id} ({day(lead.occurred_at)}): {lead.title[:120]}.", *parts])


def _heading(incident: Incident) -> str:
    named = incident.service and incident.service.casefold() not in incident.title.casefold()
    return f"{incident.service}: {incident.title}" if named else incident.title


def _live_path(incident: Incident) -> str:
    return f"/incident?{urlencode({'id': incident.id})}"


def _resolve_path(incident: Incident) -> str:
    return f"/resolve?{urlencode({'incident': incident.id})}"


def _record_path(incident_id: str) -> str:
    return f"/history/incident?{urlencode({'id': incident_id})}"
