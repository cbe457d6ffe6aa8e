"""Finds a write-up's cause, fix and failed remedies with one logistic regression for each.

Training uses the same features, so refit after a change to them.
"""

import json
import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.attempts import failed_attempts, is_mitigation
from oncall_memory.matching.embedding import embed_blocking
from oncall_memory.matching.findings.sentences import Sentence, quote_at, sentences_of
from oncall_memory.matching.language import FAILURE, is_plan
from oncall_memory.records.models import Finding, FindingKind
from oncall_memory.text.stemming import stem

Matrix = NDArray[np.float32]

# Evidence to be weighed, not rules: none of these decides anything by itself.
_CUES = {
    "cause": r"caus\w+|due to|because|led to|result\w+|triggered|turned out|culprit|traced|meant"
    r"|reason|attribut\w+|responsible",
    "root": r"root cause|caused by|underlying|the (?:cause|problem|issue) was",
    "fault": r"misconfigur\w+|accidental\w*|mistake\w*|bug|expired|exhaust\w+|ran out|incorrect\w*"
    r"|missing|wrong\w*|unintention\w+|inadvertent\w*|regression|leak\w*|typo|incompatib\w+",
    "fix": r"fix(?:ed|es|ing)?|resolv\w+|solv\w+|mitigat\w+|workaround|remediat\w+",
    "act": r"(?:restart|reboot|revert|roll|increas|rais|reduc|remov|delet|add|updat|upgrad"
    r"|downgrad|replac|recreat|redeploy|deploy|enabl|disabl|scal|drain|cordon|flush|clear|renew"
    r"|rotat|patch|switch|kill|block|bump|pinn|resiz|recycl|appli|merg|ban|depool)(?:e?d|e?s|ing)"
    r"|rollback|restart|revert|failover|(?:turn|fail)(?:ed|ing) (?:off|on|over)",
    "failure": FAILURE.pattern.removeprefix("(?i)"),
    "relapse": r"still|persist\w*|again|same (?:error|issue|problem)s?|continu\w+|came back"
    r"|remain\w*|temporar\w+|briefly",
    "attempt": r"tr(?:y|ied|ies|ying)|attempt\w*|hop(?:e|ed|ing)",
    "modal": r"will|should|could|might|would|need(?:s)? to|plan\w*|consider\w*|todo",
    "contrast": r"but|however|although|though|despite|unfortunately|yet",
    "recovery": r"recover\w+|restored|normal|back (?:up|online)|healthy|stabili[sz]\w+|succe\w+",
    "notice": r"alert\w*|notic\w+|report\w*|paged|declar\w+|investigat\w+|inform\w+|announc\w+",
}
_HEADING_CUES = {
    "cause": r"causes?|why|rca|ursachen?|causas?",
    "factors": r"factors?|triggers?",
    "fix": r"resolution|fix\w*|solution|mitigation|recovery|remediation|resolved|lösung|solución",
    "summary": r"summary|overview|happened|description|tl;?dr|abstract",
    "timeline": r"timeline|events|chronology|\d\d:\d\d",
    "impact": r"impact|symptoms?|detection|identified",
    "follow-up": r"actions?|follow|lessons?|next|improvements?|prevent\w*|well|lucky",
}
PLACES = (
    *_HEADING_CUES,
    *("afterwards", "clock", "position", "position in section", "length", "acts that follow"),
)
_ENOUGH_ACTS = 3
_PATTERNS = [re.compile(rf"(?i)\b(?:{words})\b") for words in _CUES.values()]
_HEADING_PATTERNS = [re.compile(rf"(?i)\b(?:{words})\b") for words in _HEADING_CUES.values()]
_OF_THE_NEXT = [list(_CUES).index(name) for name in ("failure", "relapse", "recovery")]
_ACT, _FAILURE, _RELAPSE, _ATTEMPT, _CONTRAST = (
    list(_CUES).index(name) for name in ("act", "failure", "relapse", "attempt", "contrast")
)
# Every organisation stamps its timeline in another way, and none of that says anything.
_STAMP = re.compile(r"(?i)^(?:[\W\d]|\b(?:utc|[ap]m|hh|mm)\b){4,}")
_CLOCK = re.compile(r"\b\d\d?:\d\d\b")

_warn_once = cache(logging.getLogger(__name__).warning)

KINDS: tuple[FindingKind, ...] = get_args(FindingKind)
MOST_OF_A_KIND = 2
_CLEARLY = 0.25  # a difference in probability
# For the cause and the fix, a miss costs more than a wrong guess.
THRESHOLDS: dict[FindingKind, float] = {"cause": 0.4, "fix": 0.3, "failed": 0.6}
_STATED_FROM = 0.6  # how sure it must be that the words tell of a failed attempt
_MOST_WEIGHED = 8  # sentences of a kind
_NEAR = 30  # characters between a remedy and its result
_MOST_EMBEDDED = 400  # sentences of one write-up; beyond that, the likeliest by their words


def wording(sentence: Sentence) -> str:
    """Return a sentence's text without the timestamp that leads it."""
    return _STAMP.sub("", sentence.text) or sentence.text


def stems(text: str) -> list[str]:
    """Stem every word of the text, stop words too, with all numbers made alike."""
    text = re.sub(r"\d+", "0", text.casefold()).replace("’", "'")
    return [stem(word[:40]) for word in re.findall(r"\w+", text.replace("n't", " not"))]


def grams(sentence: Sentence) -> list[str]:
    """List a sentence's stems, alone and in pairs."""
    words = stems(wording(sentence))
    return [*words, *map(" ".join, pairwise(words))]


def tf_idf(words: Sequence[str], idf: Mapping[str, float]) -> dict[str, float]:
    """Return the unit-length TF-IDF vector of the words, ignoring any that `idf` lacks."""
    counts = Counter(gram for gram in words if gram in idf)
    weights = {gram: (1 + math.log(count)) * idf[gram] for gram, count in counts.items()}
    length = math.hypot(*weights.values())
    return {gram: weight / length for gram, weight in weights.items()}


def cues(sentences: Sequence[Sentence]) -> Matrix:
    """Compute keyword features, such as "due to" or "restarted", for each postmortem sentence."""
    own = np.array([[bool(p.search(s.text)) for p in _PATTERNS] for s in sentences], np.float32)
    tried = np.maximum(own[:, _ACT], own[:, _ATTEMPT])[:, None]
    following = np.vstack([own[1:], np.zeros_like(own[:1])])[:, _OF_THE_NEXT]
    both = tried * np.hstack([own[:, [_FAILURE, _RELAPSE, _CONTRAST]], following])
    verdict = np.vstack([[0], tried[:-1]]) * own[:, [_FAILURE, _RELAPSE]]  # on the act before
    return np.hstack([own, both, verdict]).astype(np.float32)


def layout(sentences: Sequence[Sentence]) -> Matrix:
    """Compute position features, such as section and length, for each postmortem sentence."""
    sizes = Counter(sentence.headings for sentence in sentences)
    flags = {
        headings: [any(map(pattern.search, headings)) for pattern in _HEADING_PATTERNS]
        for headings in sizes
    }
    before: Counter[tuple[str, ...]] = Counter()
    rows = []
    following = _acts_that_follow(sentences)
    for position, sentence in enumerate(sentences):
        rows.append(
            [
                *flags[sentence.headings],
                sentence.afterwards,
                bool(_CLOCK.search(sentence.text)),
                position / len(sentences),
                before[sentence.headings] / sizes[sentence.headings],
                math.log(len(wording(sentence).split()) + 1) / 2,
                min(following[position], _ENOUGH_ACTS) / _ENOUGH_ACTS,
            ]
        )
        before[sentence.headings] += 1
    return np.array(rows, np.float32)


def _acts_that_follow(sentences: Sequence[Sentence]) -> list[int]:
    """For each sentence that tells of a remedy, count the later remedies in its section.

    Nobody tries more after what worked, so a high count is a sign that it failed.
    """
    later: Counter[tuple[str, ...]] = Counter()
    counts = []
    for sentence in reversed(sentences):
        section, is_act = sentence.headings[:1], bool(_PATTERNS[_ACT].search(sentence.text))
        counts.append(later[section] if is_act or _PATTERNS[_ATTEMPT].search(sentence.text) else 0)
        later[section] += is_act and not sentence.afterwards
    return counts[::-1]


def meaning(vectors: Matrix) -> Matrix:
    """Append to each sentence's embedding its similarity to the write-up's mean embedding."""
    subject = vectors.mean(axis=0)
    nearness = vectors @ subject / (np.linalg.norm(subject) or 1)
    return np.column_stack([vectors, nearness - nearness.mean()]).astype(np.float32)


@dataclass(frozen=True)
class Regression:
    """The weights of a logistic regression that scores sentences as cause, fix or failed remedy."""

    grams: dict[str, Matrix]
    dense: Matrix
    intercept: Matrix

    def probabilities(self, grams: Sequence[dict[str, float]], dense: Matrix) -> Matrix:
        """Return each sentence's probabilities of stating a cause, a fix and a failed remedy."""
        logits = dense @ self.dense + self.intercept
        for row, weights in zip(logits, grams, strict=True):
            row += sum(weight * self.grams[gram] for gram, weight in weights.items())
        result: Matrix = 1 / (1 + np.exp(-logits))
        return result


@dataclass(frozen=True)
class Classifier:
    """Scores the sentences of a write-up as its cause, its fix or a failed remedy."""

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

    def chances_by_words(self, sentences: Sequence[Sentence]) -> Matrix:
        """Score each sentence as a cause, a fix and a failed remedy, without using embeddings."""
        words = [tf_idf(grams(sentence), self.idf) for sentence in sentences]
        return self.by_words.probabilities(words, np.hstack([cues(sentences), layout(sentences)]))

    def find(self, write_up: str, *, embed: bool = True) -> list[Finding]:
        """Pick up to two postmortem sentences each for the cause, the fix and failed remedies."""
        sentences = sentences_of(write_up)
        if not sentences:
            return []
        words = [tf_idf(grams(sentence), self.idf) for sentence in sentences]
        dense = np.hstack([cues(sentences), layout(sentences)])
        chances = self.by_words.probabilities(words, dense)
        kept = np.sort(np.argsort(-chances.max(axis=1), kind="stable")[:_MOST_EMBEDDED])
        try:
            if embed:
                vectors = embed_blocking([wording(sentences[at]) for at in kept])
                dense = np.hstack([dense[kept], meaning(vectors)])
                chances = self.by_meaning.probabilities([words[at] for at in kept], dense)
                sentences = [sentences[at] for at in kept]
        except UnavailableError as error:
            _warn_once(f"Findings are chosen by their words alone. {error}")
        return choose(write_up, sentences, chances)


def choose(write_up: str, sentences: Sequence[Sentence], chances: Matrix) -> list[Finding]:
    """Select the top-scoring postmortem sentences for the cause, the fix and failed remedies.

    `chances` has a row for each sentence, and a column for each of those three kinds.
    """
    cause, fix, failed = chances.T
    # A failure, a plain cause or a plan is not offered as the fix.
    seems_failed = (failed >= THRESHOLDS["failed"]) & (failed > np.maximum(cause, fix))
    is_no_fix = seems_failed | (cause > fix + _CLEARLY) | [is_plan(s.text) for s in sentences]
    chances = np.column_stack([cause, fix * ~is_no_fix, failed * seems_failed])
    findings = []
    for column, kind in enumerate(KINDS):
        quotes: list[str] = []
        for at in map(int, np.argsort(-chances[:, column], kind="stable")[:_MOST_WEIGHED]):
            if chances[at, column] < THRESHOLDS[kind] or len(quotes) == MOST_OF_A_KIND:
                break
            quote = (_stated_failure if kind == "failed" else quote_at)(write_up, sentences, at)
            is_new = not any(sentences[at].text in other or other in quote for other in quotes)
            if quote and is_new and not quote.endswith("?"):  # a template's prompt, or a guess
                quotes.append(quote)
        findings += [Finding(kind=kind, quote=quote, by="classifier") for quote in quotes]
    return findings


def _stated_failure(write_up: str, sentences: Sequence[Sentence], at: int) -> str:
    """Quote the postmortem at sentence `at` if it says outright that a fix failed, else ""."""
    own, after = sentences[at], sentences[min(at + 1, len(sentences) - 1)]
    quotes = [quote_at(write_up, sentences, at)]
    if 0 < after.start - own.start < len(own.text) + _NEAR:
        quotes.append(write_up[own.start : after.start + len(after.text)])
    for quote in () if own.afterwards else quotes:
        told = "\n".join(_STAMP.sub("", line) for line in quote.splitlines())
        sure = max(
            (attempt.failed.probability or 0 for attempt in failed_attempts(told)), default=0
        )
        is_outright = FAILURE.search(told) and is_mitigation(wording(own))
        if sure >= _STATED_FROM or (is_outright and quote is quotes[0]):
            return quote
    return ""


@cache
def fitted_classifier() -> Classifier:
    """Load the bundled classifier that finds cause and fix sentences in postmortems."""
    return Classifier.from_json(json.loads((files(__package__) / "weights.json").read_bytes()))
