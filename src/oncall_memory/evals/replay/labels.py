"""Labelling: what a person is asked about each incident, and what the answer changes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.evals.replay.leaks import audit, giveaway
from oncall_memory.evals.replay.schedule import make_schedule
from oncall_memory.evals.replay.twins import AREAS, BOILERPLATE, Likeness
from oncall_memory.insights.wording import stated_cause
from oncall_memory.records.decisions import Edit, NewDecision
from oncall_memory.records.links import Problems
from oncall_memory.records.models import (
    FrozenModel,
    Incident,
    Items,
    OptionalName,
    Ruling,
    Text,
    Title,
)
from oncall_memory.records.names import category_key, service_key
from oncall_memory.text.stemming import terms


def categories(incidents: Iterable[Incident]) -> dict[str, int]:
    """Each category in its commonest spelling, with its count, commonest first."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for incident in incidents:
        if incident.category and (key := category_key(incident.category)):
            spellings[key][incident.category] += 1
    counts = {max(sorted(seen), key=seen.__getitem__): seen.total() for seen in spellings.values()}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def service_keys(incidents: Iterable[Incident]) -> set[str | None]:
    return {service_key(incident.service) for incident in incidents} - {None}


def not_a_cause(category: str, services: Collection[str | None]) -> str | None:
    """A warning if the label says where an incident happened instead of why."""
    words = set(terms(category_key(category) or ""))
    if service_key(category) in services:
        kind = "the name of a service"
    elif words & AREAS and words <= AREAS | BOILERPLATE:
        kind = "an area"
    else:
        return None
    return (
        f"“{category}” is {kind}, not a cause: it can be guessed from the symptoms with no "
        "diagnosis. A cause category says why, such as expired_credential or bad_config."
    )


def category_warnings(incidents: Collection[Incident]) -> list[str]:
    services = service_keys(incidents)
    return [text for name in categories(incidents) if (text := not_a_cause(name, services))]


Need = Literal["symptoms", "category", "recurrence"]

_LEAKS = {
    "twin": "another record tells of the same event",
    "future": "memory would hold its future",
    "giveaway": "what was seen states the cause",
}
_PROPOSALS = 3
_LEAST_LIKENESS = 0.15


class Proposal(FrozenModel):
    """An earlier incident that may be the same problem."""

    id: str
    title: str
    service: str | None
    occurred_at: datetime | None
    cause: str = Field(description="Its root cause, or a quote from its write-up.")
    category: str | None
    likeness: float = Field(description="Shared wording, from 0 to 1.")


class LabelTask(FrozenModel):
    incident: Incident
    cause: str = Field(description="Its root cause, or a quote from its write-up.")
    needs: list[Need]
    giveaway: str | None = Field(description="Why what was seen seems to state the cause.")
    proposals: list[Proposal]


class LabelQueue(FrozenModel):
    items: list[LabelTask] = Field(description="Oldest first.")
    total: int = Field(description="Incidents that still need something.")
    resolved: int = Field(description="All resolved incidents.")
    ready: int = Field(description="Those that would count in a replay by time, labels aside.")
    left_out: dict[str, int] = Field(description="The others, by reason.")
    categories: dict[str, int] = Field(description="Those in use, with counts, commonest first.")
    warnings: list[str]


class Label(FrozenModel):
    """A person's answers about one incident. What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    confirm_symptoms: bool = Field(
        default=False,
        description="Title, description and symptoms, as rewritten here, say only what was seen.",
    )
    title: Title | None = None
    description: Text | None = None
    symptoms: Items | None = None
    category: OptionalName = None
    duplicate_of: OptionalName = Field(default=None, description="An earlier incident's id.")
    first_occurrence: bool = Field(default=False, description="It repeats no earlier incident.")
    not_the_same_as: OptionalName = Field(default=None, description="Rejects a proposed repeat.")

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if self.duplicate_of and self.first_occurrence:
            raise ValueError("give duplicate_of or first_occurrence, not both")
        return self


class Labelled(FrozenModel):
    incident: Incident
    warnings: list[str]
    decision: str | None = Field(description="Its id, to undo it by. Null if nothing changed.")


class Labeller:
    """A history being labelled. It stores nothing: the caller saves, then calls `update`."""

    def __init__(self, incidents: Sequence[Incident]) -> None:
        by_id = {incident.id: incident for incident in incidents}
        resolved = [incident for incident in by_id.values() if incident.status == "resolved"]
        # Undated records keep the order in which they came, after the dated ones.
        resolved.sort(key=lambda one: (one.occurred_at is None, one.occurred_at))
        self._incidents = resolved
        self._records = by_id
        self._numbered: dict[str, None] = {}
        self._rows = {incident.id: row for row, incident in enumerate(resolved)}

    def categories(self) -> dict[str, int]:
        return categories(self._incidents)

    def numbered_categories(self) -> list[str]:
        """In an order that only grows, so that a category keeps its number between questions."""
        self._numbered |= dict.fromkeys(sorted(self.categories(), key=str.casefold))
        return list(self._numbered)

    def update(self, incident: Incident) -> None:
        self._incidents[self._rows[incident.id]] = self._records[incident.id] = incident

    def tasks(self, only: str | None = None) -> Iterator[LabelTask]:
        """The incidents that need something or, given an id, that one with every question."""
        rows = range(len(self._incidents)) if only is None else [self._row(only)]
        likeness = Likeness([[incident] for incident in self._incidents])
        problems = Problems(self._records.values())
        for row, scores in zip(rows, likeness.to_others(rows), strict=True):
            incident = self._incidents[row]
            unasked = not (incident.duplicate_of or incident.is_ruled("first_occurrence"))
            proposals = (
                self._proposals(row, scores, problems, bool(only)) if unasked or only else []
            )
            reason = giveaway(incident)
            doubted = reason is not None and not incident.is_ruled("symptoms_confirmed")
            wanted: dict[Need, bool] = {
                "symptoms": incident.retrospective or doubted,
                "category": incident.category is None,
                "recurrence": bool(proposals),
            }
            if needs := [need for need, is_wanted in wanted.items() if is_wanted or only]:
                yield LabelTask(
                    incident=incident,
                    cause=stated_cause(incident, 250),
                    needs=needs,
                    giveaway=reason,
                    proposals=proposals,
                )

    def queue(self, *, offset: int = 0, limit: int = 20) -> LabelQueue:
        tasks, left_out = list(self.tasks()), self._left_out()
        return LabelQueue(
            items=tasks[offset : offset + limit],
            total=len(tasks),
            resolved=len(self._incidents),
            ready=len(self._incidents) - left_out.total(),
            left_out=left_out,
            categories=self.categories(),
            warnings=category_warnings(self._incidents),
        )

    def decision(self, incident_id: str, label: Label) -> NewDecision:
        """Return the decision that a label amounts to. Its one edit may change nothing."""
        incident = self._incidents[self._row(incident_id)]
        values = label.model_dump(include={"title", "description", "symptoms"}, exclude_none=True)
        said, rulings = ["Rewrote what was seen."] if values else [], list(incident.rulings)
        if label.confirm_symptoms:
            values["retrospective"] = False
            rulings.append(Ruling(kind="symptoms_confirmed"))
            said.append("Confirmed that the symptoms say only what was seen.")
        if label.category:
            spellings = {category_key(name): name for name in self.categories()}
            values["category"] = spellings.get(category_key(label.category), label.category)
            said.append(f"Set the category to {values['category']}.")
        if label.not_the_same_as:
            self._row(label.not_the_same_as)
            rulings.append(Ruling(kind="not_the_same", others=[label.not_the_same_as]))
            said.append(f"Said that it is not the same as {label.not_the_same_as}.")
        if label.duplicate_of:
            values["duplicate_of"] = self._earliest(incident, label.duplicate_of)
            rulings = [ruling for ruling in rulings if ruling.kind != "first_occurrence"]
            said.append(f"Confirmed that it repeats {values['duplicate_of']}.")
        if label.first_occurrence:
            values["duplicate_of"] = None
            rulings.append(Ruling(kind="first_occurrence"))
            said.append("Marked it as a first occurrence.")
        values["rulings"] = [one for at, one in enumerate(rulings) if one not in rulings[:at]]
        changed = {
            name: value for name, value in values.items() if value != getattr(incident, name)
        }
        return NewDecision("label", " ".join(said), [Edit(incident, changed)])

    def warnings(self, incident: Incident, label: Label) -> list[str]:
        """Return what is doubtful about a record that has just been given this label."""
        doubts = []
        if incident.category and label.category:
            doubts.append(not_a_cause(incident.category, service_keys(self._incidents)))
        if reason := giveaway(incident):
            doubts.append(f"{reason} It counts towards no verdict.")
        return [doubt for doubt in doubts if doubt]

    def _left_out(self) -> Counter[str]:
        """By the audit that a replay itself starts with."""
        reasons = {one.id: "no date" for one in self._incidents if one.occurred_at is None}
        if len(reasons) < len(self._incidents):
            for leak in audit(make_schedule(self._incidents)).leaks:
                reasons[leak.case] = _LEAKS[leak.kind]
        return Counter(reasons.values())

    def _row(self, incident_id: str) -> int:
        if incident_id not in self._rows:
            raise NotFoundError(f"There is no resolved incident {incident_id}.")
        return self._rows[incident_id]

    def _proposals(
        self, row: int, scores: Any, problems: Problems, rejected_too: bool
    ) -> list[Proposal]:
        incident = self._incidents[row]
        group = incident.group
        close = (scores[:row] >= _LEAST_LIKENESS).nonzero()[0]
        best = close[(-scores[close]).argsort(kind="stable")]
        others = ((self._incidents[place], scores[place]) for place in best)
        apart = ((one, score) for one, score in others if group is None or one.group != group)
        return [
            Proposal(
                **one.model_dump(include={"id", "title", "service", "occurred_at", "category"}),
                cause=stated_cause(one),
                likeness=round(score, 2),
            )
            for one, score in islice(apart, _PROPOSALS)
            if rejected_too or not problems.told_apart(incident, one)
        ]

    def _earliest(self, incident: Incident, target_id: str) -> str:
        """The first record of the target's problem, as it is without this incident's own link."""
        if target_id not in self._rows:
            raise InputError(f"There is no resolved incident {target_id}.", field="duplicate_of")
        began, target = incident.occurred_at, self._incidents[self._rows[target_id]]
        if began and target.occurred_at and target.occurred_at > began:
            raise InputError(
                f"{target_id} began after {incident.id}. Link the later incident to the earlier.",
                field="duplicate_of",
            )
        problems = Problems(one for one in self._records.values() if one.id != incident.id)
        if problems.same(incident.id, target_id):
            raise InputError(
                f"That would make {incident.id} a recurrence of itself.", field="duplicate_of"
            )
        return next(one.id for one in self._incidents if problems.same(one.id, target_id))
