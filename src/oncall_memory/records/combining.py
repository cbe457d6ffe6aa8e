"""Puts two accounts of one incident together, so that each thing that either says is there once."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oncall_memory.records.models import Incident, Remedy, validate

_WORD = re.compile(r"\w+")


def added_to(stored: Incident, other: Incident, fields: Iterable[str]) -> dict[str, Any]:
    """Return the values that `other` changes in these fields, without blanking any.

    Lists, `extra`, the logs and the write-up grow. Any other value is replaced.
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


def check_limits(values: Mapping[str, Any]) -> None:
    """Raise `InputError` if values that were put together have outgrown a record's limits."""
    validate(Incident, {"id": "-", "title": "-", **values})


def with_lines(known: str | None, added: str | None) -> str:
    """Return `known` followed by `added`, less the opening lines of it that `known` has already.

    A text that has grown since it was last added therefore adds only its new lines.
    """
    if not known or not added or f"\n{known}\n" in f"\n{added}\n":
        return added or known or ""
    whole, lines = f"\n{known}\n", added.split("\n")

    def is_new(last: int) -> bool:
        return "\n".join(["", *lines[: last + 1], ""]) not in whole

    return "\n".join([known, *lines[bisect_left(range(len(lines)), True, key=is_new) :]])


def with_remedies(known: Sequence[Remedy], added: Sequence[Remedy]) -> list[Remedy]:
    """Add remedies. A verdict replaces an unverified attempt; another outcome is a new attempt."""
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
    """Return the write-up, followed by each note that it does not quote."""
    missing = [note for note, quoted in quotes(write_up, notes).items() if not quoted]
    return "\n\n".join(filter(None, [write_up, *missing])) or None


def quotes(write_up: str | None, notes: Iterable[str]) -> dict[str, bool]:
    """Tell for each note whether the write-up has its words in a row, however it lays them out."""
    written = _words(write_up or "")
    return {note: _words(note) in written for note in notes}


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold())) or text} "
