"""From a report to its graded precedents."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from oncall_memory.diagnosis.model import Grade, Precedent, Recall
from oncall_memory.diagnosis.retrieval.candidates import ask_memory, measure, rank_score
from oncall_memory.diagnosis.retrieval.history import IncidentIndex
from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Incident, Observation
from oncall_memory.matching import (
    Candidate,
    CausePair,
    Profile,
    excerpts_of,
    same_cause,
    same_failure,
    seen_text,
    signature_reasons,
    telling_terms,
)
from oncall_memory.memory import Hit
from oncall_memory.text import shorten, word_terms, words

_WORDS_SHOWN = 5
_SHOWN = 8
_MOST_SHOWN = 16
_SUMMARY_TOKENS = 80
_GRADES: tuple[Grade, ...] = ("direct_match", "analogy", "low")

_Graded = tuple[Candidate, Grade]


async def recall_precedents(
    seen: Observation, profile: Profile, history: IncidentIndex, *, recall: bool = True
) -> Recall:
    """Without `recall`, candidates come from the ledger's words alone, not from memory."""
    notes: list[str] = []
    hits: Sequence[Hit] | None = None
    if recall:
        try:
            hits = await ask_memory(seen, profile, history)
        except UnavailableError as error:
            notes.append(f"{error} Precedents were found by keyword in the ledger.")
    candidates = measure(seen, profile, history, hits or ())
    earlier = [c for c in candidates if not _began_after(c.incident, seen)]

    if len(earlier) < len(candidates):
        notes.append("Incidents that began after this one were left out.")
    if hits is not None and history.unindexed:
        lag = len(history.unindexed)
        notes.append(f"Not in Hindsight yet, so searched by keyword only: {lag:,} of the history.")
    if profile.vague:
        notes.append("The report does not say what failed. Add an error message or a symptom.")
    return Recall(
        precedents=await _choose(seen, profile, history, earlier),
        recalled_by="keyword" if hits is None else "hindsight",
        memory_size=len(history),
        notes=notes,
    )


async def by_keyword(
    seen: Observation, profile: Profile, history: IncidentIndex
) -> list[Precedent]:
    """BM25's order, graded as usual so that the same checks apply to the answer."""
    graded = await _grade(profile, measure(seen, profile, history, ()))
    by_id = {row[0].incident.id: row for row in graded}
    return [
        _precedent(seen, profile, history, *by_id[id], score)
        for id, score in history.reports.search(profile.terms, _SHOWN)
        if not _began_after(by_id[id][0].incident, seen)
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


async def _choose(
    seen: Observation, profile: Profile, history: IncidentIndex, candidates: Sequence[Candidate]
) -> list[Precedent]:
    """Rank and grade the candidates, and keep those worth showing."""
    as_of = (seen.occurred_at or datetime.now(UTC)) if history.recency else None
    graded = await _grade(profile, candidates)
    graded.sort(key=lambda r: (_GRADES.index(r[1]), -rank_score(r[0], as_of), r[0].incident.id))
    precedents = []
    for candidate, grade in await _shortlist(graded):
        # Whole points for the grade, so that the scores fall as the list goes down.
        score = rank_score(candidate, as_of) + 2 * (len(_GRADES) - 1 - _GRADES.index(grade))
        precedents.append(_precedent(seen, profile, history, candidate, grade, round(score, 4)))
    return precedents


async def _grade(profile: Profile, candidates: Sequence[Candidate]) -> list[_Graded]:
    judged = zip(candidates, await same_failure(profile, candidates), strict=True)
    return [
        (one, "low" if not same.sure else "direct_match" if one.same_service else "analogy")
        for one, same in judged
    ]


def _began_after(past: Incident, seen: Observation) -> bool:
    # With no time given it is now, give or take a wrong time zone.
    as_of = seen.occurred_at or datetime.now(UTC) + timedelta(days=1)
    return bool(past.occurred_at and past.occurred_at > as_of)


async def _shortlist(graded: list[_Graded]) -> list[_Graded]:
    """The best few, and any relevant one further down with another failed remedy or cause."""
    kept = graded[:_SHOWN]
    for row in graded[_SHOWN:]:
        candidate, grade = row
        if grade == "low" or len(kept) == _MOST_SHOWN:
            break
        past, shown = candidate.incident, [other.incident for other, _ in kept]
        warned = {r.action.casefold() for other in shown for r in other.remedies if r.failed}
        new_trap = any(r.failed and r.action.casefold() not in warned for r in past.remedies)
        causes = [CausePair(past.root_cause, other.root_cause) for other in shown]
        new_cause = (
            grade == "direct_match"
            and past.root_cause
            and not any(same.sure for same in await same_cause(causes))
        )
        if new_trap or new_cause:
            kept.append(row)
    return kept


def _precedent(
    seen: Observation,
    profile: Profile,
    history: IncidentIndex,
    candidate: Candidate,
    grade: Grade,
    score: float,
) -> Precedent:
    past = candidate.incident
    if candidate.same_service:
        reasons = [f"Same service ({past.service})"]
    elif past.service and seen.service:
        reasons = [f"Another service ({past.service})"]
    else:
        reasons = ["The service is not known for both"]
    if candidate.feedback is not None:
        word = "relevant" if candidate.feedback else "not relevant"
        reasons.append(f"Marked {word} by your team for a report like this one")
    elif profile.vague or candidate.vague:
        reasons.append(f"{'This' if profile.vague else 'That'} report does not say what failed")
    else:
        reasons += signature_reasons(profile, candidate)
        if common := _shared_words(profile, past, history):
            reasons.append(f"Words in common: {', '.join(common)}")
        if grade == "low":
            reasons.append("Not alike enough to be the same failure")
    return as_precedent(past, set(profile.terms), score=score, grade=grade, reasons=reasons)


def _shared_words(profile: Profile, past: Incident, history: IncidentIndex) -> list[str]:
    theirs = set(telling_terms(f"{seen_text(past)}\n{past.root_cause or ''}", past.service))
    shared = theirs.intersection(profile.terms)
    spelled: dict[str, str] = {}
    for word in words(profile.text):
        if (whole := word_terms(word)[:1]) and whole[0] in shared:
            spelled.setdefault(whole[0], word)
    rarest = sorted(spelled, key=history.reports.rarity, reverse=True)
    return [spelled[term] for term in rarest[:_WORDS_SHOWN]]
