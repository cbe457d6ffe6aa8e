"""From a report to its graded precedents."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.embedding import Vectors, embed, readable
from oncall_memory.matching.excerpts import excerpts_of
from oncall_memory.matching.failures.features import Candidate, Report, describe_match
from oncall_memory.matching.failures.probability import same_failure
from oncall_memory.matching.fitted import Judgement
from oncall_memory.matching.profile import Profile
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.candidates import (
    ask_memory,
    by_date,
    choose,
    measure,
    prepare,
    search_words,
    with_meaning,
)
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Grade, Precedent, Recall, RecalledBy
from oncall_memory.text.stemming import word_terms

_WORDS_SHOWN = 5
_SHOWN = 8
_MOST_SHOWN = 16


class Candidates(NamedTuple):
    report: Report
    measured: list[Candidate]
    recalled_by: RecalledBy
    notes: list[str]


class _Judged(NamedTuple):
    candidate: Candidate
    same: Judgement

    @property
    def grade(self) -> Grade:
        if not self.same.sure:
            return "low"
        return "direct_match" if self.candidate.same_service else "analogy"

    @property
    def score(self) -> float:
        """The probability, and whole points for the grade and for a person's word."""
        points = {"direct_match": 4, "analogy": 2, "low": 0}[self.grade]
        if self.candidate.feedback is not None:
            points += 1 if self.candidate.feedback else -1
        return points + (self.same.probability or 0)


async def recall_precedents(
    seen: Observation,
    profile: Profile,
    history: IncidentIndex,
    *,
    recall: bool = True,
    depth: int = 0,
) -> Recall:
    """Rank the history for a report, best first: a shortlist, or else `depth` precedents.

    Without `recall`, candidates come from the ledger alone, not from memory.
    """
    found = await find_candidates(seen, profile, history, recall=recall)
    judged = await _judge(found)
    judged.sort(key=lambda one: (one.score, by_date(one.candidate.incident)), reverse=True)
    if profile.vague:
        found.notes.append(
            "The report does not say what failed. Add an error message or a symptom."
        )
    return Recall(
        precedents=[
            _precedent(seen, found.report, history, one, one.score)
            for one in (judged[:depth] if depth else await _shortlist(judged))
        ],
        recalled_by=found.recalled_by,
        memory_size=len(history),
        notes=found.notes,
    )


async def find_candidates(
    seen: Observation,
    profile: Profile,
    history: IncidentIndex,
    *,
    recall: bool = True,
    including: Collection[str] = (),
) -> Candidates:
    """Ask memory, search the words and embed the report, all at once; then measure the best."""
    notes: list[str] = []
    report = prepare(seen, profile, history)

    async def recalled() -> list[str] | None:
        try:
            return [hit.id for hit in await ask_memory(seen, profile, history)] if recall else None
        except UnavailableError as error:
            notes.append(f"{error} Precedents were found by keyword in the ledger.")
            return None

    async def searched() -> list[list[str]]:
        return search_words(seen, report, history)

    async def embedded() -> Vectors | UnavailableError | None:
        try:
            return await embed(report.passages) if history and readable(profile.title) else None
        except UnavailableError as error:
            return error

    hits, views, rankings = await asyncio.gather(recalled(), embedded(), searched())
    ids, skipped_later = choose(seen, history, [hits or [], *rankings])
    measured = measure(seen, report, history, [*ids, *including])
    try:
        if isinstance(views, UnavailableError):
            raise views
        if views is not None:
            measured = await with_meaning(measured, views, history)
    except UnavailableError as error:
        notes.append(f"{error} Precedents were compared by their words alone.")
    if skipped_later:
        notes.append("Incidents that began after this one were left out.")
    if hits is not None and history.unindexed:
        lag = len(history.unindexed)
        notes.append(f"Not in Hindsight yet, so searched by keyword only: {lag:,} of the history.")
    return Candidates(report, measured, "keyword" if hits is None else "hindsight", notes)


async def by_keyword(
    seen: Observation, profile: Profile, history: IncidentIndex
) -> list[Precedent]:
    """BM25's order, graded as usual so that the same checks apply to the answer."""
    scores = dict(history.reports.search(profile.terms, _SHOWN))
    found = await find_candidates(seen, profile, history, recall=False, including=scores)
    by_id = {one.candidate.incident.id: one for one in await _judge(found)}
    return [
        _precedent(seen, found.report, history, by_id[id], score)
        for id, score in scores.items()
        if id in by_id
    ]


def as_precedent(incident: Incident, query_terms: Collection[str], **judged: Any) -> Precedent:
    complete = incident.root_cause and any(not remedy.failed for remedy in incident.remedies)
    excerpts = [] if complete else excerpts_of(incident, query_terms)
    return Precedent.of(incident, excerpts=excerpts, **judged)


async def _judge(found: Candidates) -> list[_Judged]:
    return list(map(_Judged, found.measured, await same_failure(found.report, found.measured)))


async def _shortlist(judged: Sequence[_Judged]) -> list[_Judged]:
    """The best few, and any relevant one further down with another failed remedy or cause."""
    kept = list(judged[:_SHOWN])
    for one in judged[_SHOWN:]:
        if one.grade == "low" or len(kept) == _MOST_SHOWN:
            break
        past, shown = one.candidate.incident, [other.candidate.incident for other in kept]
        warned = {r.action.casefold() for other in shown for r in other.remedies if r.failed}
        if any(r.failed and r.action.casefold() not in warned for r in past.remedies):
            kept.append(one)
        elif one.grade == "direct_match" and past.root_cause:
            causes = [CausePair(past.root_cause, other.root_cause) for other in shown]
            if not any(same.sure for same in await same_cause(causes)):
                kept.append(one)
    return kept


def _precedent(
    seen: Observation, report: Report, history: IncidentIndex, judged: _Judged, score: float
) -> Precedent:
    candidate, same = judged
    known = same.probability is not None and not report.profile.vague
    return as_precedent(
        candidate.incident,
        set(report.terms),
        score=round(score, 4),
        grade=judged.grade,
        same_failure=same.answer,
        probability=round(same.probability or 0, 3) if known else None,
        same_service=candidate.same_service,
        feedback=candidate.feedback,
        reasons=_reasons(seen, report, history, judged),
    )


def _reasons(
    seen: Observation, report: Report, history: IncidentIndex, judged: _Judged
) -> list[str]:
    candidate, past = judged.candidate, judged.candidate.incident
    if candidate.same_service:
        reasons = [f"Same service ({past.service})"]
    elif past.service and seen.service:
        reasons = [f"Another service ({past.service})"]
    else:
        reasons = ["The service is not known for both"]
    if candidate.feedback is not None:
        word = "relevant" if candidate.feedback else "not relevant"
        return [*reasons, f"Marked {word} by your team for a report like this one"]
    if report.profile.vague:
        return [*reasons, "This report does not say what failed"]
    reasons += describe_match(report.profile, candidate)
    if common := _shared_words(report, past, history):
        reasons.append(f"Words in common: {', '.join(common)}")
    elif judged.same.possible and candidate.closeness is not None:
        reasons.append("Close in meaning, with no words in common")
    if not judged.same.possible:
        reasons.append("Not alike enough to be the same failure")
    return reasons


def _shared_words(report: Report, past: Incident, history: IncidentIndex) -> list[str]:
    """The rarest first, as the report spells them."""
    shared = history.records.held(report.terms, past.id)
    spelled: dict[str, str] = {}
    for word in report.words:
        for term in shared.intersection(word_terms(word)):
            spelled.setdefault(term, word)
    rarest = sorted(spelled, key=lambda term: (-history.records.rarity(term), term))
    return list(dict.fromkeys(spelled[term] for term in rarest))[:_WORDS_SHOWN]
