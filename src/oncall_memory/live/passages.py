"""Finds the passages of past incidents that bear on a question."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import embed_blocking
from oncall_memory.matching.excerpts import PLANS
from oncall_memory.matching.language import NEGATION
from oncall_memory.records.models import Incident
from oncall_memory.text.stemming import SENTENCE_BREAK, terms

_LONGEST = 500  # characters; a longer paragraph is cut between sentences
_EMBEDDED = 60  # passages, the best by their words
_EMBEDDED_ALIKE = 200  # more of the precedents: an answer may share no word with its question
# Without a model, a passage is shown if it has this share of the question's words, each weighted
# by its rarity, or is this close to it in meaning.
_ENOUGH_WORDS = 0.5
_ENOUGH_MEANING = 0.55
_SAME_FAILURE = 0.25  # added to the score: "last time" means a time like this one

_ASKING = frozenset(
    terms("last time previous earlier ago ever before incident outage tell know anyone please")
)
# What a field is, in the words that a question would use for it.
_CAUSE = "root cause reason happen wrong break broke"
_REMEDIES = {
    "WORKED": ("Remedy that worked", "fix work help resolve solve mitigate try"),
    "FAILED": ("Remedy that failed", "fail work help avoid try"),
    "MADE_WORSE": ("Remedy that made it worse", "fail worse avoid try"),
    "UNVERIFIED": ("Remedy with no known outcome", "fix try"),
}
_FINDINGS = {
    "cause": ("Write-up, possibly the cause", _CAUSE),
    "fix": ("Write-up, possibly the fix", _REMEDIES["WORKED"][1]),
    "failed": ("Write-up, possibly no help", _REMEDIES["FAILED"][1]),
}
_MOST_FINDINGS = 2  # of a kind, in one write-up
_ROLE_TERMS = frozenset(terms(" ".join([_CAUSE, *(role for _, role in _REMEDIES.values())])))
_TOOLS = frozenset(terms("script command tool"))
_USING = frozenset(terms("use used run ran"))
# A script's name, or code of several words.
_COMMAND = re.compile(r"\w\.(?:sh|py|rb|pl|php|ps1|sql)\b|`[a-z][\w./-]* [^`]+`|(?:^|\s)\./\w")
_BULLET = re.compile(r"^\s*[-*+] ")
_HEADING = re.compile(r" {0,3}#{1,6} +(.*)")
_BLOCK = re.compile(r"\S(?:.|\n(?![ \t]*(?:\n|#|[-*+] |\d+[.)] )))*")


@dataclass(frozen=True)
class Passage:
    """A verbatim piece of a past incident's record, and how well it answers a question."""

    incident: Incident
    where: str
    text: str
    role: str = ""  # words that fit it for the field it is in
    heading: str = ""
    found: frozenset[str] = frozenset()  # the question's terms that it has
    score: float = 0.0
    close: bool = False  # enough to be shown with no model to read it

    @property
    def with_heading(self) -> str:
        """The passage's text, prefixed with its section heading if it has one."""
        return f"{self.heading}: {self.text}" if self.heading else self.text


def best_passages(
    question: str, subject: str, incidents: Sequence[Incident], same_failure: Collection[str]
) -> list[Passage]:
    """Score every passage of the incidents against a question, and return them best first.

    `subject` is the current incident's title and service. `same_failure` holds the ids of past
    incidents that resemble it. This is CPU-bound.
    """
    passages = [passage for incident in incidents for passage in _passages(incident)]
    wanted = set(terms(NEGATION.sub(" ", question))) - _ASKING or set(terms("cause fix"))
    if wanted <= _ROLE_TERMS:
        wanted |= set(terms("fail")) if NEGATION.search(question) else set()
        scored = _score_by_field(wanted, passages, same_failure)
    else:
        # Nearly every passage of a precedent names the subject, so that alone answers nothing.
        telling = wanted - _ROLE_TERMS - set(terms(subject)) or wanted
        scored = _score_by_meaning(
            question, _score_by_words(wanted, passages, same_failure), telling, same_failure
        )
    return sorted(scored, key=_sort_key)


def _score_by_field(
    wanted: set[str], passages: Sequence[Passage], same_failure: Collection[str]
) -> list[Passage]:
    """Score passages by the field they come from, for a generic question like “What fixed it?”

    `wanted` are the question's terms. Only incidents with an id in `same_failure` score.
    """
    scores = [
        len(wanted.intersection(terms(one.role or one.heading))) / len(wanted)
        if one.incident.id in same_failure
        else 0.0
        for one in passages
    ]
    enough = max([_ENOUGH_WORDS, *scores])
    return [
        replace(one, score=score + (one.incident.id in same_failure), close=score >= enough)
        for one, score in zip(passages, scores, strict=True)
    ]


def _score_by_words(
    wanted: set[str], passages: Sequence[Passage], same_failure: Collection[str]
) -> list[Passage]:
    """Score and sort passages by the question's terms (`wanted`) they contain, by rarity.

    Passages of the incidents with an id in `same_failure` get a bonus.
    """
    own = [wanted.intersection(terms(passage.with_heading)) for passage in passages]
    frequency = Counter(term for found in own for term in found)
    rarity = {t: math.log(1 + (len(passages) + 1) / (frequency[t] + 1)) for t in sorted(wanted)}

    def share(found: Collection[str]) -> float:
        return sum(weight for t, weight in rarity.items() if t in found) / sum(rarity.values())

    scored = []
    for passage, found in zip(passages, own, strict=True):
        past, role = passage.incident, wanted.intersection(terms(passage.role))
        if wanted & _TOOLS and _COMMAND.search(passage.text):
            role |= wanted & (_TOOLS | _USING)
        title = wanted.intersection(terms(f"{past.title} {past.service or ''}"))
        alike = past.id in same_failure
        about = alike or bool((found | title) - _ROLE_TERMS)
        words = share(found | role | title) if about and (found or role) else 0.0
        score = (words + share(found | role)) / 2 * about + _SAME_FAILURE * alike
        close = words >= _ENOUGH_WORDS
        scored.append(replace(passage, score=score, close=close, found=frozenset(found)))
    return sorted(scored, key=_sort_key)


def _score_by_meaning(
    question: str, scored: list[Passage], telling: set[str], same_failure: Collection[str]
) -> list[Passage]:
    """Raise the top passages' scores by their embedding similarity to the question.

    Similarity counts a passage as an answer (`close`) only if it has a key term from `telling`.
    """
    alike = [one for one in scored[_EMBEDDED:] if one.incident.id in same_failure]
    head = [*scored[:_EMBEDDED], *alike[:_EMBEDDED_ALIKE]]
    others = [one for one in scored[_EMBEDDED:] if one.incident.id not in same_failure]
    try:
        vectors = embed_blocking([question, *(passage.with_heading for passage in head)])
    except UnavailableError:  # words alone will do
        return scored
    judged = [
        replace(
            one,
            score=one.score + max(cosine, 0) / 2,
            close=one.close or (cosine >= _ENOUGH_MEANING and not telling.isdisjoint(one.found)),
        )
        for one, cosine in zip(head, (vectors[1:] @ vectors[0]).tolist(), strict=True)
    ]
    return [*judged, *alike[_EMBEDDED_ALIKE:], *others]


def sentences_around(text: str, start: int, end: int) -> str:
    """Expand `text[start:end]` to whole sentences, so that a quotation keeps its context."""
    breaks = list(SENTENCE_BREAK.finditer(text))
    first = max((found.end() for found in breaks if found.end() <= start), default=0)
    last = min((found.start() for found in breaks if found.start() >= end), default=len(text))
    return text[first:last].strip()


def _sort_key(passage: Passage) -> tuple[float, float]:
    """Sort key for passages: highest score first, then the most recent incident."""
    when = passage.incident.known_at
    return -round(passage.score, 3), -(when.timestamp() if when else 0)


def _passages(incident: Incident) -> Iterator[Passage]:
    """Split an incident's fields and write-up into quotable passages, skipping duplicates."""
    fields = [("Root cause", incident.root_cause, _CAUSE)]
    fields += [("Contributing factor", text, _CAUSE) for text in incident.contributing_factors]
    worked = any(remedy.outcome == "WORKED" for remedy in incident.remedies)
    recorded = {"cause": bool(incident.root_cause), "fix": worked}
    for remedy in incident.remedies:
        where, role = _REMEDIES[remedy.outcome]
        fields += [(where, remedy.action, role), (f"Note on a {where.lower()}", remedy.note, "")]
    for kind, (where, role) in _FINDINGS.items():
        if not recorded.get(kind):  # a person's word beats a finding
            quotes = [finding.quote for finding in incident.findings if finding.kind == kind]
            fields += [(where, quote, role) for quote in quotes[:_MOST_FINDINGS]]
    fields += [("What was seen", text, "") for text in (incident.description, *incident.symptoms)]
    parts = [Passage(incident, where, text or "", role) for where, text, role in fields]
    said = set()
    for part in [*parts, *_write_up_passages(incident)]:
        for piece in _pieces(part.text):
            if (piece, part.role) not in said:
                said |= {(piece, part.role), (piece, "")}
                yield replace(part, text=piece)


def _write_up_passages(incident: Incident) -> Iterator[Passage]:
    """Yield the paragraphs, list items and code of a write-up, each with its heading."""
    heading = ""
    for found in _BLOCK.finditer(incident.narrative or ""):
        block = found[0]
        if titled := _HEADING.match(block):
            heading = block[: titled.end()].removeprefix(PLANS).strip("#*: ")[:80]
            block = block[titled.end() :]
        where = f"Write-up, “{heading}”" if heading else "Write-up"
        yield Passage(incident, where, _BULLET.sub("", block), heading=heading)


def _pieces(text: str) -> Iterator[str]:
    """Cut a long text into pieces, between sentences where it can."""
    start = 0
    while start < len(text):
        end = start + _LONGEST
        if end < len(text):
            breaks = [found.end() for found in SENTENCE_BREAK.finditer(text, start + 1, end)]
            end = breaks[-1] if breaks else text.rfind(" ", start + 1, end) + 1 or end
        if piece := text[start:end].strip():
            yield piece
        start = end
