"""Whether a past incident is the same failure as a report, and why."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from oncall_memory.incidents import Incident
from oncall_memory.matching.causes import causes_alike
from oncall_memory.matching.judgement import NO, YES, Judgement
from oncall_memory.matching.profile import Profile
from oncall_memory.text import Signature

_WORDS, _MEANING, _TITLE = 1.0, 0.6, 0.4  # weights
# Embeddings of unrelated technical texts already have about the lower cosine.
_UNRELATED, _IDENTICAL = 0.25, 0.95
_BASE = 0.28  # the similarity that a match needs in a small history
_SMALL_HISTORY = 30
_PER_TENFOLD = 0.12
_RUNNER_UP_SHARE = 0.5
_ENOUGH = 0.8  # a similarity that needs no margin
_SHARED_IDENTIFIER = 0.1
_CONFLICTING_IDENTIFIERS = 0.25
_FAMILIES = (
    re.compile(r"(?i)\b(cpu|memory|disk)\b"),
    re.compile(r"(?<![\w.-])([45])[0-2]\ds?(?![\w.%-])(?! ?(?:ms|[kmg]b)\b)"),
)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A past incident, measured against a report."""

    incident: Incident
    signature: Signature
    vague: bool
    same_service: bool
    peers: int  # how many incidents it must stand out from
    words: float  # TF-IDF cosine with its report or its write-up, whichever is closer
    title: float | None  # None when either title has no telling word
    meaning: float | None  # cosine of embeddings; None when memory cannot say
    feedback: bool | None  # what a person said of it for a report like this one

    @property
    def similarity(self) -> float:
        """From 0 to 1: a weighted mean of the measures at hand."""
        measures = [(_WORDS, self.words)]
        if self.title is not None:
            measures.append((_TITLE, self.title))
        if self.meaning is not None:
            scaled = (self.meaning - _UNRELATED) / (_IDENTICAL - _UNRELATED)
            measures.append((_MEANING, min(1.0, max(0.0, scaled))))
        return sum(w * value for w, value in measures) / sum(w for w, _ in measures)


async def same_failure(report: Profile, candidates: Sequence[Candidate]) -> list[Judgement]:
    """Whether each candidate is the report's failure. Pass them all: they compete."""
    closest = sorted(candidates, key=lambda candidate: candidate.similarity, reverse=True)
    # One with the same cause is a recurrence: it supports the best, and does not compete.
    cause = closest[0].incident.root_cause if closest else None
    rivals = (c for c in closest[1:] if not causes_alike(cause, c.incident.root_cause))
    runner_up = next((rival.similarity for rival in rivals), 0.0)
    return [YES if _is_same(report, candidate, runner_up) else NO for candidate in candidates]


def signature_reasons(report: Profile, candidate: Candidate) -> list[str]:
    """How the two signatures and titles agree or conflict, for a reader."""
    now, then = report.signature.identifiers, candidate.signature.identifiers
    reasons = []
    if shared := [identifier for identifier in now if identifier in then]:
        reasons.append(f"Same signature: {', '.join(shared)}")
    elif now and then:
        reasons.append(f"Another signature: {', '.join(then[:3])} then, {', '.join(now[:3])} now")
    if contrast := _contrast(report, candidate):
        reasons.append(contrast)
    return reasons


def _is_same(report: Profile, candidate: Candidate, runner_up: float) -> bool:
    if candidate.feedback is not None:
        return candidate.feedback
    # Closeness of meaning alone is a poor sign of "seen before".
    if candidate.words == 0 or _contrast(report, candidate):
        return False
    evidence = candidate.similarity
    now, then = set(report.signature.identifiers), candidate.signature.identifiers
    if now and then:
        evidence += -_CONFLICTING_IDENTIFIERS if now.isdisjoint(then) else _SHARED_IDENTIFIER
    # In a large history something always looks alike, so a match must stand out from it.
    tenfolds = math.log10(max(1, candidate.peers / _SMALL_HISTORY))
    margin = min(1, tenfolds) * _RUNNER_UP_SHARE * runner_up
    return evidence >= min(_ENOUGH, _BASE + _PER_TENFOLD * tenfolds + margin)


def _contrast(report: Profile, candidate: Candidate) -> str | None:
    """Titles that read alike, and name another resource or another class of status."""
    for family in _FAMILIES:
        titles = (report.text.partition("\n")[0], candidate.incident.title)
        now, then = ({name.lower() for name in family.findall(title)} for title in titles)
        if now and then and now.isdisjoint(then):
            return f"Another {'status' if min(now).isdigit() else 'resource'} in the title"
    return None
