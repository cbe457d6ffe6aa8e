"""Applies a reviewer's choice of cause and fix sentences to an incident. No I/O."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

from pydantic import Field

from oncall_memory.errors import InputError
from oncall_memory.masking.secrets import mask
from oncall_memory.records.combining import with_lines
from oncall_memory.records.models import (
    Finding,
    FindingKind,
    FrozenModel,
    Incident,
    Item,
    OptionalName,
    Outcome,
    Remedy,
    Trigger,
)

_CONFIRMED = "Confirmed in a review."
_OUTCOMES: dict[FindingKind, Outcome] = {"fix": "WORKED", "failed": "FAILED"}
_ROLES = {"cause": "the cause", "fix": "the fix", "failed": "what failed"}
_MOST_CHOICES = 50


class Acceptance(FrozenModel):
    """A write-up's sentence that a reviewer marks as the cause, the fix or a failed remedy."""

    kind: FindingKind
    quote: Item = Field(description="Text of the write-up, verbatim.")


class ReviewDecision(FrozenModel):
    """A reviewer's choice of the sentences that give a write-up's cause and remedies.

    Any unconfirmed suggestion that is not accepted is rejected.
    """

    accepted: list[Acceptance] = Field(
        max_length=_MOST_CHOICES,
        description="They replace what an earlier review confirmed of the same kinds.",
    )
    rejected: list[Acceptance] = Field(
        default=[], max_length=_MOST_CHOICES, description="Confirmed earlier, and wrong."
    )
    replace_cause: bool = Field(
        default=False, description="Drop the recorded cause, instead of adding to it."
    )
    service: OptionalName = Field(default=None, description="Null leaves it as it is.")
    trigger: Trigger | Literal["none"] | None = Field(
        default=None, description="Confirms one. `none` clears it, and null leaves it as it is."
    )

    def summary(self) -> str:
        """Describe in one sentence what the reviewer confirmed, such as the cause and the fix."""
        roles = [
            role for kind, role in _ROLES.items() if any(a.kind == kind for a in self.accepted)
        ]
        roles += ["the trigger"] if self.trigger else []
        return f"Reviewed the write-up, and confirmed {', '.join(roles) or 'nothing'}."


def rejected_by(decision: ReviewDecision, findings: Sequence[Finding]) -> list[Finding]:
    """Return the incident's suggested or confirmed causes and fixes that a review removes."""
    kinds = {choice.kind for choice in decision.accepted}
    return [
        finding
        for finding in findings
        if (choice := Acceptance(kind=finding.kind, quote=finding.quote)) not in decision.accepted
        and (not finding.confirmed or finding.kind in kinds or choice in decision.rejected)
    ]


def decided(
    incident: Incident, decision: ReviewDecision, imported: Collection[Remedy]
) -> dict[str, Any]:
    """Return an incident's new field values after a person's review of its cause and fixes.

    `imported` are its remedies that came from a file, and that no person typed.
    """
    accepted = list(dict.fromkeys(decision.accepted))
    _check_quotes(accepted, incident)
    rejected = rejected_by(decision, incident.findings)
    cause = "" if decision.replace_cause else incident.root_cause or ""
    # An import copies a section such as "Resolution" into a remedy, which a review now settles.
    answered: list[Acceptance | Finding] = [*accepted, *rejected]
    settled = [_one_line(one.quote) for one in answered if one.kind != "cause"]
    remedies = [
        rest
        for remedy in incident.remedies
        if (rest := _without_sentences(remedy, settled) if remedy in imported else remedy)
    ]
    for finding in (one for one in rejected if one.confirmed):
        if finding.kind == "cause":
            cause = "\n".join(
                line for line in cause.split("\n") if line != _one_line(finding.quote)
            )
        else:
            remedies = _withdrawn(remedies, _one_line(finding.quote), _OUTCOMES[finding.kind])
    for choice in accepted:
        if choice.kind != "cause":
            remedies = _with_outcome(remedies, _one_line(choice.quote), _OUTCOMES[choice.kind])
        elif _one_line(choice.quote) not in _one_line(cause):
            cause = f"{cause}\n{_one_line(choice.quote)}"
    found_by = {(finding.kind, finding.quote): finding.by for finding in incident.findings}
    confirmed = [one for one in incident.findings if one.confirmed and one not in rejected]
    confirmed += [
        Finding(**dict(one), by=found_by.get((one.kind, one.quote), "classifier"), confirmed=True)
        for one in accepted
    ]
    trigger = None if decision.trigger == "none" else decision.trigger
    return {
        **({"trigger": trigger, "trigger_proposed_by": None} if decision.trigger else {}),
        "root_cause": cause.strip() or None,
        "remedies": remedies,
        "service": mask(decision.service) if decision.service else incident.service,
        "findings": list(dict.fromkeys(confirmed)),
    }


def _check_quotes(accepted: Sequence[Acceptance], incident: Incident) -> None:
    """Refuse a quote that is not in the write-up, or that is both the fix and a failure."""
    for choice in accepted:
        if choice.quote not in (incident.narrative or ""):
            reason = "the write-up does not say that. It may have changed; read it again"
            raise InputError(f"accepted: {reason}", field="accepted")
        if choice.kind == "fix" and Acceptance(kind="failed", quote=choice.quote) in accepted:
            reason = "one sentence cannot be both the fix and a remedy that failed"
            raise InputError(f"accepted: {reason}", field="accepted")


def _without_sentences(remedy: Remedy, settled: Sequence[str]) -> Remedy | None:
    """Remove the sentences that a reviewer decided on (`settled`) from an unverified remedy.

    Returns None if no text is left. Other remedies are returned unchanged.
    """
    action = _one_line(remedy.action)
    if remedy.outcome != "UNVERIFIED" or remedy.note:
        return remedy
    for sentence in settled:
        action = "" if action in sentence else _one_line(action.replace(sentence, ""))
    if action == _one_line(remedy.action):
        return remedy
    return Remedy(action=action) if any(map(str.isalnum, action)) else None


def _withdrawn(remedies: Sequence[Remedy], action: str, outcome: Outcome) -> list[Remedy]:
    """Return the remedies after undoing a reviewer's confirmation that `action` had `outcome`.

    A remedy that the review added is removed. One that existed before becomes unverified again.
    """
    result = []
    for remedy in remedies:
        note = remedy.note or ""
        if (remedy.action, remedy.outcome) != (action, outcome) or not note.endswith(_CONFIRMED):
            result.append(remedy)
        elif own := note.removesuffix(_CONFIRMED):
            result.append(Remedy(action=action, note=own))
    return result


def _with_outcome(remedies: Sequence[Remedy], action: str, outcome: Outcome) -> list[Remedy]:
    """Return the remedies with `action` confirmed as having `outcome`, adding it if it is new."""
    result = list(remedies)
    for at, remedy in enumerate(remedies):
        known = _one_line(remedy.action)
        if known == action and remedy.outcome == "UNVERIFIED":
            note = with_lines(remedy.note, _CONFIRMED)
            result[at] = Remedy(action=action, outcome=outcome, note=note)
            return result
        agrees = remedy.failed if outcome == "FAILED" else remedy.outcome == outcome
        if agrees and (action in known or known in action or remedy.note == action):
            return result
    return [*result, Remedy(action=action, outcome=outcome, note=_CONFIRMED)]


def _one_line(text: str) -> str:
    return " ".join(text.split())
