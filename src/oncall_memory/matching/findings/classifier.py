"""Findings with no model: one fitted logistic regression for each kind."""

import asyncio
import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, get_args

import numpy as np

from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Finding, FindingKind, Incident
from oncall_memory.matching import embed_blocking
from oncall_memory.matching.findings import features
from oncall_memory.matching.findings.features import Matrix
from oncall_memory.matching.findings.sentences import Sentence, quote_at, sentences_of

log = logging.getLogger(__name__)

KINDS: tuple[FindingKind, ...] = get_args(FindingKind)
MOST_OF_A_KIND = 2
_CLEARLY = 0.25  # a difference in probability
_MOST_AT_ONCE = 500  # records
_MOST_CHARACTERS_AT_ONCE = 2_000_000
_MOST_EMBEDDED = 400  # sentences of one write-up; beyond that, the likeliest by their words


@dataclass(frozen=True)
class Regression:
    """Each array has a column for each kind."""

    grams: dict[str, Matrix]
    dense: Matrix
    intercept: Matrix
    thresholds: Matrix

    def probabilities(self, grams: Sequence[dict[str, float]], dense: Matrix) -> Matrix:
        logits = dense @ self.dense + self.intercept
        for row, weights in zip(logits, grams, strict=True):
            row += sum(weight * self.grams[gram] for gram, weight in weights.items())
        result: Matrix = 1 / (1 + np.exp(-logits))
        return result


@dataclass(frozen=True)
class Classifier:
    idf: dict[str, float]
    by_meaning: Regression
    by_words: Regression  # for when the embedding model cannot be had

    @classmethod
    def from_json(cls, fitted: dict[str, Any]) -> "Classifier":
        def regression(name: str) -> Regression:
            arrays = {part: np.array(values, np.float32) for part, values in fitted[name].items()}
            grams = dict(zip(fitted["idf"], arrays.pop("grams"), strict=True))
            return Regression(grams=grams, **arrays)

        return cls(fitted["idf"], regression("by_meaning"), regression("by_words"))

    def find(self, write_up: str, *, embed: bool = True) -> list[Finding]:
        """At most two findings of each kind, the likelier first."""
        sentences = sentences_of(write_up)
        if not sentences:
            return []
        grams = [features.weighted_grams(sentence, self.idf) for sentence in sentences]
        dense = np.hstack([features.cues(sentences), features.layout(sentences)])
        by_words = self.by_words.probabilities(grams, dense)
        kept = np.sort(np.argsort(-by_words.max(axis=1), kind="stable")[:_MOST_EMBEDDED])
        likeliest = [sentences[at] for at in kept]
        if embed and (vectors := _embedded(likeliest)) is not None:
            dense = np.hstack([dense[kept], features.meaning(vectors)])
            by_meaning = self.by_meaning.probabilities([grams[at] for at in kept], dense)
            return choose(write_up, likeliest, by_meaning, self.by_meaning.thresholds)
        return choose(write_up, sentences, by_words, self.by_words.thresholds)


def choose(
    write_up: str, sentences: Sequence[Sentence], chances: Matrix, thresholds: Matrix
) -> list[Finding]:
    """The best sentences of each kind that reach its threshold."""
    cause, fix, failed = chances.T
    # A sentence is not offered both as the fix and as a failure, nor a plain cause as the fix.
    is_failure = (failed >= thresholds[-1]) & (failed > np.maximum(cause, fix))
    is_no_fix = is_failure | (cause > fix + _CLEARLY)
    chances = np.column_stack([cause, fix * ~is_no_fix, failed * is_failure])
    findings = []
    for column, kind in enumerate(KINDS):
        quotes: list[str] = []
        for at in np.argsort(-chances[:, column], kind="stable"):
            if chances[at, column] < thresholds[column] or len(quotes) == MOST_OF_A_KIND:
                break
            quote = quote_at(write_up, sentences, int(at))
            if not any(sentences[at].text in other or other in quote for other in quotes):
                quotes.append(quote)
        findings += [Finding(kind=kind, quote=quote, by="classifier") for quote in quotes]
    return findings


async def find_in_write_up(write_ups: Sequence[str]) -> list[list[Finding]]:
    """For each write-up, the sentences that may state its cause, its fix and what failed."""
    return await asyncio.to_thread(lambda: [list(_find(write_up)) for write_up in write_ups])


def with_findings(incidents: Iterable[Incident]) -> list[Incident]:
    """The records, with findings for each that has a write-up and none yet. It blocks."""
    return [
        incident.with_findings(_find(incident.narrative))
        if incident.narrative and not incident.findings
        else incident
        for incident in incidents
    ]


def with_findings_if_few(incidents: list[Incident]) -> list[Incident]:
    """As `with_findings`, unless that would hold up an import. Those are read later."""
    size = sum(len(incident.narrative or "") for incident in incidents)
    is_few = len(incidents) <= _MOST_AT_ONCE and size <= _MOST_CHARACTERS_AT_ONCE
    return with_findings(incidents) if is_few else incidents


@lru_cache(maxsize=512)  # an import reads its files twice: for the preview, and to store them
def _find(write_up: str) -> tuple[Finding, ...]:
    return tuple(_fitted().find(write_up))


@cache
def _fitted() -> Classifier:
    return Classifier.from_json(json.loads((files(__package__) / "weights.json").read_bytes()))


def _embedded(sentences: Sequence[Sentence]) -> Matrix | None:
    try:
        return embed_blocking([features.wording(sentence) for sentence in sentences])
    except UnavailableError as error:
        _warn_once(f"Findings are chosen by their words alone. {error}")
        return None


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
