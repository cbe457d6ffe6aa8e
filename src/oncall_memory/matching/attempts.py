"""Find what a report says was already tried without success: "restarted it twice, no effect"."""

import asyncio
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from oncall_memory.matching.fitted import (
    Features,
    Judgement,
    Meanings,
    judgement,
    meanings_of,
    probability,
)
from oncall_memory.matching.remedies import acts_in
from oncall_memory.text.stemming import sentences

YES_FROM, MAYBE_FROM = 0.65, 0.5
_LONGEST = 20_000  # characters read at each end of a text; notes are added at its end
_MOST_CLAUSES = 120
_LONGEST_CLAUSE = 25  # words; anything longer is a log line or a story
_WORTH_EMBEDDING = 0.2
_REACH = 2  # clauses from an attempt to its result
_CLAUSE_END = re.compile(r"[,;:(]\s|\s\(|\s(?:[-–—]+|[-=]>)\s|—|\s(?:but|and|yet)\s")


class FailedAttempt(NamedTuple):
    """A remedy that a text says was tried without success, in the text's own words."""

    action: str
    result: str | None  # None when `action` tells the result too
    failed: Judgement


async def find_failed_attempts(texts: Sequence[str]) -> list[list[FailedAttempt]]:
    """For each text, find the remedies that it says were tried without success."""
    return await asyncio.to_thread(lambda: [failed_attempts(text) for text in texts])


def is_mitigation(text: str) -> bool:
    """Whether the text describes an action taken on a system to end an incident."""
    clause = " ".join(text.split()[: 2 * _LONGEST_CLAUSE])
    return probability("mitigation", clause_features(clause, meanings_of([clause]))) >= MAYBE_FROM


def clause_features(clause: str, meanings: Meanings) -> Features:
    """Compute the features (words, word pairs, embedding) that detect a failed fix in a clause."""
    words = re.findall(r"\w+", re.sub(r"n['’]t\b", " not", clause.lower()))
    features = {f"'{gram}'": 1.0 for gram in [*words, *map(" ".join, pairwise(["^", *words]))]}
    features["common remedy"] = any(act.verb for act in acts_in(clause, done=True))
    features["begins in the past"] = bool(words) and words[0].endswith("ed")
    if clause in meanings:
        features["meaning"] = 0
        features |= {f"e{at}": 4 * float(x) for at, x in enumerate(meanings[clause])}
    return features


def failed_attempts(text: str) -> list[FailedAttempt]:
    """Find the remedies that a text says were tried without success."""
    if len(text) > 2 * _LONGEST:
        text = f"{text[:_LONGEST]}\n{text[-_LONGEST:]}"
    parts = (
        part.strip(" .!)-*").removeprefix("but ")
        for line in sentences(text)
        for part in _CLAUSE_END.split(line)
    )
    clauses = [part for part in parts if 0 < len(part.split()) <= _LONGEST_CLAUSE]
    found: list[FailedAttempt] = []
    waiting: list[tuple[str, float]] = []  # attempts whose result has not been told yet
    since = 0
    for clause in clauses[:_MOST_CLAUSES] + clauses[_MOST_CLAUSES:][-_MOST_CLAUSES:]:
        tried, failed, worked = _read(clause, awaited=bool(waiting))
        since += 1
        if tried >= MAYBE_FROM:
            waiting.append((clause, tried))
            since = 0
        if failed >= max(MAYBE_FROM, worked):
            for action, chance in waiting:
                sure = judgement(min(chance, failed), yes=YES_FROM, maybe=MAYBE_FROM)
                found.append(FailedAttempt(action, None if action == clause else clause, sure))
        if max(failed, worked) >= MAYBE_FROM or since >= _REACH:
            waiting = []
    return found


def _read(clause: str, *, awaited: bool) -> list[float]:
    """Return the probabilities that a clause describes an attempt, a failure and a success.

    `awaited` means that an earlier clause described an attempt whose result may follow here.
    """
    if not awaited and probability("tried", clause_features(clause, {})) < _WORTH_EMBEDDING:
        return [0, 0, 0]  # most clauses end here, with no embedding
    features = clause_features(clause, meanings_of([clause]))
    return [probability(question, features) for question in ("tried", "failed", "worked")]
