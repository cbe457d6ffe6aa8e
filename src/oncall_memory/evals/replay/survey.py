"""Tracks a replay's recurring incidents, as people confirm or reject suggested repeats."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from pydantic import Field

from oncall_memory.evals.replay.rows import CaseRow
from oncall_memory.evals.replay.schedule import Schedule
from oncall_memory.evals.runs.runlog import VersionedModel
from oncall_memory.insights.models import HistoryReading, Recurrence
from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services

_KEPT = {"id", "title", "service", "occurred_at", "resolved_at", "status", "root_cause"}
_KEPT |= {"category", "remedies", "group", "duplicate_of", "rulings", "impact_minutes"}


class Survey(VersionedModel):
    """Which incidents recur in a replayed history, and which were in memory for each diagnosis."""

    records: list[Incident] = Field(description="Without their logs and write-ups.")
    service_aliases: dict[str, str]
    retained: list[list[str]] = Field(description="For each fold, ids in the order of retaining.")
    asked: dict[str, tuple[int, int]] = Field(description="A case's fold, and its memory's size.")
    reading: HistoryReading
    recurrence: Recurrence = Recurrence()
    relabelled: list[str] = Field(default=[], description="Ids linked or unlinked since the run.")

    @classmethod
    def of(cls, incidents: Iterable[Incident], schedule: Schedule, aliases: dict[str, str]) -> Self:
        """Find a history's recurring incidents. This is slow, so call it off the event loop."""
        from oncall_memory.insights.reader import HistoryReader

        records = {incident.id: incident for incident in incidents}.values()
        folds = schedule.folds
        survey = cls(
            records=[_abridged(record) for record in records],
            service_aliases=aliases,
            retained=[[one.id for one in fold.memory] for fold in folds],
            asked={c.id: (n, c.memory_size) for n, fold in enumerate(folds) for c in fold.cases},
            reading=HistoryReader(Services(aliases)).read(records),
        )
        return survey._regrouped()

    def following(self, incidents: Iterable[Incident]) -> Self:
        """Return a copy updated with these incidents' confirmed and rejected recurrences."""
        now = {incident.id: incident for incident in incidents}
        records = [
            old.model_copy(update={"duplicate_of": new.duplicate_of, "rulings": new.rulings})
            for old in self.records
            for new in [now.get(old.id, old)]
        ]
        if records == self.records:
            return self
        pairs = zip(self.records, records, strict=True)
        moved = {old.id for old, new in pairs if old.duplicate_of != new.duplicate_of}
        relabelled = sorted(moved.union(self.relabelled))
        return self.model_copy(update={"records": records, "relabelled": relabelled})._regrouped()

    def relinked(self, cases: Iterable[CaseRow]) -> list[CaseRow]:
        """Update test cases with the recurrence links changed since the replay began."""
        problems, records = Problems(self.records), {one.id: one for one in self.records}
        held: dict[tuple[int, str], list[tuple[int, str]]] = defaultdict(list)
        for fold, ids in enumerate(self.retained):
            for place, id in enumerate(ids):
                held[fold, problems.of(id)].append((place, id))

        def relink(case: CaseRow) -> CaseRow:
            record, (fold, size) = records[case.case], self.asked[case.case]
            same = [id for place, id in held[fold, problems.of(case.case)] if place < size]
            recurring = None if case.same_problem and not case.category else case.recurring
            if same:
                recurring = True
            elif recurring is None and record.is_ruled("first_occurrence"):
                recurring = False
            linked = record.duplicate_of not in (None, record.id)
            changes = {"same_problem": same if linked else [], "recurring": recurring}
            return case.model_copy(update=changes)

        return [relink(case) for case in cases]

    def _regrouped(self) -> Self:
        from oncall_memory.insights.failures import Grouping

        found = Grouping(self.records, self.reading).recurrence(Services(self.service_aliases))
        return self.model_copy(update={"recurrence": found})


def _abridged(incident: Incident) -> Incident:
    """Copy an incident without its logs, and with its postmortem cut down to the remedies."""
    remedies = [finding for finding in incident.findings if finding.kind != "cause"]
    return Incident(
        **incident.model_dump(include=_KEPT),
        findings=remedies,
        narrative="\n".join(finding.quote for finding in remedies),
    )
