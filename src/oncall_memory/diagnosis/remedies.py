"""Remedies that failed before."""

from collections.abc import Sequence

from oncall_memory.diagnosis.answers import Avoid, Precedent
from oncall_memory.matching import part_of_fix, repeats


def failed_remedies(precedents: Sequence[Precedent]) -> list[Avoid]:
    return [
        Avoid(
            action=remedy.action,
            outcome=remedy.outcome,
            note=remedy.note,
            incident_id=precedent.id,
            occurred_at=precedent.occurred_at,
        )
        for precedent in precedents
        for remedy in precedent.remedies
        if remedy.failed
    ]


def repeated_failures(
    advice: str, precedents: Sequence[Precedent], service: str | None
) -> list[Avoid]:
    """The failed remedies of these precedents that `advice` would try again."""
    found = []
    for precedent in precedents:
        services = (service, precedent.service)
        worked = [remedy.action for remedy in precedent.remedies if remedy.outcome == "WORKED"]
        for failed in failed_remedies([precedent]):
            if repeats(advice, failed.action, services) and not any(
                part_of_fix(advice, failed.action, fix, services) for fix in worked
            ):
                found.append(failed)
    return found


__all__ = ["failed_remedies", "repeated_failures", "repeats"]
