"""What a person decides about a write-up, and what that does to its record. No I/O."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from oncall_memory.errors import InputError
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import (
    Finding,
    FindingKind,
    FrozenModel,
    Incident,
    Item,
    OptionalName,
    Outcome,
    Remedy,
)

_CONFIRMED = "Confirmed in a review."
_OUTCOMES: dict[FindingKind, Outcome] = {"fix": "WORKED", "failed": "FAILED"}


class Acceptance(FrozenModel):
    kind: FindingKind
    quote: Item = Field(description="Text of the write-up, verbatim.")


class ReviewDecision(FrozenModel):
    """Every unconfirmed finding that is not accepted is rejected."""

    accepted: list[Acceptance] = Field(max_length=50)
    service: OptionalName = Field(default=None, description="Null leaves it as it is.")


def decided(incident: Incident, decision: ReviewDecision) -> dict[str, Any]:
    """The record's new values."""
    accepted = list(dict.fromkeys(decision.accepted))
    _check(accepted, incident)
    remedies = incident.remedies
    cause = incident.root_cause or ""
    for choice in accepted:
        text = " ".join(choice.quote.split())
        if choice.kind != "cause":
            remedies = _with_outcome(remedies, text, _OUTCOMES[choice.kind])
        elif text not in " ".join(cause.split()):
            cause = f"{cause}\n{text}".strip()
    found_by = {(finding.kind, finding.quote): finding.by for finding in incident.findings}
    confirmed = [finding for finding in incident.findings if finding.confirmed]
    confirmed += [
        Finding(
            **dict(choice),
            by=found_by.get((choice.kind, choice.quote), "classifier"),
            confirmed=True,
        )
        for choice in accepted
    ]
    return {
        "root_cause": cause or None,
        "remedies": remedies,
        "service": mask(decision.service) if decision.service else incident.service,
        "findings": list(dict.fromkeys(confirmed)),
    }


def _check(accepted: Sequence[Acceptance], incident: Incident) -> None:
    for choice in accepted:
        if choice.quote not in (incident.narrative or ""):
            reason = "the write-up does not say that. It may have changed; read it again"
            raise InputError(f"accepted: {reason}", field="accepted")
        if choice.kind == "fix" and Acceptance(kind="failed", quote=choice.quote) in accepted:
            reason = "one sentence cannot be both the fix and a remedy that failed"
            raise InputError(f"accepted: {reason}", field="accepted")


def _with_outcome(remedies: Sequence[Remedy], action: str, outcome: Outcome) -> list[Remedy]:
    """An unverified remedy of the same words takes the outcome. One that states it stays."""
    result = list(remedies)
    for at, remedy in enumerate(remedies):
        is_same = " ".join(remedy.action.split()) == action
        if is_same and remedy.outcome == "UNVERIFIED":
            result[at] = Remedy(action=action, outcome=outcome, note=remedy.note or _CONFIRMED)
            return result
        agrees = remedy.failed if outcome == "FAILED" else remedy.outcome == outcome
        if agrees and (is_same or remedy.note == action):
            return result
    return [*result, Remedy(action=action, outcome=outcome, note=_CONFIRMED)]
