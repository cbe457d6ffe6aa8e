"""Turns a report into its ranked and graded precedents."""

import asyncio
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import Vectors, embed, readable
from oncall_memory.matching.excerpts import excerpts_of
from oncall_memory.matching.failures.features import Candidate, describe_match
from oncall_memory.matching.failures.keys import Key
from oncall_memory.matching.failures.probability import HIGHEST, Verdict, judge
from oncall_memory.matching.profile import Profile
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.candidates import Search, ask_memory, by_date
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Grade, Precedent, Recall, RecalledBy
from oncall_memory.text.stemming import word_terms
from oncall_memory.text.wording import counted

_SHOWN = 8
_MOST_SHOWN = 16
_WORDS_SHOWN = 5
_KEYS_SHOWN = 2
_RECENT_DAYS = 30


class Candidates(NamedTuple):
    search: Search
    measured: list[Candidate]
    recalled_by: RecalledBy
    notes: list[str]


class _Judged(NamedTuple):
    candidate: Candidate
    verdict: Verdict
    grade: Grade

    @property
    def standing(self) -> tuple[object, ...]:
        """A sort key: by grade, a person's word, being a lead, an exact key, and then nearness."""
        return (
            ("low", "analogy", "direct_match").index(self.grade),
            (False, None, True).index(self.candidate.feedback),
            self.verdict.answer != "no",
            self.grade == "low" and any(key.prominent for key in _rare_keys(self.candidate)),
            # Of matches that could not be surer, the latest has the freshest fix.
            math.inf if self.verdict.probability == HIGHEST else round(self.verdict.nearness, 4),
            by_date(self.candidate.incident),
        )


async def recall_precedents(
    seen: Observation,
    profile: Profile,
    history: IncidentIndex,
    *,
    recall: bool = True,
    depth: int = 0,
) -> Recall:
    """Rank the history for a report, best first: a shortlist, and more to make up `depth`.

    Without `recall`, candidates come from the ledger alone, not from memory.
    """
    search, measured, recalled_by, notes = await find_candidates(
        seen, profile, history, recall=recall
    )
    judged = sorted(_judge(search, measured), key=lambda one: one.standing, reverse=True)
    matches = sum(one.grade != "low" for one in judged)
    shown = judged[: max(depth, _SHOWN, min(matches, _MOST_SHOWN))]
    precedents = [_precedent(search, one, 1 / rank) for rank, one in enumerate(shown, 1)]
    rest = search.others({precedent.id for precedent in precedents}, depth - len(precedents))
    precedents += [Precedent.of(p, score=0, grade="low") for p in map(history.get, rest) if p]
    if search.report.profile.vague:
        notes.append("The report does not say what failed. Add an error message or a symptom.")
    return Recall(
        precedents=precedents, recalled_by=recalled_by, memory_size=len(history), notes=notes
    )


async def find_candidates(
    seen: Observation,
    profile: Profile,
    history: IncidentIndex,
    *,
    recall: bool = True,
    including: Collection[str] = (),
) -> Candidates:
    """Ask memory while the ledger is searched by words and by meaning; then measure the best."""
    notes: list[str] = []

    async def from_memory() -> list[str] | None:
        try:
            return await ask_memory(seen, profile, history) if recall else None
        except UnavailableError as error:
            notes.append(f"{error} Precedents were found in the ledger alone.")
            return None

    async def from_ledger() -> tuple[Search, Vectors | None, list[list[str]]]:
        search = Search(seen, profile, history)
        if history and readable(profile.title):
            try:
                views = await embed(search.report.passages)
                return search, views, [search.by_meaning(views), *search.by_words()]
            except UnavailableError as error:
                notes.append(f"{error} Precedents were compared by their words alone.")
        return search, None, search.by_words()

    hits, (search, views, rankings) = await asyncio.gather(from_memory(), from_ledger())
    ids = search.choose([hits or [], *rankings])
    if views is None:
        measured = search.measure([*ids, *including], hits or [])
    else:
        measured = search.measure([*search.affordable(ids), *including], hits or [])
        measured = await search.with_meaning(measured, views)
    if search.skipped_later:
        notes.append("Incidents that began after this one were left out.")
    if hits is not None and history.unindexed:
        lag = len(history.unindexed)
        notes.append(f"Not in Hindsight yet, so searched in the ledger: {lag:,} of the history.")
    return Candidates(search, measured, "keyword" if hits is None else "hindsight", notes)


async def by_keyword(
    seen: Observation, profile: Profile, history: IncidentIndex, depth: int = _SHOWN
) -> list[Precedent]:
    """BM25's order, graded as usual so that the same checks apply to the answer."""
    scores = dict(history.reports.search(profile.terms, depth))
    found = await find_candidates(seen, profile, history, recall=False, including=scores)
    by_id = {one.candidate.incident.id: one for one in _judge(found.search, found.measured)}
    return [_precedent(found.search, by_id[id], scores[id]) for id in scores if id in by_id]


def as_precedent(incident: Incident, query_terms: Collection[str], **judged: Any) -> Precedent:
    """The incident as a precedent, with excerpts where its cause or fix is not on record."""
    complete = incident.root_cause and any(not remedy.failed for remedy in incident.remedies)
    excerpts = [] if complete else excerpts_of(incident, query_terms)
    return Precedent.of(incident, excerpts=excerpts, **judged)


def _judge(search: Search, candidates: Sequence[Candidate]) -> list[_Judged]:
    """Judge the candidates. A person's mark decides the answer, and leaves the probability."""
    judged = []
    verdicts = judge(search.table(candidates)) if candidates else []
    for candidate, verdict in zip(candidates, verdicts, strict=True):
        if candidate.feedback is not None:
            verdict = replace(verdict, answer="yes" if candidate.feedback else "no")
        elif search.report.profile.vague:
            verdict = replace(verdict, answer="no")
        grade: Grade = "low"
        if verdict.answer == "yes":
            direct = not search.seen.service or search.on_service(candidate.incident)
            grade = "direct_match" if direct else "analogy"
        judged.append(_Judged(candidate, verdict, grade))
    return judged


def _precedent(search: Search, judged: _Judged, score: float) -> Precedent:
    candidate, verdict, grade = judged
    return as_precedent(
        candidate.incident,
        set(search.report.terms),
        score=round(score, 4),
        grade=grade,
        same_failure=verdict.answer,
        probability=None if search.report.profile.vague else round(verdict.probability, 3),
        same_service=candidate.same_service,
        feedback=candidate.feedback,
        reasons=_reasons(search, judged),
        shared_keys=[key.text for key in _rare_keys(candidate)],
    )


def _reasons(search: Search, judged: _Judged) -> list[str]:
    candidate, past, service = judged.candidate, judged.candidate.incident, search.seen.service
    reasons = []
    if past.service and service:
        reasons.append(
            f"{'Same' if candidate.same_service else 'Another'} service ({past.service})"
        )
    elif judged.verdict.answer != "no" and search.on_service(past):
        reasons.append(f"The write-up is about {service}")
    if candidate.feedback is not None:
        word = "relevant" if candidate.feedback else "not relevant"
        return [*reasons, f"Marked {word} by your team for a report like this one"]
    if search.report.profile.vague:
        return [*reasons, "This report does not say what failed"]
    for key in _rare_keys(candidate):
        reasons.append(f"Same {'name' if key.is_name else 'line'}: “{key.text}”")
    reasons += describe_match(search.report.profile, candidate)
    if common := _shared_words(search, past):
        reasons.append(f"Words in common: {', '.join(common)}")
    elif judged.verdict.answer != "no" and candidate.closeness is not None:
        reasons.append("Close in meaning, with no words in common")
    if judged.verdict.answer == "no":
        return [*reasons, "Not alike enough to be the same failure"]
    if candidate.links:
        reasons.append(f"Linked to {', '.join(list(candidate.links)[:_WORDS_SHOWN])}")
    if (days := candidate.days_apart) is not None and days <= _RECENT_DAYS:
        reasons.append(f"It happened {counted(days, 'day')} before" if days else "The same day")
    return reasons


def _rare_keys(candidate: Candidate) -> list[Key]:
    """The longest of the keys that single this record out."""
    rare = [key for key, strength in candidate.keys.items() if strength == 1]
    return sorted(rare, key=lambda key: (not key.prominent, -len(key.text)))[:_KEYS_SHOWN]


def _shared_words(search: Search, past: Incident) -> list[str]:
    """The words that the record shares with the report: the rarest first, as it spells them."""
    records = search.history.records
    shared = records.held(search.report.terms, past.id)
    spelled: dict[str, str] = {}
    for word in search.report.words:
        for term in shared.intersection(word_terms(word)):
            spelled.setdefault(term, word)
    rarest = sorted(spelled, key=lambda term: (-records.rarity(term), term))
    return list(dict.fromkeys(spelled[term] for term in rarest))[:_WORDS_SHOWN]
