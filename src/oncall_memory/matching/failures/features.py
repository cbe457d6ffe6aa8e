"""What is measured of a report and its candidates. Fitting and judging both use this table."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oncall_memory.matching.embedding import Vectors
from oncall_memory.matching.failures.passages import as_passage, plain_words, views_of
from oncall_memory.matching.profile import Profile, affirmed_terms, ignored_terms, mode_terms
from oncall_memory.records.models import Incident
from oncall_memory.text.signature import Signature, extract_signature
from oncall_memory.text.stemming import terms, words

Column = NDArray[np.float64]

# The mean and spread of each measure between a report and an unrelated record, in the histories
# that the weights were fitted on. They stand in for the rivals that a small history lacks.
_UNRELATED = {
    "words": (0.03, 0.04),
    "coverage": (0.08, 0.14),
    "title_grams": (0.02, 0.07),
    "best_passage": (0.25, 0.12),
    "best_three": (0.19, 0.11),
    "opening": (0.15, 0.11),
    "whole": (0.22, 0.12),
}
_STAND_INS = 4
_LONGEST_PROSE = 6_000
_SPREAD_FLOOR = 0.02  # so that a tiny lead among near-equals does not look large
_UNLIKE_ERRORS = 0.3  # the share of words below which two error lines start to differ
_LOG_LEVELS = frozenset(terms("error err exception warn warning fatal info failed"))
_OLDEST_DAYS = 365  # past which one incident is as old as another
_FEW_PEERS, _MANY_PEERS = 40, 1_250  # the weights have seen no more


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
        """The words of `service` are left out: sharing it is measured apart."""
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
    words: float  # TF-IDF cosine with what was seen then or the whole record, whichever is closer
    coverage: float  # the best share of a view's IDF weight that the record holds
    title_grams: float  # TF-IDF cosine of the titles' character 4-grams
    same_service: bool
    other_service: bool  # both have one, and they differ
    service_rarity: float  # near 0 where nearly all the history is of the report's service
    peers: int  # the records of its service if that is the report's, or else all
    days_apart: int | None
    feedback: bool | None  # what a person said of it for a report like this one
    closeness: Vectors | None = None  # cosines: a row a view of the report, a column a passage
    to_mean: Vectors | None = None  # of each view with the mean of its passages


def feature_table(report: Report, candidates: Sequence[Candidate]) -> dict[str, Column]:
    """A column a feature, a row a candidate. Those of meaning are there if all have vectors."""
    graded = {
        name: np.array([getattr(one, name) for one in candidates], dtype=float)
        for name in ("words", "coverage", "title_grams")
    }
    if all(one.closeness is not None for one in candidates):
        graded |= _columns([_meaning(one) for one in candidates])
    table = graded | _columns([_evidence(report.profile, one) for one in candidates])

    # Records with one title count as one between them: a recurrence is no rival.
    titles = [_title_words(one.incident.title) for one in candidates]
    counts = Counter(titles)
    shares = np.array([1 / counts[title] for title in titles])
    table |= {f"{name}_z": _z_scores(graded[name], shares, *_UNRELATED[name]) for name in graded}
    table["rivals"] = np.full(len(candidates), math.log(len(counts)))
    peers = np.clip([one.peers for one in candidates], _FEW_PEERS, _MANY_PEERS)
    table["peers"] = np.log(peers / _FEW_PEERS)
    table["recency"] = _recency(candidates) * table["peers"]
    # The records of one service share its vocabulary, so there a likeness says less.
    for name in {"whole_z", "words_z"} & table.keys():
        table[f"same_service_{name}"] = table["same_service"] * table[name]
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


def _columns(rows: Sequence[dict[str, float]]) -> dict[str, Column]:
    return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}


def _z_scores(values: Column, shares: Column, usual: float, usual_spread: float) -> Column:
    """How far each stands out from the candidates, together with a few unrelated records."""
    count = shares.sum() + _STAND_INS
    mean = (shares @ values + _STAND_INS * usual) / count
    square = (shares @ values**2 + _STAND_INS * (usual**2 + usual_spread**2)) / count
    scores: Column = (values - mean) / (math.sqrt(square - mean**2) + _SPREAD_FLOOR)
    return scores


def _meaning(candidate: Candidate) -> dict[str, float]:
    cosines = candidate.closeness
    assert cosines is not None and candidate.to_mean is not None
    return {
        "best_passage": cosines.max(),
        "best_three": np.sort(cosines)[:, -3:].mean(axis=1).max(),
        "opening": cosines[:, min(1, cosines.shape[1] - 1)].max(),
        "whole": candidate.to_mean.max(),
    }


def _evidence(report: Profile, candidate: Candidate) -> dict[str, float]:
    now, then, past = report.signature, candidate.signature, candidate.incident
    in_common = set(_shared_identifiers(report, candidate))
    shared = bool(in_common - set(now.statuses))
    both_signed = all(len(one.identifiers) > len(one.statuses) for one in (now, then))
    pairs = [_overlap(one, other) for one in report.errors for other in candidate.errors]
    same_error = max(pairs, default=0.0)
    # A difference counts as far as nothing more telling agrees.
    unexplained = 0.0 if shared else max(0.0, 1 - same_error / _UNLIKE_ERRORS)
    frames = _overlap(" ".join(report.frames), " ".join(candidate.frames))
    swapped = _swapped_word(report.title, past.title)
    return {
        "same_service": candidate.same_service * candidate.service_rarity,
        "other_service": candidate.other_service,
        "same_signature": shared,
        "same_error": same_error,
        "other_signature": both_signed * unexplained,
        "other_status": bool(now.statuses and then.statuses and not in_common) * unexplained,
        "other_error": 1.0 if _denied(report, candidate) else bool(pairs) * unexplained,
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
    a, b = ({term for term in terms(text) if term.isalpha()} - _LOG_LEVELS for text in (one, other))
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else 0.0


def _title_words(title: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in plain_words(title) if word.isalpha())


def _swapped_word(now: str, then: str) -> tuple[str, str] | None:
    """Titles alike but for one word come from a template, and that word is their point."""
    a, b = _title_words(now), _title_words(then)
    if len(a) != len(b) or len(a) < 3:
        return None
    differing = [(x, y) for x, y in zip(a, b, strict=True) if terms(x) != terms(y)]
    return differing[0] if len(differing) == 1 else None


def _recency(candidates: Sequence[Candidate]) -> Column:
    """How much more recent each is than the others; 0 for one with no date."""
    days = np.array([one.days_apart for one in candidates], dtype=float)
    age = np.log1p(np.minimum(days, _OLDEST_DAYS)) / math.log1p(_OLDEST_DAYS)
    if np.isnan(age).all():
        return np.zeros(len(candidates))
    lead: Column = np.nan_to_num(np.nanmean(age) - age)
    return lead
