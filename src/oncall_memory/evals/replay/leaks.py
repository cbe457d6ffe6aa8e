"""The leak audit: cases that memory could answer by lookup, or that state their own cause."""

from collections import defaultdict
from collections.abc import Iterator, Set
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from oncall_memory.evals.replay.twins import BOILERPLATE, SYMPTOMS, Twins, known_from
from oncall_memory.matching.language import ATTRIBUTION, NEGATION
from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.names import category_key
from oncall_memory.text.stemming import terms

if TYPE_CHECKING:
    from oncall_memory.evals.replay.schedule import Fold, Schedule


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


def audit(schedule: "Schedule") -> Audit:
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


def _leaks(fold: "Fold", twins: Twins) -> Iterator[Leak]:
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


# The giveaway check is a heuristic. docs/benchmarks.md has its error rates.
_CHARACTERS = 20_000  # read of each field
_RESTATED = 0.8  # the share of the cause's words that makes a query a restatement of it


def giveaway(incident: Incident) -> str | None:
    """Why what was seen of this incident states its cause, or None. Logs are fair evidence."""
    stated = [incident.root_cause] if incident.root_cause else incident.contributing_factors
    quotes = [finding.quote for finding in incident.findings if finding.kind == "cause"]
    stated = stated or quotes
    if not stated and not incident.category:
        return None
    ignored = BOILERPLATE | _words(incident.service or "")
    cause = _words(" ".join(stated)) - ignored
    label = _words(category_key(incident.category) or "") - ignored
    query = "\n".join((incident.title, incident.description, *incident.symptoms))[:_CHARACTERS]

    for said in (cause, *(_words(quote) - ignored for quote in quotes[:1])):
        if len(said) >= 2 and len(said & _words(query)) >= _RESTATED * len(said):
            return "What was seen restates the cause almost word for word."

    for match in ATTRIBUTION.finditer(query):
        blamed = _words(match[1]) - ignored
        named_label = label - SYMPTOMS and label <= blamed
        if named_label or _mostly_from(blamed - SYMPTOMS, cause):
            return f"What was seen attributes the cause: “{match[0].strip()}”."

    title = _words(incident.title) - _words(incident.service or "")
    logged = _words(incident.logs)
    if len(label) >= 2 and label <= title and not label <= logged | SYMPTOMS:
        return f"The title spells out the category {incident.category}."
    # "Does not load" and "only half succeed" report symptoms in words that `terms` drops.
    is_short = NEGATION.search(incident.title) or {"only", "instead"} & {
        *incident.title.lower().split()
    }
    symptomatic = title & SYMPTOMS or is_short
    if not symptomatic and _mostly_from(title - ignored - logged, cause):
        return "The title names no symptom, and its words come from the cause."
    return None


def _words(text: str) -> set[str]:
    return set(terms(text[:_CHARACTERS]))


def _mostly_from(words: Set[str], cause: Set[str]) -> bool:
    shared = len(words & cause)
    return shared >= 2 and 2 * shared >= len(words)
