"""People's decisions about records. Each has an author and a time, and can be undone at any time.

To add a kind, name it in `DecisionKind` and call `Decisions.make` with the values that it gives the
records' fields. Listing, undoing, exporting, backing up and deleting then need nothing more. Only a
kind that changes something outside the records gives `Decisions` a function that undoes that part.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.revisions import Change

DecisionKind = Literal["review", "label", "split", "relevance", "action_item"]


class Decision(FrozenModel):
    """What a person decided, as it is listed on each record that it concerns."""

    id: str
    kind: DecisionKind
    summary: str
    at: datetime
    author: str | None
    undone_at: datetime | None
    undone_by: str | None


@dataclass(frozen=True)
class Edit:
    """New values for some fields of a record, which is given as the person saw it."""

    seen: Incident
    values: Mapping[str, Any]


@dataclass(frozen=True)
class NewDecision:
    """A decision to be stored. `details` holds what its kind must know later, but nobody's text."""

    kind: DecisionKind
    summary: str
    edits: Sequence[Edit]
    details: Mapping[str, Any] = field(default_factory=dict)


def reverted(change: Change, value: Any) -> Any:
    """Return a field's JSON value without an earlier change, and with all that was done since."""
    before: Any = change.before
    after: Any = change.after
    if value == after and not change.unchanged:
        return before
    if isinstance(value, str) and after:
        lines = _without((before or "").splitlines(), after.splitlines(), value.splitlines())
        return "\n".join(lines)
    return _without(before or [], after or [], value) if isinstance(value, list) else value


def _without(before: list[Any], after: list[Any], items: list[Any]) -> list[Any]:
    added = [item for item in after if item not in before]
    kept = [item for item in items if item not in added]
    if any(item not in items for item in added):  # someone has replaced it, and what it replaced
        return kept
    return [*kept, *(item for item in before if item not in after and item not in kept)]
