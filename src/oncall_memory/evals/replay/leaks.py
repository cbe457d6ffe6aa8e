"""Finds test incidents whose cause is given away, by a copy in memory or by their own text."""

from collections import defaultdict
from collections.abc import Iterator

from pydantic import Field

from oncall_memory.evals.replay.rows import LeakRow
from oncall_memory.evals.replay.schedule import Fold, Schedule
from oncall_memory.evals.replay.twins import BOILERPLATE, Twins, Words, known_from, stems
from oncall_memory.matching.language import ATTRIBUTION, NEGATION
from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.names import category_key

_TIME = "%Y-%m-%d %H:%M UTC"
_NAMED = 10  # records named in one leak
_CHARACTERS = 20_000  # read of each field
_RESTATED = 0.8  # the share of the cause's words that makes a query a restatement of it

# What can be observed without knowing why.
_SYMPTOMS = stems("""
    error errors fail failure failing failed down unavailable unavailability unreachable offline
    unresponsive slow slowly slowness latency lag lagging delay delayed late timeout timeouts timing
    time hang hanging stuck stalled stopped crash crashing crashloop crashloopbackoff oom oomkilled
    restarting dying killed full high low elevated increased rising climbing growing spike drop
    dropped falling backlog queued pending missing lost blank empty broken wrong incorrect unable
    cannot refused rejected denied returns returning alert alerts firing intermittent flapping
    degraded degradation outage downtime disruption 4xx 5xx 401 403 404 429 500 502 503 504
    incident issue problem trouble inconsistent
""")


class Leak(LeakRow):
    """A reason why a replayed incident is unfairly easy, such as a copy of it in memory."""

    records: list[str] = Field(default=[], description="Some of the memories that leak.")


class Audit(FrozenModel):
    """The result of checking whether a replay gives away its test incidents' true causes."""

    split: str
    cases: int
    clean: int = Field(description="Cases with no leak.")
    leaks: list[Leak]
    unusable: dict[str, int] = Field(description="Records that are no case, by reason.")
    notes: list[str]


def audit(schedule: Schedule) -> Audit:
    """Find a replay's test incidents whose cause leaks, through memory or their own text.

    Memory leaks if it holds another record of the same event, or knowledge from the future.
    """
    leaks = [leak for fold in schedule.folds for leak in _leaks(fold, schedule.twins)]
    return Audit(
        split=schedule.split,
        cases=len(schedule.cases),
        clean=len(schedule.cases) - len({leak.case for leak in leaks}),
        leaks=leaks,
        unusable=schedule.unusable,
        notes=list(schedule.notes()),
    )


def _leaks(fold: Fold, twins: Twins) -> Iterator[Leak]:
    held: set[str] = set()
    by_event: dict[str, list[str]] = defaultdict(list)
    newest, newest_known = "", None  # the memory whose cause was known last, and when
    for retained, case in fold.steps():
        for memory in retained:
            held.add(memory.id)
            by_event[twins.event(memory.id)].append(memory.id)
            if (known := known_from(memory)) and (newest_known is None or known > newest_known):
                newest, newest_known = memory.id, known

        near = [id for id in twins.pairs[case.id] if id in held] + by_event[case.event][
            : _NAMED + 1
        ]
        if found := [id for id in dict.fromkeys(near) if twins.reason(case.id, id)]:
            more = " It holds other twins too." if found[1:] else ""
            detail = f"Its memory holds {found[0]}, which {twins.reason(case.id, found[0])}.{more}"
            yield Leak(case=case.id, kind="twin", detail=detail, records=found[:_NAMED])

        began = case.incident.occurred_at or case.incident.resolved_at
        if began and newest_known and newest_known >= began:
            detail = (
                f"Its memory holds {newest}, whose cause was not known until "
                f"{newest_known:{_TIME}}. The case dates from {began:{_TIME}}."
            )
            yield Leak(case=case.id, kind="future", detail=detail, records=[newest])

        if reason := giveaway(case.incident):
            yield Leak(case=case.id, kind="giveaway", detail=reason)


def giveaway(incident: Incident) -> str | None:
    """Explain how an incident's title or symptoms reveal its cause, or return None.

    Logs are fair evidence. This is a word-based heuristic; docs/benchmarks.md has its error rates.
    """
    quotes = [finding.quote for finding in incident.findings if finding.kind == "cause"]
    stated = incident.root_cause or " ".join(incident.contributing_factors or quotes)
    if not stated and not incident.category:
        return None
    service = _words(incident.service or "")
    ignored = BOILERPLATE | service
    cause = _words(stated) - ignored
    label = _words(category_key(incident.category) or "") - ignored
    query = "\n".join((incident.title, incident.description, *incident.symptoms))[:_CHARACTERS]

    for said in (cause, *(_words(quote) - ignored for quote in quotes[:1])):
        if len(said) >= 2 and len(said & _words(query)) >= _RESTATED * len(said):
            return "What was seen restates the cause almost word for word."

    for match in ATTRIBUTION.finditer(query):
        blamed = _words(match[1]) - ignored
        if (label - _SYMPTOMS and label <= blamed) or _mostly_from(blamed - _SYMPTOMS, cause):
            return f"What was seen attributes the cause: “{match[0].strip()}”."

    title, logged = _words(incident.title) - service, _words(incident.logs)
    if len(label) >= 2 and label <= title and not label <= logged | _SYMPTOMS:
        return f"The title spells out the category {incident.category}."
    # "Does not load" and "only half succeed" report symptoms in words that `terms` drops.
    partial = {"only", "instead"}.intersection(incident.title.lower().split())
    symptomatic = title & _SYMPTOMS or partial or NEGATION.search(incident.title)
    if not symptomatic and _mostly_from(title - ignored - logged, cause):
        return "The title names no symptom, and its words come from the cause."
    return None


def _words(text: str) -> Words:
    return stems(text[:_CHARACTERS])


def _mostly_from(words: Words, cause: Words) -> bool:
    shared = len(words & cause)
    return shared >= 2 and 2 * shared >= len(words)
