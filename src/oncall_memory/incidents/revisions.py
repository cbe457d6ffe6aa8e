"""What changed in a record, when, and by whom."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from oncall_memory.errors import InputError
from oncall_memory.incidents.intake import masked_value
from oncall_memory.incidents.model import (
    FrozenModel,
    Incident,
    OptionalName,
    OptionalTime,
    validate,
)
from oncall_memory.masking import mask

Kind = Literal[
    "imported", "alerted", "resolved", "corrected", "remedy_added", "retired", "restored"
]

FIELDS = tuple(name for name in Incident.model_fields if name not in ("id", "findings"))


class Change(FrozenModel):
    field: str
    before: JsonValue
    after: JsonValue


class Revision(FrozenModel):
    number: int
    at: datetime
    kind: Kind
    author: OptionalName = None
    changes: list[Change] = Field(default=[], description="Empty in the first revision.")


def differences(before: Incident, after: Incident) -> list[Change]:
    names = [name for name in FIELDS if getattr(before, name) != getattr(after, name)]
    old = before.model_dump(mode="json", include=set(names))
    new = after.model_dump(mode="json", include=set(names))
    return [Change(field=name, before=old[name], after=new[name]) for name in names]


def corrected_fields(revisions: Iterable[Revision]) -> frozenset[str]:
    """The fields that a person changed. An import leaves them alone."""
    return frozenset(
        change.field
        for revision in revisions
        if revision.kind not in ("imported", "alerted")
        for change in revision.changes
    )


class _Exported(FrozenModel):
    class Entry(FrozenModel):
        at: OptionalTime
        kind: Kind
        author: OptionalName = None
        changes: list[Change] = []

    revisions: list[Entry]


def read_revisions(exported: Sequence[object]) -> list[Revision]:
    """Revisions from an export. The file may have been edited, so they are checked and masked."""
    revisions = []
    for number, entry in enumerate(validate(_Exported, {"revisions": exported}).revisions, start=1):
        if entry.at is None or any(change.field not in FIELDS for change in entry.changes):
            raise InputError("revisions: one lacks its time or names no field", field="revisions")
        changes = [
            Change(
                field=change.field,
                before=masked_value(change.field, change.before),
                after=masked_value(change.field, change.after),
            )
            for change in entry.changes
        ]
        author = Actor(entry.author).author
        revisions.append(
            Revision(number=number, at=entry.at, kind=entry.kind, author=author, changes=changes)
        )
    return revisions


class _Signature(FrozenModel):
    author: OptionalName


@dataclass(frozen=True)
class Actor:
    """Who makes a write."""

    name: str | None = None

    def or_named(self, name: str | None) -> "Actor":
        """With the name that a request gave, unless it has one already."""
        return self if self.name else replace(self, name=name)

    @property
    def author(self) -> str | None:
        """The name as it is stored: checked and masked."""
        name = validate(_Signature, {"author": self.name}).author
        return name and validate(_Signature, {"author": mask(name)}).author
