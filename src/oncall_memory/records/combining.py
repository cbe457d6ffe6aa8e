"""Combines two records of one incident, without duplicating their content."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

from oncall_memory.records.models import Incident, Remedy, validate_fields

_FILLED_BY_A_MERGE = ("service", "category", "source_url", "trigger", "impact_minutes")
_NOT_MERGED = ("findings", "rulings")
_WORD = re.compile(r"\w+")


def added_to(stored: Incident, other: Incident, fields: Iterable[str]) -> dict[str, Any]:
    """Combine two incidents' `fields`, and return the values that differ from `stored`'s.

    Lists, `extra`, logs and the write-up are joined. For any other field, `other`'s value wins.
    """
    values = {}
    for name in fields:
        known, value = getattr(stored, name), getattr(other, name)
        if name == "remedies":
            value = with_remedies(known, value)
        elif name == "extra":
            value = known | value
        elif name in ("logs", "narrative"):
            value = with_lines(known, value)
        elif isinstance(value, list):
            value = [*known, *(item for item in value if item not in known)]
        if value not in (None, "", known):
            values[name] = value
    return values


def merged_values(target: Incident, source: Incident) -> dict[str, Any]:
    """Return the fields of `target` that change when `source` is merged into it."""
    lines = [source.title, *source.description.splitlines(), *source.symptoms]
    said = {"", target.title, *target.description.splitlines()}
    judged = {one.action.casefold() for one in target.remedies if one.outcome != "UNVERIFIED"}
    offered = {
        "symptoms": [line for line in dict.fromkeys(map(str.strip, lines)) if line not in said],
        "root_cause": with_lines(target.root_cause, source.root_cause),
        "occurred_at": min(filter(None, (target.occurred_at, source.occurred_at)), default=None),
        "extra": source.extra | target.extra,
        "remedies": [
            remedy
            for remedy in source.remedies
            if remedy.note
            or remedy.outcome != "UNVERIFIED"
            or remedy.action.casefold() not in judged
        ],
    }
    growing = [
        name for name, value in target if isinstance(value, list) and name not in _NOT_MERGED
    ]
    gaps = [name for name in _FILLED_BY_A_MERGE if getattr(target, name) is None]
    gaps += ["trigger_proposed_by"] if "trigger" in gaps else []
    fields = {*offered, *growing, *gaps, "logs", "narrative"}
    values = added_to(target, source.model_copy(update=offered), fields)
    validate_fields(values)
    return values


def with_lines(known: str | None, added: str | None) -> str:
    """Append the text `added` to `known`, skipping leading lines that `known` already has."""
    if not known or not added or f"\n{known}\n" in f"\n{added}\n":
        return added or known or ""
    whole, lines = f"\n{known}\n", added.split("\n")

    def is_new(last: int) -> bool:
        return "\n".join(["", *lines[: last + 1], ""]) not in whole

    return "\n".join([known, *lines[bisect_left(range(len(lines)), True, key=is_new) :]])


def with_remedies(known: Sequence[Remedy], added: Sequence[Remedy]) -> list[Remedy]:
    """Return an incident's `known` remedies with `added` merged in.

    A remedy with the same action updates the known one if that is unverified or has the same
    outcome. Otherwise it is appended as another attempt.
    """
    remedies = list(known)
    for remedy in added:
        for position, old in enumerate(remedies):
            same = old.action.casefold() == remedy.action.casefold()
            if same and old.outcome in ("UNVERIFIED", remedy.outcome):
                note = with_lines(old.note, remedy.note) or None
                remedies[position] = Remedy(action=old.action, outcome=remedy.outcome, note=note)
                break
        else:
            remedies.append(remedy)
    return remedies


def with_notes(write_up: str | None, notes: Iterable[str]) -> str | None:
    """Return an incident's write-up with the notes that it does not yet contain appended."""
    written = _words(write_up or "")
    missing = [note for note in dict.fromkeys(notes) if _words(note) not in written]
    return "\n\n".join(filter(None, [write_up, *missing])) or None


def with_quoted_notes(
    write_up: str | None, replaced: str | None, notes: Iterable[str]
) -> str | None:
    """Copy timeline notes from an incident's old write-up (`replaced`) into its new one.

    Only the `notes` that the old write-up contained are copied, so a deleted note stays deleted.
    """
    written = _words(replaced or "")
    return with_notes(write_up, [note for note in notes if _words(note) in written])


def _words(text: str) -> str:
    """Reduce a text to its lower-case words, so that comparisons ignore formatting."""
    return f" {' '.join(_WORD.findall(text.casefold())) or text} "
