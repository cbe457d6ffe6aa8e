"""A history laid out for a replay: which incidents are asked, and what memory holds by then."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from oncall_memory.changes.models import RecentChange
from oncall_memory.errors import InputError
from oncall_memory.evals.first_reports import FirstReport, find_records
from oncall_memory.evals.replay.twins import Likeness, Twins, known_from
from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident
from oncall_memory.records.names import category_key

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
    problems: Problems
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
            yield f"{len(ids):,} of {self.records:,} records could not be asked: {reason}."
        if self.stand_ins:
            yield (
                f"{self.stand_ins:,} of {len(self.incidents):,} records do not say when they were "
                "resolved. They are remembered from when they began, which may be too early."
            )
        undated = sum(incident.known_at is None for incident in self.incidents.values())
        if undated and self.split != "time":
            yield (
                f"{undated:,} of {len(self.incidents):,} records have no date, so nothing shows "
                "whether they came before the cases that remember them."
            )


LEDGER = "ledger"  # the name of the source that is no file

FOLDS = 5
NOVEL_SHARE = 0.2

OPEN = "still open"
RETIRED = "retired"
REPLACED = "a later record has the same id"
UNDATED = "no date"

_BEGINNING = datetime.min.replace(tzinfo=UTC)
_END = datetime.max.replace(tzinfo=UTC)

# What to retain, then what to ask.
_Turn = tuple[Sequence[Incident], Sequence[Incident]]


def parse_split(split: str) -> str:
    """The split in its one spelling, or an `InputError`."""
    name = split.strip().lower()
    if name in ("time", "group", "novel"):
        return name
    if first := re.fullmatch(r"first:0*([1-9][0-9]{0,8})", name):
        return f"first:{first[1]}"
    raise InputError(
        f"{split!r} is not a split. Use time, group, novel or first:N, with N at least 1.",
        field="split",
    )


def make_schedule(incidents: Sequence[Incident], split: str = "time", *, seed: int = 0) -> Schedule:
    """Lay a history out as folds. The same records, split and seed give the same schedule."""
    split = parse_split(split)
    resolved, unusable = _resolved(incidents)
    if not resolved:
        raise InputError("There is no resolved incident to replay.")
    twins = Twins(resolved)

    if split == "time":
        folds = [_by_time(resolved)]
        unusable[UNDATED] = [incident.id for incident in resolved if not incident.occurred_at]
    elif split == "group":
        folds = [_holding_out(held, resolved) for held in _dealt(resolved, twins, seed)]
    elif split == "novel":
        folds = [_holding_out(_novel(resolved, twins, seed), resolved)]
    else:
        folds = [_first(resolved, int(split.removeprefix("first:")))]

    problems = Problems({incident.id: incident for incident in incidents}.values())
    by_date = not split.startswith("first:")
    return Schedule(
        split=split,
        folds=tuple(_fold(turns, twins, problems) for turns in folds),
        records=len(incidents),
        incidents={incident.id: incident for incident in resolved},
        unusable={reason: tuple(ids) for reason, ids in unusable.items() if ids},
        stand_ins=sum(known_from(one) != one.resolved_at for one in resolved) if by_date else 0,
        problems=problems,
        twins=twins,
    )


def _resolved(incidents: Sequence[Incident]) -> tuple[list[Incident], dict[str, list[str]]]:
    last = {incident.id: row for row, incident in enumerate(incidents)}
    resolved: list[Incident] = []
    unusable: dict[str, list[str]] = defaultdict(list)
    for row, incident in enumerate(incidents):
        if last[incident.id] != row:
            unusable[REPLACED].append(incident.id)
        elif incident.status == "resolved":
            resolved.append(incident)
        else:
            unusable[OPEN if incident.status == "open" else RETIRED].append(incident.id)
    return resolved, unusable


def _by_time(resolved: Sequence[Incident]) -> list[_Turn]:
    asked = [incident for incident in resolved if incident.occurred_at]
    if not asked:
        raise InputError(
            "The time split needs dates, and no resolved incident has occurred_at. "
            "Use the group split.",
            field="split",
        )
    return _in_time_order([incident for incident in resolved if incident.known_at], asked)


def _holding_out(held: Sequence[Incident], resolved: Sequence[Incident]) -> list[_Turn]:
    ids = {incident.id for incident in held}
    return _in_time_order([incident for incident in resolved if incident.id not in ids], held)


def _in_time_order(memory: Iterable[Incident], asked: Iterable[Incident]) -> list[_Turn]:
    """Each case follows what was known strictly before it began, and what has no date."""
    # At a tie the case goes first, so it sees neither itself nor a simultaneous incident.
    timeline = [(_began(one), False, one.id, one) for one in asked]
    timeline += [(known_from(one) or _BEGINNING, True, one.id, one) for one in memory]
    turns: list[tuple[list[Incident], list[Incident]]] = []
    for _, remembered, _, incident in sorted(timeline, key=lambda entry: entry[:3]):
        if not turns or (remembered and turns[-1][1]):
            turns.append(([], []))
        turns[-1][0 if remembered else 1].append(incident)
    return [(retain, cases) for retain, cases in turns if cases]


def _began(incident: Incident) -> datetime:
    return incident.occurred_at or incident.resolved_at or _END


def _first(resolved: Sequence[Incident], count: int) -> list[_Turn]:
    if count >= len(resolved):
        raise InputError(
            f"first:{count} leaves nothing to remember: there are {len(resolved):,} resolved "
            "incidents.",
            field="split",
        )
    return [(resolved[count:], resolved[:count])]


def _events(resolved: Sequence[Incident], twins: Twins) -> dict[str, list[Incident]]:
    events: dict[str, list[Incident]] = defaultdict(list)
    for incident in resolved:
        events[twins.event(incident.id)].append(incident)
    if len(events) < 2:
        raise InputError(
            "Holding an event out needs at least two, and these records describe only one.",
            field="split",
        )
    return events


def _dealt(resolved: Sequence[Incident], twins: Twins, seed: int) -> list[list[Incident]]:
    """Deal whole events to the folds, a cause at a time, so that no fold takes all of one."""
    events, problems = _events(resolved, twins), Problems(resolved)

    def place(event: str) -> tuple[bytes, ...]:
        first = min(events[event], key=lambda incident: incident.id)
        names = (category_key(first.category) or "", problems.of(first.id), event)
        return tuple(_lot(seed, name) for name in names)

    order, folds = sorted(events, key=place), min(FOLDS, len(events))
    return [[one for event in order[n::folds] for one in events[event]] for n in range(folds)]


def _novel(resolved: Sequence[Incident], twins: Twins, seed: int) -> list[Incident]:
    events = _events(resolved, twins)
    names = sorted(events)
    rows = Likeness([events[name] for name in names]).to_others(range(len(names)))
    nearest = {name: round(row.max(), 5) for name, row in zip(names, rows, strict=True)}
    order = sorted(names, key=lambda event: (nearest[event], _lot(seed, event)))
    held = order[: max(1, round(len(events) * NOVEL_SHARE))]
    return [incident for event in held for incident in events[event]]


def _lot(seed: int, name: str) -> bytes:
    """A random draw that does not depend on the order of the rows."""
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def _fold(turns: Iterable[_Turn], twins: Twins, problems: Problems) -> Fold:
    categories: set[str | None] = set()
    known_problems: set[str] = set()
    size, steps = 0, []

    def case(incident: Incident) -> Case:
        category = category_key(incident.category)
        problem_known = problems.of(incident.id) in known_problems
        cause: Cause = "new" if category else "unknown"
        if problem_known or (category and category in categories):
            cause = "recurring"
        return Case(
            incident=incident,
            event=twins.event(incident.id),
            cause=cause,
            linked=problem_known and incident.duplicate_of not in (None, incident.id),
            memory_size=size,
        )

    for retain, asked in turns:
        categories.update(category_key(incident.category) for incident in retain)
        known_problems.update(problems.of(incident.id) for incident in retain)
        size += len(retain)
        steps.append(Step(retain=tuple(retain), cases=tuple(map(case, asked))))
    return Fold(steps=tuple(steps))


@dataclass(frozen=True)
class Source:
    """A history to replay."""

    name: str  # the file's name, or `ledger`
    incidents: Sequence[Incident]  # masked
    refused: tuple[str, ...] = ()  # the rows and files that could not be read
    changes: Sequence[RecentChange] = ()  # deploys and the like, of any time
    reports: Mapping[str, FirstReport] = field(default_factory=dict)  # by id; only these are asked

    def asking(self, reports: Sequence[FirstReport]) -> "Source":
        """The history with these reports as its cases, each in place of its record's words."""
        resolved = [incident for incident in self.incidents if incident.status == "resolved"]
        found = find_records(filter(None, (report.file for report in reports)), resolved)
        by_id: dict[str, FirstReport] = {}
        for report in reports:
            if not report.file:
                problem = f"The report “{report.title}” needs a `file`: its record's id or file."
            elif (id := found[report.file]) is None:
                problem = f"No resolved incident of {self.name} has the id or file {report.file}."
            elif id in by_id:
                problem = f"Two reports are of {id}. Keep one."
            else:
                by_id[id] = report.masked()
                continue
            raise InputError(problem, field="reports")
        return replace(self, reports=by_id)

    def schedule(self, split: str, seed: int = 0) -> Schedule:
        """Its folds, with what could not be read counted among the unusable records."""
        schedule = make_schedule([self._redated(one) for one in self.incidents], split, seed=seed)
        if self.reports:
            folds = schedule.only(self.reports).folds
            schedule = replace(schedule, folds=tuple(map(self._as_reported, folds)))
        if not self.refused:
            return schedule
        unusable = {**schedule.unusable, "could not be read": self.refused}
        return replace(schedule, records=schedule.records + len(self.refused), unusable=unusable)

    def _redated(self, incident: Incident) -> Incident:
        """Move a record to its report's time, so that it is never in its own memory."""
        if (report := self.reports.get(incident.id)) and report.occurred_at:
            return incident.model_copy(update={"occurred_at": report.occurred_at})
        return incident

    def _as_reported(self, fold: Fold) -> Fold:
        """Change what the cases ask and are graded by. Memory keeps the records' own words."""

        def asked(case: Case) -> Case:
            record, report = case.incident, self.reports[case.id]
            changes = dict(report.seen()) | {
                "occurred_at": record.occurred_at,
                "root_cause": report.mechanism or record.root_cause,
                "retrospective": False,
            }
            cause = case.cause
            if report.relevant is not None:
                cause = "recurring" if report.relevant else "new"
            return replace(case, incident=record.model_copy(update=changes), cause=cause)

        return Fold(steps=tuple(replace(s, cases=tuple(map(asked, s.cases))) for s in fold.steps))
