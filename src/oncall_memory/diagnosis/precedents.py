"""From a report to its graded precedents."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from oncall_memory.diagnosis.answers import Grade, Precedent, Recall
from oncall_memory.diagnosis.arm import Arm
from oncall_memory.diagnosis.grade import Grader
from oncall_memory.diagnosis.history import IncidentIndex
from oncall_memory.diagnosis.rank import rank
from oncall_memory.diagnosis.recall import Candidate, ask_memory, measure
from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Incident, Observation
from oncall_memory.matching import Profile, excerpts_of
from oncall_memory.matching import causes_alike as same_cause
from oncall_memory.memory import Hit
from oncall_memory.text import shorten

SHOWN = 8
_MOST_SHOWN = 16
_SUMMARY_TOKENS = 80
_GRADES: tuple[Grade, ...] = ("direct_match", "analogy", "low")

_Graded = tuple[Candidate, float, Grade]


async def recall_precedents(
    seen: Observation, profile: Profile, history: IncidentIndex, arm: Arm
) -> Recall:
    notes: list[str] = []
    hits: Sequence[Hit] | None = None
    if arm.recall:
        try:
            hits = await ask_memory(seen, profile, history)
        except UnavailableError as error:
            notes.append(f"{error} Precedents were found by keyword in the ledger.")
    candidates = measure(seen, profile, history, hits or ())
    earlier = [c for c in candidates if not began_after(c.past.incident, seen)]

    if len(earlier) < len(candidates):
        notes.append("Incidents that began after this one were left out.")
    if hits is not None and history.unindexed:
        lag = len(history.unindexed)
        notes.append(f"Not in Hindsight yet, so searched by keyword only: {lag:,} of the history.")
    if profile.vague:
        notes.append("The report does not say what failed. Add an error message or a symptom.")
    return Recall(
        precedents=choose(seen, profile, history, earlier),
        recalled_by="keyword" if hits is None else "hindsight",
        memory_size=len(history),
        notes=notes,
    )


def choose(
    seen: Observation, profile: Profile, history: IncidentIndex, candidates: Sequence[Candidate]
) -> list[Precedent]:
    """Rank and grade the candidates, and keep those worth showing."""
    grader = Grader.for_report(profile, seen.service, history, candidates)
    as_of = (seen.occurred_at or datetime.now(UTC)) if history.recency else None
    ranked = rank(candidates, service_key=history.services.key(seen.service), as_of=as_of)
    graded = [(candidate, score, grader.grade(candidate)) for candidate, score in ranked]
    graded.sort(key=lambda row: _GRADES.index(row[2]))
    query_terms = set(profile.terms)
    return [
        as_precedent(
            candidate.past.incident,
            query_terms,
            # Whole points for the grade, so that the scores fall as the list goes down.
            score=round(score + 2 * (len(_GRADES) - 1 - _GRADES.index(grade)), 4),
            grade=grade,
            reasons=grader.reasons(candidate),
        )
        for candidate, score, grade in _shortlist(graded)
    ]


def as_precedent(
    incident: Incident,
    query_terms: Collection[str],
    *,
    score: float,
    grade: Grade,
    reasons: list[str],
) -> Precedent:
    complete = incident.root_cause and any(not remedy.failed for remedy in incident.remedies)
    summary = incident.description or "; ".join(incident.symptoms)
    return Precedent(
        id=incident.id,
        title=incident.title,
        service=incident.service,
        occurred_at=incident.occurred_at,
        source_url=incident.source_url,
        summary=shorten(summary, _SUMMARY_TOKENS),
        root_cause=incident.root_cause,
        contributing_factors=incident.contributing_factors,
        excerpts=[] if complete else excerpts_of(incident, query_terms),
        category=incident.category,
        duplicate_of=incident.duplicate_of,
        remedies=incident.remedies,
        score=score,
        grade=grade,
        reasons=reasons,
    )


def began_after(past: Incident, seen: Observation) -> bool:
    # With no time given it is now, give or take a wrong time zone.
    as_of = seen.occurred_at or datetime.now(UTC) + timedelta(days=1)
    return bool(past.occurred_at and past.occurred_at > as_of)


def _shortlist(graded: list[_Graded]) -> list[_Graded]:
    """The best few, and any relevant one further down with another failed remedy or cause."""
    kept = graded[:SHOWN]
    for row in graded[SHOWN:]:
        candidate, _, grade = row
        if grade == "low" or len(kept) == _MOST_SHOWN:
            break
        past, shown = candidate.past.incident, [other.past.incident for other, _, _ in kept]
        warned = {r.action.casefold() for other in shown for r in other.remedies if r.failed}
        new_trap = any(r.failed and r.action.casefold() not in warned for r in past.remedies)
        new_cause = (
            grade == "direct_match"
            and past.root_cause
            and not any(same_cause(past.root_cause, other.root_cause) for other in shown)
        )
        if new_trap or new_cause:
            kept.append(row)
    return kept
