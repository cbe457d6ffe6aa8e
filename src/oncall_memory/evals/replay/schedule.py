"""Decides which incidents a replay diagnoses, and which are in memory for each."""

import hashlib
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from oncall_memory.changes.models import RecentChange
from oncall_memory.errors import InputError
from oncall_memory.evals.first_reports import FirstReport, find_records
from oncall_memory.evals.replay.twins import Twins, known_from, similarities
from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident
from oncall_memory.records.names import category_key

LEDGER = "ledger"  # the name of the source that is no file
FOLDS = 5
NOVEL_SHARE = 0.2

_BEGINNING = datetime.min.replace(tzinfo=UTC)
_END = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Case:
    """One incident to diagnose in a replay. The model may be shown only `incident.seen()`."""

    incident: Incident
    event: str  # shared by records of the very same event: the unit of the statistics
    memory_size: int  # it may know this many of its fold's records, from the first
    recurring: bool | None  # whether categories or links put its cause in memory, if any say
    same_problem: list[str]  # the ids in memory that its `duplicate_of` leads to

    @property
    def id(self) -> str:
        return self.incident.id


@dataclass(frozen=True)
class Fold:
    """One train/test split of a replay: the incidents to put in memory, and those to diagnose."""

    memory: Sequence[Incident]
    cases: Sequence[Case]

    def steps(self) -> Iterator[tuple[Sequence[Incident], Case]]:
        """Yield each test case in order, with the incidents to add to memory just before it."""
        size = 0
        for case in self.cases:
            yield self.memory[size : case.memory_size], case
            size = case.memory_size

    def only(self, ids: Collection[str]) -> "Fold":
        """Copy this train/test split, keeping only the test incidents with these ids."""
        return Fold(self.memory, [case for case in self.cases if case.id in ids])


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Which incidents a replay diagnoses, and which ones memory holds at each point."""

    split: str
    folds: Sequence[Fold]
    records: int  # how many were given, usable or not
    incidents: Mapping[str, Incident]  # the resolved records, by id
    unusable: dict[str, int]  # how many records are no case, by reason
    twins: Twins

    @property
    def cases(self) -> list[Case]:
        return [case for fold in self.folds for case in fold.cases]

    @property
    def retains(self) -> int:
        """How many incidents are sent to Hindsight for indexing, summed over all folds."""
        return sum(fold.cases[-1].memory_size for fold in self.folds)

    def only(self, ids: Collection[str]) -> "Schedule":
        """Copy the schedule, keeping only these test incidents. Memory's contents stay the same."""
        wanted = frozenset(ids)
        folds = (fold.only(wanted) for fold in self.folds)
        return replace(self, folds=[fold for fold in folds if fold.cases])

    def notes(self) -> Iterator[str]:
        """Yield warnings about the replayed incidents, such as skipped or undated ones."""
        for reason, count in self.unusable.items():
            yield f"{count:,} of {self.records:,} records could not be asked: {reason}."
        resolved = self.incidents.values()
        no_end = sum(known_from(one) != one.resolved_at for one in resolved)
        if no_end and not self.split.startswith("first:"):
            yield (
                f"{no_end:,} of {len(resolved):,} records do not say when they were resolved. "
                "They are remembered from when they began, which may be too early."
            )
        if self.split != "time" and (undated := sum(not one.known_at for one in resolved)):
            yield (
                f"{undated:,} of {len(resolved):,} records have no date, so nothing shows "
                "whether they came before the cases that remember them."
            )


@dataclass(frozen=True)
class ReplaySource:
    """A history to replay: the ledger's records, or a file's."""

    name: str  # the file's name, or `ledger`
    incidents: Sequence[Incident]  # masked
    refused: tuple[str, ...] = ()  # the rows and files that could not be read
    changes: Sequence[RecentChange] = ()  # deploys and the like, of any time
    reports: Mapping[str, FirstReport] = field(default_factory=dict)  # by id; only these are asked

    def asking(self, reports: Sequence[FirstReport]) -> "ReplaySource":
        """Copy this history, so that a replay diagnoses only `reports`, not incidents' own text."""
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
        """Split the history into test cases and memory. The same seed gives the same split."""
        split = parse_split(split)
        records = {incident.id: self._redated(incident) for incident in self.incidents}
        resolved = [incident for incident in records.values() if incident.status == "resolved"]
        if not resolved:
            raise InputError("There is no resolved incident to replay.")
        statuses = [incident.status for incident in records.values()]
        unusable = {
            "a later record has the same id": len(self.incidents) - len(records),
            "still open": statuses.count("open"),
            "retired": statuses.count("retired"),
            "no date": sum(split == "time" and not one.occurred_at for one in resolved),
            "could not be read": len(self.refused),
        }
        twins, problems = Twins(resolved), Problems(records.values())
        schedule = Schedule(
            split=split,
            folds=[
                self._fold(memory, asked, twins, problems)
                for memory, asked in _split(split, resolved, twins, seed)
            ],
            records=len(self.incidents) + len(self.refused),
            incidents={incident.id: incident for incident in resolved},
            unusable={reason: count for reason, count in unusable.items() if count},
            twins=twins,
        )
        return schedule.only(self.reports) if self.reports else schedule

    def _redated(self, incident: Incident) -> Incident:
        """Date an incident by its first report, so that it is never in memory when diagnosed."""
        if (report := self.reports.get(incident.id)) and report.occurred_at:
            return incident.model_copy(update={"occurred_at": report.occurred_at})
        return incident

    def _fold(
        self, memory: list[Incident], asked: "_Asked", twins: Twins, problems: Problems
    ) -> Fold:
        """Build one train/test split, noting which test incidents repeat one that is in memory."""
        cases: list[Case] = []
        categories: set[str | None] = set()
        by_problem: dict[str, list[str]] = defaultdict(list)
        for incident, size in asked:
            for record in memory[cases[-1].memory_size if cases else 0 : size]:
                categories.add(category_key(record.category))
                by_problem[problems.of(record.id)].append(record.id)
            same, category = by_problem[problems.of(incident.id)], category_key(incident.category)
            case = Case(
                incident=incident,
                event=twins.event(incident.id),
                memory_size=size,
                recurring=True if same else category in categories if category else None,
                same_problem=list(same) if incident.duplicate_of not in (None, incident.id) else [],
            )
            report = self.reports.get(case.id)
            cases.append(_as_reported(case, report) if report else case)
        return Fold(memory, cases)


def _as_reported(case: Case, report: FirstReport) -> Case:
    """Copy a test incident, taking its symptoms and any stated cause from `report`."""
    changes = dict(report.seen()) | {
        "occurred_at": case.incident.occurred_at,
        "root_cause": report.mechanism or case.incident.root_cause,
        "retrospective": False,
    }
    recurring = case.recurring if report.relevant is None else bool(report.relevant)
    return replace(case, incident=case.incident.model_copy(update=changes), recurring=recurring)


def parse_split(split: str) -> str:
    """Validate and normalise a `--split` value: time, group, novel or first:N."""
    name = re.sub(r"^first:0+", "first:", split.strip().lower())
    if not re.fullmatch(r"time|group|novel|first:[1-9][0-9]{0,8}", name):
        problem = f"{split!r} is not a split. Use time, group, novel or first:N, with N at least 1."
        raise InputError(problem, field="split")
    return name


_Asked = list[tuple[Incident, int]]  # each incident to ask, with the size of its memory
_Layout = tuple[list[Incident], _Asked]  # of a fold: its memory, and what it asks


def _split(split: str, resolved: list[Incident], twins: Twins, seed: int) -> list[_Layout]:
    """Divide incidents into folds, each with those to remember and those to diagnose."""
    if split == "time":
        if dated := [one for one in resolved if one.occurred_at]:
            return [_in_time_order([one for one in resolved if one.known_at], dated)]
        problem = (
            "The time split needs dates, but no incident has occurred_at. Use the group split."
        )
    elif split.startswith("first:"):
        count = int(split.removeprefix("first:"))
        if memory := resolved[count:]:
            return [(memory, [(one, len(memory)) for one in resolved[:count]])]
        problem = f"{split} leaves none of the {len(resolved):,} resolved incidents to remember."
    else:
        events: dict[str, list[Incident]] = defaultdict(list)
        for incident in resolved:
            events[twins.event(incident.id)].append(incident)
        if len(events) > 1:
            parts = (
                _stratified_folds(events, Problems(resolved), seed)
                if split == "group"
                else [_novel(events, seed)]
            )
            return [_holding_out(part, events) for part in parts]
        problem = "Holding an event out needs at least two, and these records describe only one."
    raise InputError(problem, field="split")


def _holding_out(held: set[str], events: dict[str, list[Incident]]) -> _Layout:
    memory = [one for event in events.keys() - held for one in events[event]]
    return _in_time_order(memory, [one for event in held for one in events[event]])


def _in_time_order(memory: list[Incident], asked: list[Incident]) -> _Layout:
    """Sort incidents by time, and count those of `memory` known before each of `asked` began.

    Undated ones count as always known.
    """

    def known(incident: Incident) -> datetime:
        return known_from(incident) or _BEGINNING

    def began(incident: Incident) -> datetime:
        return incident.occurred_at or incident.resolved_at or _END

    memory = sorted(memory, key=lambda one: (known(one), one.id))
    asked = sorted(asked, key=lambda one: (began(one), one.id))
    return memory, [(one, bisect_left(memory, began(one), key=known)) for one in asked]


def _stratified_folds(
    events: dict[str, list[Incident]], problems: Problems, seed: int
) -> list[set[str]]:
    """Split event ids into cross-validation folds, spreading each cause across the folds."""

    def place(event: str) -> list[bytes]:
        first = min(events[event], key=lambda incident: incident.id)
        names = (category_key(first.category) or "", problems.of(first.id), event)
        return [seeded_hash(seed, name) for name in names]

    order, folds = sorted(events, key=place), min(FOLDS, len(events))
    return [set(order[n::folds]) for n in range(folds)]


def _novel(events: dict[str, list[Incident]], seed: int) -> set[str]:
    """Return the ids of the fifth of events whose text is least like any other's, to hold out."""
    names = sorted(events)
    rows = similarities([events[name] for name in names], range(len(names)))
    nearest = {name: round(row.max(), 5) for name, row in zip(names, rows, strict=True)}
    order = sorted(names, key=lambda event: (nearest[event], seeded_hash(seed, event)))
    return set(order[: max(1, round(len(events) * NOVEL_SHARE))])


def seeded_hash(seed: int, name: str) -> bytes:
    """Hash a name with a seed, as a sort key for a shuffle that ignores the input's order."""
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()
