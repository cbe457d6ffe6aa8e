"""Decide whether a candidate is the same failure, and say why."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from oncall_memory.diagnosis.answers import Grade
from oncall_memory.diagnosis.history import IncidentIndex
from oncall_memory.diagnosis.rank import similarity
from oncall_memory.diagnosis.recall import Candidate
from oncall_memory.incidents import Incident
from oncall_memory.matching import Profile, seen_text, telling_terms
from oncall_memory.matching import causes_alike as same_cause
from oncall_memory.text import word_terms, words

_BASE = 0.28  # the similarity that a match needs in a small history
_SMALL_HISTORY = 30
_PER_TENFOLD = 0.12
_RUNNER_UP_SHARE = 0.5
_ENOUGH = 0.8  # a similarity that needs no margin
_SHARED_MARK = 0.1
_CONFLICTING_MARKS = 0.25
_WORDS_SHOWN = 5
_FAMILIES = (
    re.compile(r"(?i)\b(cpu|memory|disk)\b"),
    re.compile(r"(?<![\w.-])([45])[0-2]\ds?(?![\w.%-])(?! ?(?:ms|[kmg]b)\b)"),
)


@dataclass(frozen=True, kw_only=True)
class Grader:
    """Grades candidates against one report."""

    profile: Profile
    service: str | None
    history: IncidentIndex
    runner_up: float  # the similarity of the closest incident that competes with the best

    @classmethod
    def for_report(
        cls,
        profile: Profile,
        service: str | None,
        history: IncidentIndex,
        candidates: Sequence[Candidate],
    ) -> "Grader":
        closest = sorted(candidates, key=similarity, reverse=True)
        # One with the same cause is a recurrence: it supports the best, and does not compete.
        cause = closest[0].past.incident.root_cause if closest else None
        rivals = (c for c in closest[1:] if not same_cause(cause, c.past.incident.root_cause))
        runner_up = next(map(similarity, rivals), 0.0)
        return cls(profile=profile, service=service, history=history, runner_up=runner_up)

    def grade(self, candidate: Candidate) -> Grade:
        if not self._same_failure(candidate):
            return "low"
        return "direct_match" if self._same_service(candidate) else "analogy"

    def reasons(self, candidate: Candidate) -> list[str]:
        past = candidate.past.incident
        if self._same_service(candidate):
            reasons = [f"Same service ({past.service})"]
        elif past.service and self.service:
            reasons = [f"Another service ({past.service})"]
        else:
            reasons = ["The service is not known for both"]
        if candidate.mark is not None:
            word = "relevant" if candidate.mark else "not relevant"
            return [*reasons, f"Marked {word} by your team for a report like this one"]
        if self.profile.vague or candidate.past.vague:
            which = "This" if self.profile.vague else "That"
            return [*reasons, f"{which} report does not say what failed"]
        if shared := self._shared_identifiers(candidate):
            reasons.append(f"Same signature: {', '.join(shared)}")
        elif self._identifiers_conflict(candidate):
            now, then = (
                self.profile.signature.identifiers[:3],
                candidate.past.signature.identifiers[:3],
            )
            reasons.append(f"Another signature: {', '.join(then)} then, {', '.join(now)} now")
        if contrast := self._contrast(candidate):
            reasons.append(contrast)
        if common := self._shared_words(past):
            reasons.append(f"Words in common: {', '.join(common)}")
        if not self._same_failure(candidate):
            reasons.append("Not alike enough to be the same failure")
        return reasons

    def _same_service(self, candidate: Candidate) -> bool:
        return self.history.services.same(self.service, candidate.past.incident.service)

    def _same_failure(self, candidate: Candidate) -> bool:
        if candidate.mark is not None:
            return candidate.mark
        if candidate.words == 0:  # closeness of meaning alone is a poor sign of "seen before"
            return False
        if self._contrast(candidate):
            return False
        evidence = similarity(candidate)
        if self._shared_identifiers(candidate):
            evidence += _SHARED_MARK
        elif self._identifiers_conflict(candidate):
            evidence -= _CONFLICTING_MARKS
        return evidence >= self._bar(candidate)

    def _bar(self, candidate: Candidate) -> float:
        """In a large history something always looks alike, so a match must stand out from it."""
        size = len(self.history)
        if self._same_service(candidate):
            size = self.history.count_of(candidate.past.service_key)
        tenfolds = math.log10(max(1, size / _SMALL_HISTORY))
        margin = min(1, tenfolds) * _RUNNER_UP_SHARE * self.runner_up
        return min(_ENOUGH, _BASE + _PER_TENFOLD * tenfolds + margin)

    def _contrast(self, candidate: Candidate) -> str | None:
        """Titles that read alike, and name another resource or another class of status."""
        for family in _FAMILIES:
            titles = (self.profile.text.partition("\n")[0], candidate.past.incident.title)
            now, then = ({name.lower() for name in family.findall(title)} for title in titles)
            if now and then and now.isdisjoint(then):
                return f"Another {'status' if min(now).isdigit() else 'resource'} in the title"
        return None

    def _shared_identifiers(self, candidate: Candidate) -> list[str]:
        return [
            m
            for m in self.profile.signature.identifiers
            if m in candidate.past.signature.identifiers
        ]

    def _identifiers_conflict(self, candidate: Candidate) -> bool:
        both = self.profile.signature.identifiers and candidate.past.signature.identifiers
        return bool(both) and not self._shared_identifiers(candidate)

    def _shared_words(self, past: Incident) -> list[str]:
        theirs = set(telling_terms(f"{seen_text(past)}\n{past.root_cause or ''}", past.service))
        shared = theirs.intersection(self.profile.terms)
        spelled: dict[str, str] = {}
        for word in words(self.profile.text):
            if (whole := word_terms(word)[:1]) and whole[0] in shared:
                spelled.setdefault(whole[0], word)
        rarest = sorted(spelled, key=self.history.reports.rarity, reverse=True)
        return [spelled[term] for term in rarest[:_WORDS_SHOWN]]
