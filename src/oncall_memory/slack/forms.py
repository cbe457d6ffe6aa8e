"""The forms that buttons open, and what a person submitted in one."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from oncall_memory.records.models import Incident
from oncall_memory.slack.blocks import SECTION, Message, plain, section

RESOLVE_FORM, REMEDY_FORM = "resolution", "remedy"
OUTCOMES = {"WORKED": "Worked", "FAILED": "Failed", "MADE_WORSE": "Made it worse"}
_CHOICES = {**OUTCOMES, "UNVERIFIED": "Not known yet"}


def resolve_form(
    incident: Incident, retained: str, place: Mapping[str, str], notes: Sequence[str]
) -> Message:
    """Prefilled with people's words alone: a diagnosis's cause is never put in their mouths."""
    given = {"root_cause": incident.root_cause or "", "narrative": incident.narrative or ""}
    shown = {name: text for name, text in given.items() if len(text) <= SECTION}
    labels = {"root_cause": "What was the cause?", "narrative": "Anything to add to the notes?"}
    blocks = [
        _input(name, labels[name], text)
        if name in shown
        else section(f"{labels[name]} It is too long for this form, and is kept as it is.")
        for name, text in given.items()
    ]
    blocks[1:1] = [_input("fix", "What fixed it, if that is not listed below?"), _outcome()]
    blocks += map(section, notes)
    blocks.append(section(f"This will be remembered, with what you change above:\n{retained}"))
    prefilled = {name: _fingerprint(text) for name, text in shown.items()}
    return _form(RESOLVE_FORM, "Resolve", "Remember", blocks, {**place, "prefilled": prefilled})


def remedy_form(place: Mapping[str, str]) -> Message:
    blocks = [_input("fix", "What did you try?", optional=False), _outcome()]
    return _form(REMEDY_FORM, "Record a remedy", "Record", blocks, place)


def notice_form(text: str) -> Message:
    return {"type": "modal", "title": plain("OnCall Memory"), "blocks": [section(text)]}


def submitted(view: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Where the form was opened, and the fields that the person filled in or changed.

    One that is left as it was prefilled is left out, so that it cannot undo a later note.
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
        "title": plain(title),
        "submit": plain(verb),
        "close": plain("Cancel"),
        "private_metadata": json.dumps(place, ensure_ascii=False),
        "blocks": blocks,
    }


def _input(name: str, label: str, text: str = "", *, optional: bool = True) -> Message:
    element = {"type": "plain_text_input", "action_id": name, "multiline": True}
    element |= {"initial_value": text} if text else {}
    return {
        "type": "input",
        "block_id": name,
        "label": plain(label),
        "element": element,
        "optional": optional,
    }


def _outcome() -> Message:
    options = {value: {"text": plain(label), "value": value} for value, label in _CHOICES.items()}
    element = {
        "type": "static_select",
        "action_id": "outcome",
        "options": list(options.values()),
        "initial_option": options["UNVERIFIED"],
    }
    return {
        "type": "input",
        "block_id": "outcome",
        "label": plain("How did it go?"),
        "element": element,
    }


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:16]
