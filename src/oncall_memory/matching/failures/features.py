"""What is measured of a report and its candidates. Fitting and judging both use this table."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oncall_memory.matching.embedding import Vectors
from oncall_memory.matching.failures.keys import Key
from oncall_memory.matching.failures.passages import as_passage, title_words, views_of
from oncall_memory.matching.profile import Profile, affirmed_terms, ignored_terms, mode_terms
from oncall_memory.records.models import Incident
from oncall_memory.text.signature import Signature, extract_signature
from oncall_memory.text.stemming import terms, words

Column = NDArray[np.float64]
Table = dict[str, Column]

_LONGEST_PROSE = 6_000
_LONG_REPORT = 25  # terms
_UNLIKE_ERRORS = 0.3  # the share of words below which two error lines start to differ
_ONE_ERROR = 0.8  # and from which they are one
_LOG_LEVELS = frozenset(terms("error err exception warn warning fatal info failed"))
_OLDEST_DAYS = 730  # past which one incident is as old as another
_USUAL_Z = 3  # beyond it a z-score grows with the history more than with the likeness


@dataclass(frozen=True, kw_only=True)
class Report:
    """A report, ready to be compared."""

    profile: Profile
    views: list[list[str]]  # the terms of each of `views_of`, the title's first
    terms: list[str]
    words: list[str]  # as written
    passages: list[str]  # the views, to be embedded

    @classmethod
    def of(cls, profile: Profile, service: str | None) -> Self:
        """Prepare a profile. The words of `service` are left out: sharing it is measured apart."""
        ignored, texts = ignored_terms(service), views_of(profile)
        modes = set(mode_terms(profile.signature))
        views = [
            [term for term in affirmed_terms(text) if term not in ignored]
            + [term for term in mode_terms(extract_signature(text)) if term in modes]
            for text in texts
        ]
        return cls(
            profile=profile,
            views=[[] if profile.vague else view for view in views],
            terms=[term for term in profile.terms if term not in ignored],
            words=list(dict.fromkeys(words(profile.text))),
            passages=[as_passage(text) for text in texts],
        )


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A past incident, with the measures that need the whole history."""

    incident: Incident
    signature: Signature
    explained: Sequence[str]  # the identifiers in its write-up
    errors: Sequence[str]
    frames: Sequence[str]
    bm25: float  # as a z-score over the history
    words: float  # TF-IDF cosine with what was seen then or the whole record, whichever is closer
    coverage: float  # the best share of a view's IDF weight that the record holds
    keys: Mapping[Key, float]  # those of the report that it holds: 1 if rare, less if not
    links: Collection[str]  # the ids of the records that it names, or that name it
    same_form: bool  # it was reported with the same boilerplate
    recalled: float  # 1 for memory's first hit, falling to 0 for what memory did not recall
    same_service: bool
    other_service: bool  # both have one, and they differ
    service_rarity: float  # near 0 where nearly all the history is of the report's service
    days_apart: int | None
    feedback: bool | None  # what a person said of it for a report like this one
    closeness: Vectors | None = None  # cosines: a row a view of the report, a column a passage
    to_mean: Vectors | None = None  # of each view with the mean of its passages


def feature_table(report: Report, candidates: Sequence[Candidate]) -> Table:
    """A column a feature, a row a candidate. Those of meaning are there if all have vectors."""
    profile = report.profile
    table = _columns([_likeness(one) | _evidence(profile, one) for one in candidates])
    if all(one.closeness is not None for one in candidates):
        table |= _columns([_meaning(one) for one in candidates])
    # Records with one title count as one between them: a recurrence is no rival.
    titles = [title_words(one.incident.title) for one in candidates]
    counts = Counter(titles)
    table["share"] = np.array([1 / counts[title] for title in titles])
    table["same_error"] = _same_error(profile, candidates, table["share"])
    table["recency"] = _recency(candidates)
    # A long story has something in common with any record.
    length = min(len(set(terms(f"{profile.title} {profile.prose}"))), _LONG_REPORT)
    table["report_length"] = np.full(len(candidates), math.log(max(1, length)))
    ids = [one.incident.id for one in candidates]
    table["links"] = np.array([[id in one.links for id in ids] for one in candidates], dtype=float)
    return table


def describe_match(report: Profile, candidate: Candidate) -> list[str]:
    """How the two signatures, errors and titles agree or conflict, for a reader."""
    evidence, reasons = _evidence(report, candidate), []
    shared = _shared_identifiers(report, candidate)
    now, then = (
        [name for name in one.signature.identifiers if name not in shared]
        for one in (report, candidate)
    )
    if shared:
        reasons.append(f"Same signature: {', '.join(shared)}")
    if evidence["other_signature"] or evidence["other_status"]:
        reasons.append(f"Another signature: {', '.join(then[:3])} then, {', '.join(now[:3])} now")
    if denied := _denied(report, candidate):
        reasons.append(f"One report rules out what the other shows: {', '.join(denied)}")
    elif evidence["other_error"] > 0.5:
        reasons.append("The logs show another error")
    if evidence["other_word"] > 0.5 and (
        swapped := _swapped_word(report.title, candidate.incident.title)
    ):
        reasons.append(f"The title said “{swapped[1]}” then, and says “{swapped[0]}” now")
    return reasons


def _columns(rows: Sequence[dict[str, float]]) -> Table:
    return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}


def _likeness(candidate: Candidate) -> dict[str, float]:
    return {
        "bm25": _USUAL_Z * math.asinh(candidate.bm25 / _USUAL_Z),
        "words": candidate.words,
        "coverage": candidate.coverage,
        "same_key": max(candidate.keys.values(), default=0),
        "recalled": candidate.recalled,
    }


def _meaning(candidate: Candidate) -> dict[str, float]:
    cosines = candidate.closeness
    assert cosines is not None and candidate.to_mean is not None
    return {
        "best_passage": cosines.max(),
        "opening": cosines[:, min(1, cosines.shape[1] - 1)].max(),
        "whole": candidate.to_mean.max(),
    }


def _same_error(report: Profile, candidates: Sequence[Candidate], shares: Column) -> Column:
    """How alike each one's closest error line is. A line that many failures log counts for less."""
    best = np.zeros(len(candidates))
    for line in report.errors:
        alike = np.array([_closest(line, one.errors) for one in candidates])
        failures = shares[alike >= _ONE_ERROR].sum()
        best = np.maximum(best, alike / math.sqrt(max(1, failures - 1)))
    return best


def _closest(line: str, lines: Sequence[str]) -> float:
    return max((_overlap(line, other) for other in lines), default=0.0)


def _evidence(report: Profile, candidate: Candidate) -> dict[str, float]:
    now, then, past = report.signature, candidate.signature, candidate.incident
    in_common = set(_shared_identifiers(report, candidate))
    shared = bool(in_common - set(now.statuses))
    both_signed = all(len(one.identifiers) > len(one.statuses) for one in (now, then))
    same_error = max((_closest(line, candidate.errors) for line in report.errors), default=0.0)
    # A difference counts as far as nothing more telling agrees.
    unexplained = 0.0 if shared else max(0.0, 1 - same_error / _UNLIKE_ERRORS)
    frames = _overlap(" ".join(report.frames), " ".join(candidate.frames))
    swapped = _swapped_word(report.title, past.title)
    # A tool's output has a place for each sign, so one that is missing there is ruled out.
    missing = candidate.same_form and set(then.identifiers) - set(now.identifiers)
    ruled_out = missing or _denied(report, candidate)
    return {
        "same_service": candidate.same_service * candidate.service_rarity,
        "other_service": candidate.other_service,
        "same_signature": shared,
        "other_signature": both_signed * unexplained,
        "other_status": bool(now.statuses and then.statuses and not in_common) * unexplained,
        "other_error": 1.0 if ruled_out else bool(report.errors and candidate.errors) * unexplained,
        # Frames say where, so they only tell apart records whose errors agree.
        "other_frames": bool(report.frames and candidate.frames) * same_error * (1 - frames),
        "other_word": unexplained * (1 - _overlap(report.prose, past.description[:_LONGEST_PROSE]))
        if swapped
        else 0.0,
    }


def _shared_identifiers(report: Profile, candidate: Candidate) -> list[str]:
    then = {*candidate.signature.identifiers, *candidate.explained}
    return [identifier for identifier in report.signature.identifiers if identifier in then]


def _denied(report: Profile, candidate: Candidate) -> list[str]:
    pairs = ((report.signature, candidate.signature), (candidate.signature, report.signature))
    return [
        identifier
        for one, other in pairs
        for identifier in one.denied
        if identifier in other.identifiers and identifier not in one.identifiers
    ]


def _overlap(one: str, other: str) -> float:
    """The cosine of two sets of words, without log levels and whatever holds a digit."""
    a, b = _plain_terms(one), _plain_terms(other)
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else 0.0


@lru_cache(maxsize=1_024)
def _plain_terms(text: str) -> frozenset[str]:
    return frozenset(filter(str.isalpha, terms(text))) - _LOG_LEVELS


def _swapped_word(now: str, then: str) -> tuple[str, str] | None:
    """Titles alike but for one word come from a template, and that word is their point."""
    a, b = title_words(now), title_words(then)
    if len(a) != len(b) or len(a) < 3:
        return None
    differing = [(x, y) for x, y in zip(a, b, strict=True) if terms(x) != terms(y)]
    return differing[0] if len(differing) == 1 else None


def _recency(candidates: Sequence[Candidate]) -> Column:
    """How much more recent each is than the others, in log days; 0 for one with no date."""
    days = np.array([one.days_apart for one in candidates], dtype=float)
    age = np.log1p(np.minimum(days, _OLDEST_DAYS))
    if np.isnan(age).all():
        return np.zeros(len(candidates))
    lead: Column = np.nan_to_num(np.nanmean(age) - age)
    return lead
