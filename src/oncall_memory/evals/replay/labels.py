"""Decides what a person is asked about each incident, and what their answer changes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.evals.replay.leaks import audit, giveaway
from oncall_memory.evals.replay.schedule import LEDGER, ReplaySource
from oncall_memory.evals.replay.twins import BOILERPLATE, similarities, stems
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

# Parts of a system and teams. They say where something broke, not why.
_AREAS = stems("""
    kubernetes k8s eks gke aks openshift docker container cluster cloud aws azure gcp onprem linux
    windows infrastructure infra platform network networking dns cdn ingress database db postgres
    postgresql mysql oracle mongodb redis kafka rabbitmq elasticsearch storage compute server cache
    queue frontend backend web mobile api application app software data pipeline ci cd devops sre
    ops operations security auth monitoring observability logging email billing payments support
""")
_LEAKS = {
    "twin": "another record tells of the same event",
    "future": "memory would hold its future",
    "giveaway": "what was seen states the cause",
}
_PROPOSALS = 3
_LEAST_LIKENESS = 0.15

Need = Literal["symptoms", "category", "recurrence"]


def categories(incidents: Iterable[Incident]) -> dict[str, int]:
    """Count incidents by cause category, commonest first, merging different spellings."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for incident in incidents:
        if incident.category and (key := category_key(incident.category)):
            spellings[key][incident.category] += 1
    counts = {max(sorted(seen), key=seen.__getitem__): seen.total() for seen in spellings.values()}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def not_a_cause(category: str, services: Collection[str | None]) -> str | None:
    """Return a warning if a category says where an incident happened instead of why."""
    words = stems(category_key(category) or "")
    if service_key(category) in services:
        kind = "the name of a service"
    elif words & _AREAS and words <= _AREAS | BOILERPLATE:
        kind = "an area"
    else:
        return None
    return (
        f"“{category}” is {kind}, not a cause: it can be guessed from the symptoms with no "
        "diagnosis. A cause category says why, such as expired_credential or bad_config."
    )


def category_warnings(incidents: Collection[Incident], only: str | None = None) -> list[str]:
    """Warn of each cause category that names a service or area. `only` checks just that one."""
    services = {service_key(incident.service) for incident in incidents} - {None}
    names = [only] if only else categories(incidents)
    return [text for name in names if (text := not_a_cause(name, services))]


class ProposedRepeat(FrozenModel):
    """An earlier incident that may be the same problem."""

    id: str
    title: str
    service: str | None
    occurred_at: datetime | None
    cause: str = Field(description="Its root cause, or a quote from its write-up.")
    category: str | None
    likeness: float = Field(description="Shared wording, from 0 to 1.")


class LabelTask(FrozenModel):
    """An incident to label, and which of its symptoms, category and recurrence to ask about."""

    incident: Incident
    cause: str = Field(description="Its root cause, or a quote from its write-up.")
    needs: list[Need]
    giveaway: str | None = Field(description="Why what was seen seems to state the cause.")
    proposals: list[ProposedRepeat]


class LabelQueue(FrozenModel):
    """A page of the incidents that wait for labels, and how ready the history is for a replay."""

    items: list[LabelTask] = Field(description="Oldest first.")
    total: int = Field(description="Incidents that still need something.")
    resolved: int = Field(description="All resolved incidents.")
    ready: int = Field(description="Those that would count in a replay by time, labels aside.")
    left_out: dict[str, int] = Field(description="The others, by reason.")
    categories: dict[str, int] = Field(description="Those in use, with counts, commonest first.")
    warnings: list[str]


class Label(FrozenModel):
    """A person's labels for an incident: symptoms, cause category and what it repeats.

    Omitted fields leave the incident unchanged.
    """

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
    """An incident whose label has just been saved."""

    incident: Incident
    warnings: list[str]
    decision: str | None = Field(description="Its id, to undo it by. Null if nothing changed.")


class Labeller:
    """Finds the incidents that need labelling, and turns people's labels into edits to save."""

    def __init__(self, incidents: Sequence[Incident]) -> None:
        self.records = {incident.id: incident for incident in incidents}  # keep them up to date
        resolved = [one for one in self.records.values() if one.status == "resolved"]
        # Undated records keep the order in which they came, after the dated ones.
        resolved.sort(key=lambda one: (one.occurred_at is None, one.occurred_at))
        self._rows = {incident.id: row for row, incident in enumerate(resolved)}

    @property
    def resolved(self) -> list[Incident]:
        """The resolved incidents, oldest first."""
        return [self.records[id] for id in self._rows]

    def tasks(self, only: str | None = None) -> Iterator[LabelTask]:
        """Yield the incidents with missing labels, or the incident `only` with every question."""
        resolved, problems = self.resolved, Problems(self.records.values())
        rows = range(len(resolved)) if only is None else [self._rows[self._get(only).id]]
        for row, scores in zip(rows, similarities([[one] for one in resolved], rows), strict=True):
            incident = resolved[row]
            linked = incident.duplicate_of and not only
            proposals = [
                earlier
                for earlier in ([] if linked else _most_alike(incident, resolved, scores[:row]))
                if only or not problems.told_apart(incident, self.records[earlier.id])
            ]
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
        """Return a page of the incidents to label, and count those a replay would leave out."""
        tasks, resolved = list(self.tasks()), self.resolved
        left_out = {one.id: "no date" for one in resolved if one.occurred_at is None}
        if len(left_out) < len(resolved):
            leaks = audit(ReplaySource(LEDGER, resolved).schedule("time")).leaks
            left_out |= {leak.case: _LEAKS[leak.kind] for leak in leaks}
        return LabelQueue(
            items=tasks[offset : offset + limit],
            total=len(tasks),
            resolved=len(resolved),
            ready=len(resolved) - len(left_out),
            left_out=Counter(left_out.values()),
            categories=categories(resolved),
            warnings=category_warnings(resolved),
        )

    def decision(self, incident_id: str, label: Label) -> NewDecision:
        """Turn a person's label into an edit of the incident, for the caller to save."""
        incident = self._get(incident_id)
        values = label.model_dump(include={"title", "description", "symptoms"}, exclude_none=True)
        said, rulings = ["Rewrote what was seen."] if values else [], list(incident.rulings)
        if label.confirm_symptoms:
            values["retrospective"] = False
            rulings.append(Ruling(kind="symptoms_confirmed"))
            said.append("Confirmed that the symptoms say only what was seen.")
        if label.category:
            spellings = {category_key(name): name for name in categories(self.resolved)}
            values["category"] = spellings.get(category_key(label.category), label.category)
            said.append(f"Set the category to {values['category']}.")
        if label.not_the_same_as:
            self._get(label.not_the_same_as)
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
        changed = {name: new for name, new in values.items() if new != getattr(incident, name)}
        return NewDecision("label", " ".join(said), [Edit(incident, changed)])

    def warnings(self, incident: Incident, label: Label) -> list[str]:
        """Warn if a just-labelled incident's category is no cause, or its symptoms reveal it."""
        doubts = category_warnings(self.resolved, incident.category) if label.category else []
        if reason := giveaway(incident):
            doubts.append(f"{reason} It counts towards no verdict.")
        return doubts

    def _get(self, incident_id: str) -> Incident:
        if incident_id not in self._rows:
            raise NotFoundError(f"There is no resolved incident {incident_id}.")
        return self.records[incident_id]

    def _earliest(self, incident: Incident, target: str) -> str:
        """Return the id of the first occurrence of `target`'s problem, to link `incident` to.

        Raises an `InputError` if `target` is unknown or later, or the link would make a cycle.
        """
        problems = Problems(one for one in self.records.values() if one.id != incident.id)
        began = incident.occurred_at
        if target not in self._rows:
            problem = f"There is no resolved incident {target}."
        elif began and (self.records[target].occurred_at or began) > began:
            problem = f"{target} began after {incident.id}. Link the later incident to the earlier."
        elif problems.same(incident.id, target):
            problem = f"That would make {incident.id} a recurrence of itself."
        else:
            return next(id for id in self._rows if problems.same(id, target))
        raise InputError(problem, field="duplicate_of")


def _most_alike(incident: Incident, history: list[Incident], scores: Any) -> list[ProposedRepeat]:
    """List the past incidents that `incident` may repeat, omitting records of the same outage.

    `scores` holds the similarity of `incident` to each one in `history`.
    """
    close = (scores >= _LEAST_LIKENESS).nonzero()[0]
    ranked = ((history[row], scores[row]) for row in close[(-scores[close]).argsort(kind="stable")])
    proposals = (
        ProposedRepeat(
            **one.model_dump(include={"id", "title", "service", "occurred_at", "category"}),
            cause=stated_cause(one),
            likeness=round(score, 2),
        )
        for one, score in ranked
        if incident.group is None or one.group != incident.group
    )
    return list(islice(proposals, _PROPOSALS))
