"""What a replay asks, and what the memory holds at each question."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from oncall_memory.evaluation.replay.twins import Twins
from oncall_memory.incidents import Incident

Cause = Literal["recurring", "new", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Case:
    """One incident to diagnose. Only `incident.seen()` may be asked; the rest is the answer."""

    incident: Incident
    event: str  # shared by records of the very same event: the unit of the statistics
    cause: Cause  # by `category` and `duplicate_of` alone, given what its memory holds
    linked: bool  # it has a `duplicate_of`, and its memory holds a record of that problem
    memory_size: int

    @property
    def id(self) -> str:
        return self.incident.id


@dataclass(frozen=True, kw_only=True)
class Step:
    """Add `retain` to what the earlier steps retained, then ask `cases`."""

    retain: tuple[Incident, ...]
    cases: tuple[Case, ...]


@dataclass(frozen=True, kw_only=True)
class Fold:
    """The life of one fresh bank."""

    steps: tuple[Step, ...]

    @property
    def cases(self) -> list[Case]:
        return [case for step in self.steps for case in step.cases]

    def only(self, ids: Collection[str]) -> "Fold":
        steps: list[Step] = []
        waiting: list[Incident] = []
        for step in self.steps:
            waiting += step.retain
            if cases := tuple(case for case in step.cases if case.id in ids):
                steps.append(Step(retain=tuple(waiting), cases=cases))
                waiting = []
        return Fold(steps=tuple(steps))


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A history under a split. No incident is a case more than once."""

    split: str
    folds: tuple[Fold, ...]
    records: int  # how many were given, usable or not
    incidents: Mapping[str, Incident]  # the resolved records, by id
    unusable: Mapping[str, tuple[str, ...]]  # a reason, and the ids that it keeps from being cases
    stand_ins: int  # records ordered by `occurred_at`, for want of a usable `resolved_at`
    problems: Mapping[str, str]  # by id; records that `duplicate_of` connects share a value
    twins: Twins

    @property
    def cases(self) -> list[Case]:
        return [case for fold in self.folds for case in fold.cases]

    @property
    def retains(self) -> int:
        """How many documents are retained, over all the folds."""
        return sum(len(step.retain) for fold in self.folds for step in fold.steps)

    def only(self, ids: Collection[str]) -> "Schedule":
        """Ask just these cases, each with the same memory as before, and retain nothing idly."""
        wanted = frozenset(ids)
        folds = (fold.only(wanted) for fold in self.folds)
        return replace(self, folds=tuple(fold for fold in folds if fold.steps))

    def notes(self) -> Iterator[str]:
        """What a reader of the results should know about the records, a sentence each."""
        for reason, ids in self.unusable.items():
            yield f"{len(ids):,} of {self.records:,} records cannot be cases: {reason}."
        if self.stand_ins:
            yield (
                f"occurred_at stood in for resolved_at in {self.stand_ins:,} of "
                f"{len(self.incidents):,} records, so their causes may be remembered too early."
            )
        undated = sum(incident.known_at is None for incident in self.incidents.values())
        if undated and self.split != "time":
            yield (
                f"{undated:,} of {len(self.incidents):,} records have no date, so nothing shows "
                "whether they came before the cases that remember them."
            )
