"""Builds the messages and forms that are shown in Slack, in its Block Kit.

Only `_links` makes markup, so that nobody's text can mention or link.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from oncall_memory.diagnosis import outline
from oncall_memory.diagnosis.answer.remedies import without_warning
from oncall_memory.diagnosis.models import NO_MODEL_NOTE, Cause, Diagnosis
from oncall_memory.diagnosis.outline import Part, Row
from oncall_memory.records.models import Incident, Remedy
from oncall_memory.retrieval.models import Recall
from oncall_memory.slack.client import Message

RESOLVE_FORM, REMEDY_FORM = "resolution", "remedy"
_OUTCOMES = {"WORKED": "Worked", "FAILED": "Failed", "MADE_WORSE": "Made it worse"}
_CHOICES = {**_OUTCOMES, "UNVERIFIED": "Not known yet"}
_HEADER = 150  # the most characters that Slack takes, as is the next
_SECTION = 3_000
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
    """Build the Slack message for an incident's diagnosis. `interactive` adds buttons."""
    answer, precedents = diagnosis.fallback or diagnosis.recommendation, diagnosis.precedents
    header = {"type": "header", "text": _plain(_heading(incident), _HEADER)}
    blocks = [header, _section(outline.verdict(answer))]
    for part in outline.parts_of(answer, precedents):
        blocks.append(_part(part))
        if part.cause and interactive:
            blocks += _controls(incident, part.cause, diagnosis, diagnosis_id)
    if failure := diagnosis.recommendation.error:
        notes = [f"The model gave no answer ({failure.kind}).", *notes]
    rows = [
        *outline.change_rows(diagnosis.changes),
        *(Row("Runbook", f"{r.title} {r.source_url or ''}") for r in diagnosis.runbooks[:1]),
        *outline.nearest_rows(answer, precedents),
        *(Row("Note", note) for note in (*notes, *diagnosis.notes) if note != NO_MODEL_NOTE),
    ]
    blocks += [_part(Part("", rows))] if rows else []
    if interactive:
        forms = {REMEDY_FORM: "Record another remedy", RESOLVE_FORM: "Resolve"}
        blocks.append(_buttons(forms, incident=incident.id))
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
    return _message(_heading(incident), [*blocks, _links(site, paths)])


def alerts_stopped(incident: Incident, doubt: str | None, site: str) -> Message:
    """Build the Slack message that says an incident's alerts stopped, and asks for the cause.

    `doubt` is a reason why this may not be a recovery, and `site` is the web app's URL.
    """
    text = (
        f"The alerts have stopped: {_heading(incident)}\n{doubt + ' ' if doubt else ''}"
        "What was the cause, and what was tried? It is remembered only once someone says."
    )
    return text_message(text, _links(site, {"Record the resolution": _resolve_path(incident)}))


def closed_but_firing(incident: Incident, site: str) -> Message:
    """Build the Slack message that says a closed incident's alerts are firing again."""
    text = f"Firing again, after it was closed here: {_heading(incident)}"
    return text_message(text, _links(site, {"Open the record": _record_path(incident.id)}))


def firing_again(incident: Incident, flaps: int, site: str) -> Message:
    """Build the Slack message that says an incident's alerts are firing again.

    If `flaps`, the number of firings so far, is not 0, it adds that no more notices will be sent.
    """
    text = f"Firing again: {_heading(incident)}"
    if flaps:
        text += f"\nIt is flapping, {flaps:,} times so far. From now on only its page counts them."
    return text_message(text, _links(site, {"Work the incident": _live_path(incident)}))


def text_message(text: str, *more: Message) -> Message:
    """Make a Slack message of plain text. `more` are Block Kit blocks to put below it."""
    return _message(text, [_section(text), *more])


def remedy_message(remedy: Remedy, author: str | None) -> Message:
    """Build the Slack message that confirms a remedy and its outcome were recorded."""
    outcome = _CHOICES[remedy.outcome].lower()
    onward = " Mention me to diagnose again." if remedy.failed else ""
    return text_message(f"{author} recorded “{remedy.action}”: {outcome}.{onward}")


def without_thread(reply: Message) -> Message:
    """Remove a Slack reply's buttons, and add a request to invite this app to the channel."""
    blocks = [block for block in reply["blocks"] if block["type"] != "actions"]
    invite = _section("Invite this app to the channel to work the incident in a thread.")
    return reply | {"response_type": "in_channel", "blocks": [*blocks, invite]}


def answer_message(
    answer: str, quotes: Sequence[tuple[str, str, str]], notes: Sequence[str], site: str
) -> Message:
    """Build the Slack message that answers a question about past incidents.

    Each quote is (incident id, title, quoted text).
    """
    blocks = [_section("\n".join([answer, *notes]))]
    for id, title, quoted in quotes[:_LISTED]:
        blocks += [_section(f"{id}, {title[:200]}:\n“{quoted}”"), _read_it(id, site)]
    return _message(answer, blocks)


def precedents_message(recall: Recall, note: str, site: str) -> Message:
    """Build the Slack message that lists past incidents similar to a report."""
    found = [p for p in recall.precedents if p.same_failure != "no"][:_LISTED]
    text = "These may be the same failure." if found else "No past incident resembles this one."
    blocks = [_section(f"{text} {note}")]
    for precedent in found:
        told = _section(f"{outline.reference(precedent)}\n{precedent.explanation}")
        blocks += [told, _read_it(precedent.id, site)]
    return _message(text, blocks)


def _part(part: Part) -> Message:
    lines = [part.heading, *(f"{label}: {text}" for label, text in part.rows)]
    return _section("\n".join(" ".join(line.split()) for line in lines if line))


def _controls(
    incident: Incident, cause: Cause, diagnosis: Diagnosis, diagnosis_id: str
) -> list[Message]:
    """Build Slack buttons to say if a suggested fix worked and a cited incident was relevant."""
    behind = [p for id in cause.citations for p in diagnosis.precedents if p.id == id]
    # With no model the fix may quote a write-up, which is no remedy to record.
    offered = [fix for precedent in behind for fix in precedent.worked if cause.fix]
    if (diagnosis.fallback or diagnosis.recommendation).answered_by == "model":
        offered = [without_warning(cause.fix or "")]
    tried = {remedy.action for remedy in incident.remedies if remedy.outcome != "UNVERIFIED"}
    fixes = [fix for fix in offered if 0 < len(fix) <= _LONGEST_REMEDY and fix not in tried]
    outcomes = {f"remedy:{outcome}": label for outcome, label in _OUTCOMES.items()}
    verdicts = {"relevance:yes": "Relevant", "relevance:no": "Not relevant"}
    return [
        *(_buttons(outcomes, incident=incident.id, fix=fix) for fix in fixes[:1]),
        *(_buttons(verdicts, diagnosis=diagnosis_id, precedent=past.id) for past in behind[:1]),
    ]


def _read_it(incident_id: str, site: str) -> Message:
    return _links(site, {"Read it": _record_path(incident_id)})


def _heading(incident: Incident) -> str:
    named = incident.service and incident.service.casefold() not in incident.title.casefold()
    return f"{incident.service}: {incident.title}" if named else incident.title


def _live_path(incident: Incident) -> str:
    return f"/incident?{urlencode({'id': incident.id})}"


def _resolve_path(incident: Incident) -> str:
    return f"/resolve?{urlencode({'incident': incident.id})}"


def _record_path(incident_id: str) -> str:
    return f"/history/incident?{urlencode({'id': incident_id})}"


def resolve_form(
    incident: Incident, retained: str, place: Mapping[str, str], notes: Sequence[str]
) -> Message:
    """Build the Slack form that resolves an incident, prefilled from its record.

    `retained` previews the text to be indexed. `place` (channel, thread and incident) is sent back
    on submission.
    """
    given = {"root_cause": incident.root_cause or "", "narrative": incident.narrative or ""}
    shown = {name: text for name, text in given.items() if len(text) <= _SECTION}
    labels = {"root_cause": "What was the cause?", "narrative": "Anything to add to the notes?"}
    blocks = [
        _text_input(name, labels[name], text)
        if name in shown
        else _section(f"{labels[name]} It is too long for this form, and is kept as it is.")
        for name, text in given.items()
    ]
    blocks[1:1] = [_text_input("fix", "What fixed it, if that is not listed below?"), _outcome()]
    blocks += map(_section, notes)
    blocks.append(_section(f"This will be remembered, with what you change above:\n{retained}"))
    prefilled = {name: _fingerprint(text) for name, text in shown.items()}
    return _form(RESOLVE_FORM, "Resolve", "Remember", blocks, {**place, "prefilled": prefilled})


def remedy_form(place: Mapping[str, str]) -> Message:
    """Build the Slack form to record a tried remedy. `place` names its thread and incident."""
    blocks = [_text_input("fix", "What did you try?", optional=False), _outcome()]
    return _form(REMEDY_FORM, "Record a remedy", "Record", blocks, place)


def notice_form(text: str) -> Message:
    """Make a Slack dialog that only shows this text."""
    return {"type": "modal", "title": _plain("OnCall Memory"), "blocks": [_section(text)]}


def submitted(view: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Parse a submitted Slack form into its context (channel, thread, incident) and fields.

    Unchanged prefilled fields are omitted, so that they cannot overwrite a later edit.
    """
    place = json.loads(view["private_metadata"])
    fields = {}
    for name, inputs in view["state"]["values"].items():
        state = inputs[name]
        text = ((state.get("selected_option") or state).get("value") or "").strip()
        if _fingerprint(text) != place.get("prefilled", {}).get(name, _fingerprint("")):
            fields[name] = text
    if "fix" not in fields:
        fields.pop("outcome", None)
    return place, fields


def _form(
    id: str, title: str, verb: str, blocks: list[Message], place: Mapping[str, Any]
) -> Message:
    return {
        "type": "modal",
        "callback_id": id,
        "title": _plain(title),
        "submit": _plain(verb),
        "close": _plain("Cancel"),
        "private_metadata": json.dumps(place, ensure_ascii=False),
        "blocks": blocks,
    }


def _text_input(name: str, label: str, text: str = "", *, optional: bool = True) -> Message:
    element = {"type": "plain_text_input", "multiline": True}
    element |= {"initial_value": text} if text else {}
    return _input(name, label, element) | {"optional": optional}


def _outcome() -> Message:
    options = [{"text": _plain(label), "value": value} for value, label in _CHOICES.items()]
    element = {"type": "static_select", "options": options, "initial_option": options[-1]}
    return _input("outcome", "How did it go?", element)


def _input(name: str, label: str, element: Message) -> Message:
    element = element | {"action_id": name}
    return {"type": "input", "block_id": name, "label": _plain(label), "element": element}


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:16]


def _message(fallback: str, blocks: list[Message]) -> Message:
    off = dict.fromkeys(("mrkdwn", "unfurl_links", "unfurl_media"), False)
    return {"text": escape(fallback, _SECTION), "blocks": blocks, "parse": "none", **off}


def _plain(text: str, most: int = _SECTION) -> Message:
    return {"type": "plain_text", "text": escape(text, most), "emoji": False}


def _section(text: str) -> Message:
    return {"type": "section", "text": _plain(text)}


def _links(site: str, paths: dict[str, str]) -> Message:
    """Build a Slack block of links to the web app. `paths` maps label to path, unescaped."""
    base = quote(site.rstrip("/"), safe=":/[]%")
    text = " · ".join(f"<{base}{path}|{label}>" for label, path in paths.items())
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def _buttons(labels: dict[str, str], **about: str) -> Message:
    """Build a row of Slack buttons from {action id: label}. A click sends `about` back."""
    value = json.dumps(about, ensure_ascii=False)
    elements = [
        {"type": "button", "action_id": action, "text": _plain(label), "value": value}
        for action, label in labels.items()
    ]
    return {"type": "actions", "elements": elements}


def escape(text: str, most: int) -> str:
    """Escape text for Slack, and cut it to `most` characters, never inside an entity."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    if len(escaped.encode("utf-16-le")) <= 2 * most:
        return escaped
    cut = escaped.encode("utf-16-le")[: 2 * most - 2].decode("utf-16-le", "ignore")
    last = cut.rfind("&", -4)
    return (cut if last < 0 or ";" in cut[last:] else cut[:last]) + "…"
