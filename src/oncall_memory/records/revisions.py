"""A record's revisions: what changed, when, and by whom."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from typing import Any, Literal

from pydantic import Field, JsonValue

from oncall_memory.errors import InputError
from oncall_memory.masking.secrets import mask
from oncall_memory.records.intake import clipped, masked_value, size_of
from oncall_memory.records.models import FrozenModel, Incident, OptionalName, OptionalTime, validate

Kind = Literal[
    "imported",
    "alerted",
    "resolved",
    "corrected",
    "remedy_added",
    "retired",
    "restored",
    "unlinked",
    "opened",
    "updated",
    "merged",
    "noted",
    "decided",
    "undone",
]
# What these set is not a person's word on the field, so an import may change it.
AUTOMATIC_KINDS = ("imported", "alerted", "unlinked", "noted")

FIELDS = tuple(name for name in Incident.model_fields if name not in ("id", "findings"))
_WHOLE = 2_000  # characters, up to which a value is stored and shown whole


class Change(FrozenModel):
    """One field's value before and after a revision."""

    field: str
    before: JsonValue
    after: JsonValue
    unchanged: list[int] | None = Field(
        default=None,
        min_length=2,
        max_length=2,
        description="Of a long value, `before` and `after` hold only the part that changed. These "
        "are the items or characters that stayed the same, before that part and after it.",
    )
    cut: bool = Field(
        default=False,
        description="Too long to show here. /api/incidents/{id}/revisions/{number} has it whole.",
    )

    def narrowed(self) -> "Change":
        """Return this field edit with only the lines, items or keys that differ."""
        old: Any = self.before
        new: Any = self.after
        if self.unchanged or type(old) is not type(new) or size_of(old) <= _WHOLE:
            return self
        if isinstance(old, dict):
            same = {name for name in old if old[name] == new.get(name)}
            old, new = ({n: v for n, v in side.items() if n not in same} for side in (old, new))
            start, end = len(same), 0
        else:
            start, end = _common_ends(old, new)
            old, new = (side[start : len(side) - end] for side in (old, new))
        part = {"before": old, "after": new, "unchanged": [start, end]}
        return self.model_copy(update=part) if start or end else self

    def undo(self, value: Any) -> Any:
        """Return the field's whole value before this change, given its whole value after it."""
        before: Any = self.before
        after: Any = self.after
        if self.unchanged is None or type(value) is not type(before):
            return before
        if isinstance(value, dict):
            return {name: text for name, text in value.items() if name not in after} | before
        start, end = self.unchanged
        return value[:start] + before + value[len(value) - end :]


class Revision(FrozenModel):
    """One numbered change to a record, with its time and author."""

    number: int
    at: datetime
    kind: Kind
    author: OptionalName = None
    changes: list[Change] = Field(default=[], description="Empty in the first revision.")

    def summary(self) -> "Revision":
        """Return the revision with its long field values truncated for display."""
        changes = []
        for change in map(Change.narrowed, self.changes):  # earlier releases stored them whole
            sides = {side: clipped(getattr(change, side), _WHOLE) for side in ("before", "after")}
            short = change.model_copy(update=sides)
            changes.append(change if short == change else short.model_copy(update={"cut": True}))
        return self.model_copy(update={"changes": changes})


def differences(before: Incident, after: Incident) -> list[Change]:
    """Return a change for each field in which two versions of a record differ."""
    names = [name for name in FIELDS if getattr(before, name) != getattr(after, name)]
    old = before.model_dump(mode="json", include=set(names))
    new = after.model_dump(mode="json", include=set(names))
    return [Change(field=name, before=old[name], after=new[name]).narrowed() for name in names]


def versions(incident: Incident, revisions: Sequence[Revision]) -> Iterator[dict[str, Any]]:
    """Yield an incident's versions as JSON, from the current one back through `revisions`."""
    record = incident.model_dump(mode="json")
    yield record
    for revision in reversed(revisions):
        record = record | {c.field: c.undo(record[c.field]) for c in revision.changes}
        yield record


def corrected_fields(revisions: Iterable[Revision]) -> frozenset[str]:
    """Return the fields that a person changed in these revisions. Imports leave them alone."""
    return frozenset(
        change.field
        for revision in revisions
        if revision.kind not in AUTOMATIC_KINDS
        for change in revision.changes
    )


def _common_ends(old: Any, new: Any) -> tuple[int, int]:
    """Return the lengths of the common prefix and suffix of two lists or texts.

    Texts are compared by whole lines, and measured in characters.
    """
    is_text = isinstance(old, str)
    if is_text:
        old, new = old.splitlines(keepends=True), new.splitlines(keepends=True)
    start = _common_start(old, new)
    end = _common_start(old[len(start) :][::-1], new[len(start) :][::-1])
    return (size_of(start), size_of(end)) if is_text else (len(start), len(end))


def _common_start(old: list[Any], new: list[Any]) -> list[Any]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
    return [item for item, _ in pairs]


class _Signed(FrozenModel):
    author: OptionalName = None


class _ExportedRevision(_Signed):
    at: OptionalTime
    kind: Kind
    changes: list[Change] = []


class _Export(FrozenModel):
    revisions: list[_ExportedRevision]


def read_revisions(exported: Sequence[object]) -> list[Revision]:
    """Parse and validate an exported incident's revision history, and mask its secrets."""
    revisions = []
    for number, entry in enumerate(validate(_Export, {"revisions": exported}).revisions, start=1):
        if entry.at is None or any(change.field not in FIELDS for change in entry.changes):
            raise InputError("revisions: one lacks its time or names no field", field="revisions")
        changes = [masked_change(change) for change in entry.changes]
        author = Actor(entry.author).author
        revisions.append(
            Revision(number=number, at=entry.at, kind=entry.kind, author=author, changes=changes)
        )
    return revisions


def masked_change(change: Change) -> Change:
    """Validate an imported field change, and mask secrets in its old and new values."""
    sides = {}
    for side, value in (("before", change.before), ("after", change.after)):
        sides[side] = masked_value(change.field, value)
        if change.unchanged and isinstance(value, str):  # part of a text keeps its line ends
            sides[side] = mask(value)
    return change.model_copy(update=sides)


@dataclass(frozen=True)
class Actor:
    """The author of a write, with its optional idempotency key and expected revision."""

    name: str | None = None
    idempotency_key: str | None = None  # under which they may send it again
    expected_revision: int | None = None  # of the record, as they last read it

    def or_named(self, name: str | None) -> "Actor":
        """Return this write's author, with its name set to `name` if it had none."""
        return self if self.name else replace(self, name=name)

    @property
    def author(self) -> str | None:
        """The author's name as it is stored: validated, and with any secret masked."""
        name = validate(_Signed, {"author": self.name}).author
        return name and validate(_Signed, {"author": mask(name)}).author
