"""The leak audit: cases that memory could answer by looking the answer up."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pydantic import Field

from oncall_memory.evaluation.replay.cases import Fold, Schedule
from oncall_memory.evaluation.replay.giveaway import giveaway
from oncall_memory.evaluation.replay.links import known_from
from oncall_memory.evaluation.replay.twins import Twins
from oncall_memory.incidents import FrozenModel, Incident

_NAMED = 10  # records named in one leak


class Leak(FrozenModel):
    """A case has at most one leak of each kind."""

    case: str
    kind: Literal["twin", "future", "giveaway"]
    detail: str = Field(description="The reason, as a sentence.")
    records: list[str] = Field(default=[], description="Some of the memories that leak.")


class Audit(FrozenModel):
    split: str
    cases: int
    clean: int = Field(description="Cases with no leak.")
    leaks: list[Leak]
    unusable: dict[str, int] = Field(description="Records that are no case, by reason.")
    notes: list[str]

    @property
    def leaking(self) -> set[str]:
        return {leak.case for leak in self.leaks}


def audit(schedule: Schedule) -> Audit:
    """Check each case against what its bank would hold, trusting nothing about the split."""
    leaks = [leak for fold in schedule.folds for leak in _leaks(fold, schedule.twins)]
    cases = len(schedule.cases)
    return Audit(
        split=schedule.split,
        cases=cases,
        clean=cases - len({leak.case for leak in leaks}),
        leaks=leaks,
        unusable={reason: len(ids) for reason, ids in schedule.unusable.items()},
        notes=list(schedule.notes()),
    )


def _leaks(fold: Fold, twins: Twins) -> Iterator[Leak]:
    held: set[str] = set()
    by_event: dict[str, list[str]] = defaultdict(list)
    latest: tuple[datetime, str] | None = None
    for step in fold.steps:
        for memory in step.retain:
            held.add(memory.id)
            by_event[twins.event(memory.id)].append(memory.id)
            if (known := known_from(memory)) and (latest is None or known > latest[0]):
                latest = (known, memory.id)
        for case in step.cases:
            near = [name for name in twins.paired_with(case.id) if name in held]
            near += by_event[case.event][: _NAMED + 1]
            if leak := _twin(case.incident, near, twins):
                yield leak
            if latest and (leak := _future(case.incident, *latest)):
                yield leak
            if reason := giveaway(case.incident):
                yield Leak(case=case.id, kind="giveaway", detail=reason)


def _twin(incident: Incident, near: list[str], twins: Twins) -> Leak | None:
    reasons = {name: why for name in near if (why := twins.reason(incident.id, name))}
    if not reasons:
        return None
    first, reason = next(iter(reasons.items()))
    detail = f"Its memory holds {first}, which {reason}."
    if len(reasons) > 1:
        detail += " It holds other twins too."
    return Leak(case=incident.id, kind="twin", detail=detail, records=list(reasons)[:_NAMED])


def _future(incident: Incident, known: datetime, memory: str) -> Leak | None:
    began = incident.occurred_at or incident.resolved_at
    if began is None or known < began:
        return None
    detail = (
        f"Its memory holds {memory}, whose cause was not known until {known:%Y-%m-%d %H:%M} UTC. "
        f"The case dates from {began:%Y-%m-%d %H:%M} UTC."
    )
    return Leak(case=incident.id, kind="future", detail=detail, records=[memory])
