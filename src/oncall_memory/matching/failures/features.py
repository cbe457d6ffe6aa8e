"""Computes the features that compare a new report with past incidents, to train and to match."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from oncall_memory.matching.embedding import Vectors, unit
from oncall_memory.matching.failures.extract import Extract
from oncall_memory.matching.failures.keys import ExactKey
from oncall_memory.matching.failures.passages import title_words
from oncall_memory.matching.profile import Profile
from oncall_memory.records.models import Incident
from oncall_memory.text.stemming import terms

Column = NDArray[np.float64]
Table = dict[str, Column]

_LONGEST_PROSE = 6_000
_LONG_REPORT = 25  # terms
_UNLIKE_ERRORS = 0.3  # the share of words below which two error lines start to differ
_ONE_ERROR = 0.8  # and from which they are one
_LOG_LEVELS = frozenset(terms("error err exception warn warning fatal info failed"))
_OLDEST_DAYS = 730  # past which one incident is as old as another
_KEYS_SHOWN = 2
_HALF_CENTRED_AT = 10  # failures; among fewer, what they share may be the failure itself


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A past incident that may be the reported failure, with how it relates to the report."""

    incident: Incident
    extract: Extract
    keys: Mapping[ExactKey, float]  # those of the report that it holds: 1 if rare, less if not
    links: Collection[str]  # the ids of the records that it names, or that name it
    same_form: bool  # it was reported with the same boilerplate
    same_service: bool
    other_service: bool  # both have one, and they differ
    days_apart: int | None
    feedback: bool | None  # what a person said of it for a report like this one

    @property
    def rare_keys(self) -> list[ExactKey]:
        """The rare names and error phrases that this incident shares with the report."""
        rare = [key for key, strength in self.keys.items() if strength == 1]
        return sorted(rare, key=lambda key: (not key.prominent, -len(key.text)))[:_KEYS_SHOWN]


def feature_table(report: Profile, candidates: Sequence[Candidate]) -> Table:
    """Compute the features that compare a report with each candidate past incident.

    Returns one array for each feature, with one value for each candidate.
    """
    rows = [_signature_features(report, one) for one in candidates]
    table = {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}
    # Records with one title count as one between them: a recurrence is no rival.
    titles = [title_words(one.incident.title) for one in candidates]
    counts = Counter(titles)
    table["share"] = np.array([1 / counts[title] for title in titles])
    table["same_error"] = _same_error(report, candidates, table["share"])
    table["recency"] = _recency(candidates)
    # A long story has something in common with any record.
    length = min(len(set(terms(f"{report.title} {report.prose}"))), _LONG_REPORT)
    table["report_length"] = np.full(len(candidates), math.log(max(1, length)))
    ids = [one.incident.id for one in candidates]
    table["links"] = np.array([[id in one.links for id in ids] for one in candidates], dtype=float)
    return table


def meaning_table(
    views: Vectors, records: Sequence[Vectors], centre: Vectors, failures: int
) -> Table:
    """Compute embedding-similarity features between a report and each past incident.

    `views` are the report's embeddings, and `records` each incident's. Their mean, `centre`, is
    subtracted (more as `failures` grows), or a typical postmortem would match every report.
    """
    common = centre * failures / (failures + _HALF_CENTRED_AT)

    def centred(vectors: Vectors) -> Vectors:
        return unit(vectors - np.outer(vectors @ centre, common))

    asked = centred(views).T
    cosines = [(centred(passages) @ asked).max(axis=1) for passages in records]
    means = unit(np.array([passages.sum(axis=0) for passages in records]))
    return {
        "best_passage": np.array([row.max() for row in cosines], dtype=float),
        "opening": np.array([row[:2][-1] for row in cosines], dtype=float),  # after the title
        "whole": (centred(means) @ asked).max(axis=1).astype(float).round(5),
        "plain_cosine": (means @ views.T).max(axis=1).astype(float).round(5),  # not centred
        "on_topic": np.full(len(records), float((views @ centre).max())),
    }


def describe_match(report: Profile, candidate: Candidate) -> list[str]:
    """List, for display, how a report's errors and title match or differ from a past incident's."""
    evidence, reasons = _signature_features(report, candidate), []
    shared = _shared_identifiers(report, candidate)
    now, then = (
        [name for name in one.signature.identifiers if name not in shared]
        for one in (report, candidate.extract)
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


def _same_error(report: Profile, candidates: Sequence[Candidate], shares: Column) -> Column:
    """Score how well each past incident's error lines match the report's, favouring rare ones."""
    best = np.zeros(len(candidates))
    for line in report.errors:
        alike = np.array([_closest(line, one.extract.errors) for one in candidates])
        failures = shares[alike >= _ONE_ERROR].sum()
        best = np.maximum(best, alike / math.sqrt(max(1, failures - 1)))
    return best


def _closest(line: str, lines: Sequence[str]) -> float:
    return max((_overlap(line, other) for other in lines), default=0.0)


def _signature_features(report: Profile, candidate: Candidate) -> dict[str, float]:
    """Score how a report's and a past incident's errors and stack frames agree or conflict."""
    now, then, past = report.signature, candidate.extract.signature, candidate.incident
    errors, frames = candidate.extract.errors, candidate.extract.frames
    in_common = set(_shared_identifiers(report, candidate))
    shared = bool(in_common - set(now.statuses))
    both_signed = all(len(one.identifiers) > len(one.statuses) for one in (now, then))
    same_error = max((_closest(line, errors) for line in report.errors), default=0.0)
    # A difference counts as far as nothing more telling agrees.
    unexplained = 0.0 if shared else max(0.0, 1 - same_error / _UNLIKE_ERRORS)
    same_frames = _overlap(" ".join(report.frames), " ".join(frames))
    swapped = _swapped_word(report.title, past.title)
    # A tool's output has a place for each sign, so one that is missing there is ruled out.
    missing = candidate.same_form and set(then.identifiers) - set(now.identifiers)
    ruled_out = missing or _denied(report, candidate)
    return {
        "same_service": candidate.same_service,
        "other_service": candidate.other_service,
        "same_key": max(candidate.keys.values(), default=0),
        "same_signature": shared,
        "other_signature": both_signed * unexplained,
        "other_status": bool(now.statuses and then.statuses and not in_common) * unexplained,
        "other_error": 1.0 if ruled_out else bool(report.errors and errors) * unexplained,
        # Frames say where, so they only tell apart records whose errors agree.
        "other_frames": bool(report.frames and frames) * same_error * (1 - same_frames),
        "other_word": unexplained * (1 - _overlap(report.prose, past.description[:_LONGEST_PROSE]))
        if swapped
        else 0.0,
    }


def _shared_identifiers(report: Profile, candidate: Candidate) -> list[str]:
    then = {*candidate.extract.signature.identifiers, *candidate.extract.explained}
    return [identifier for identifier in report.signature.identifiers if identifier in then]


def _denied(report: Profile, candidate: Candidate) -> list[str]:
    """List the errors that one incident rules out ("not OOMKilled") and the other one has."""
    return [
        identifier
        for one, other in permutations((report.signature, candidate.extract.signature))
        for identifier in one.denied
        if identifier in other.identifiers and identifier not in one.identifiers
    ]


def _overlap(one: str, other: str) -> float:
    """Return the word overlap of two texts, from 0 to 1, ignoring log levels and numbers."""
    a, b = _plain_terms(one), _plain_terms(other)
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else 0.0


@lru_cache(maxsize=1_024)
def _plain_terms(text: str) -> frozenset[str]:
    return frozenset(filter(str.isalpha, terms(text))) - _LOG_LEVELS


def _swapped_word(now: str, then: str) -> tuple[str, str] | None:
    """Return the differing words if two titles differ in exactly one, or else None."""
    a, b = title_words(now), title_words(then)
    if len(a) != len(b) or len(a) < 3:
        return None
    differing = [(x, y) for x, y in zip(a, b, strict=True) if terms(x) != terms(y)]
    return differing[0] if len(differing) == 1 else None


def _recency(candidates: Sequence[Candidate]) -> Column:
    """Score how much more recent each past incident is than the average, in log days."""
    days = np.array([one.days_apart for one in candidates], dtype=float)
    age = np.log1p(np.minimum(days, _OLDEST_DAYS))
    if np.isnan(age).all():
        return np.zeros(len(candidates))
    lead: Column = np.nan_to_num(np.nanmean(age) - age)
    return lead
