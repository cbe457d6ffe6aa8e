"""Finds the past incidents most like a report, and ranks and grades them."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from oncall_memory.matching.excerpts import excerpts_of
from oncall_memory.matching.failures.features import Candidate, describe_match
from oncall_memory.matching.failures.probability import HIGHEST, Verdict, judge
from oncall_memory.matching.profile import Profile
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.candidates import CandidateSearch, by_date
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Grade, Precedent, Recall
from oncall_memory.text.wording import counted

_SHOWN = 8
_MOST_SHOWN = 24
_WORDS_SHOWN = 5
_RECENT_DAYS = 30


class _Judged(NamedTuple):
    candidate: Candidate
    verdict: Verdict
    grade: Grade

    @property
    def standing(self) -> tuple[object, ...]:
        """The key that ranks past incidents: by grade, then feedback, then similarity."""
        return (
            ("low", "analogy", "direct_match").index(self.grade),
            (False, None, True).index(self.candidate.feedback),
            self.verdict.answer != "no",
            self.grade == "low" and any(key.prominent for key in self.candidate.rare_keys),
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
    """Find and grade the past incidents most like a report, best first.

    Weaker matches are added until there are `depth` results. `recall=False` skips Hindsight and
    searches only the local indexes.
    """
    search = CandidateSearch(seen, profile, history)
    judged = _judge(search, await search.find(recall=recall))
    judged.sort(key=lambda one: one.standing, reverse=True)
    matches = sum(one.verdict.answer != "no" for one in judged)
    shown = judged[: max(depth, _SHOWN, min(matches, _MOST_SHOWN))]
    precedents = [_precedent(search, one, 1 / rank) for rank, one in enumerate(shown, 1)]
    rest = search.others({precedent.id for precedent in precedents}, depth - len(precedents))
    precedents += [Precedent.of(history[id], score=0, grade="low") for id in rest]
    if search.profile.vague:
        search.notes.append(
            "The report does not say what failed. Add an error message or a symptom."
        )
    return Recall(
        precedents=precedents,
        recalled_by="keyword" if search.recalled is None else "hindsight",
        memory_size=len(history),
        notes=search.notes,
    )


async def by_keyword(
    seen: Observation, profile: Profile, history: IncidentIndex, depth: int = _SHOWN
) -> list[Precedent]:
    """Find the top `depth` past incidents by BM25 keyword score alone, and grade each."""
    scores = dict(history.reports.search(profile.terms, depth))
    search = CandidateSearch(seen, profile, history)
    by_id = {
        one.candidate.incident.id: one for one in _judge(search, await search.find(also=scores))
    }
    return [_precedent(search, by_id[id], scores[id]) for id in scores if id in by_id]


def as_precedent(incident: Incident, query_terms: Collection[str], **judged: Any) -> Precedent:
    """Make a search result from an incident, with excerpts if its cause or fix is not recorded."""
    complete = incident.root_cause and any(not remedy.failed for remedy in incident.remedies)
    excerpts = [] if complete else excerpts_of(incident, query_terms)
    return Precedent.of(incident, excerpts=excerpts, **judged)


def _judge(search: CandidateSearch, candidates: Sequence[Candidate]) -> list[_Judged]:
    """Grade how well each past incident matches the report. People's feedback takes priority."""
    judged = []
    verdicts = judge(search.table(candidates)) if candidates else []
    for candidate, verdict in zip(candidates, verdicts, strict=True):
        if candidate.feedback is not None:
            verdict = verdict._replace(answer="yes" if candidate.feedback else "no")
        elif search.profile.vague:
            verdict = verdict._replace(answer="no")
        grade: Grade = "low"
        if verdict.answer == "yes":
            direct = not search.seen.service or search.on_service(candidate.incident)
            grade = "direct_match" if direct else "analogy"
        judged.append(_Judged(candidate, verdict, grade))
    return judged


def _precedent(search: CandidateSearch, judged: _Judged, score: float) -> Precedent:
    candidate, verdict, grade = judged
    return as_precedent(
        candidate.incident,
        set(search.terms),
        score=round(score, 4),
        grade=grade,
        same_failure=verdict.answer,
        probability=None if search.profile.vague else round(verdict.probability, 3),
        same_service=candidate.same_service,
        feedback=candidate.feedback,
        reasons=_reasons(search, judged),
        shared_keys=[key.text for key in candidate.rare_keys],
    )


def _reasons(search: CandidateSearch, judged: _Judged) -> list[str]:
    """List, for display, the reasons why a past incident does or does not match the report."""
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
    if search.profile.vague:
        return [*reasons, "This report does not say what failed"]
    for key in candidate.rare_keys:
        reasons.append(f"Same {'name' if key.is_name else 'line'}: “{key.text}”")
    reasons += describe_match(search.profile, candidate)
    if common := search.shared_words(past.id):
        reasons.append(f"Words in common: {', '.join(common[:_WORDS_SHOWN])}")
    elif judged.verdict.answer != "no" and search.meaning:
        reasons.append("Close in meaning, with no words in common")
    if judged.verdict.answer == "no":
        return [*reasons, "Not alike enough to be the same failure"]
    if candidate.links:
        reasons.append(f"Linked to {', '.join(list(candidate.links)[:_WORDS_SHOWN])}")
    if (days := candidate.days_apart) is not None and days <= _RECENT_DAYS:
        reasons.append(f"It happened {counted(days, 'day')} before" if days else "The same day")
    return reasons
