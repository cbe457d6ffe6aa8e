"""The passages of past incidents that bear on a question, best first."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Incident
from oncall_memory.matching import PLANS, embed_blocking
from oncall_memory.text import terms

_LONGEST = 500  # characters; a longer paragraph is cut between sentences
_EMBEDDED = 60  # passages, the best by their words
# Without a model, a passage is shown if it has this share of the question's words, each weighted
# by its rarity, or is this close to it in meaning.
_ENOUGH_WORDS = 0.5
_ENOUGH_MEANING = 0.55
_SAME_FAILURE = 0.25  # added to the score: "last time" means a time like this one

_ASKING = frozenset(
    terms("last time previous earlier ago ever before incident outage tell know anyone please")
)
# What a field is, in the words that a question would use for it.
_CAUSE = "root cause reason happen wrong broke"
_REMEDIES = {
    "WORKED": ("Remedy that worked", "fix work help resolve solve mitigate try"),
    "FAILED": ("Remedy that failed", "fail work help avoid try"),
    "MADE_WORSE": ("Remedy that made it worse", "fail worse avoid try"),
    "UNVERIFIED": ("Remedy with no known outcome", "fix try"),
}
_ROLE_TERMS = frozenset(terms(" ".join([_CAUSE, *(role for _, role in _REMEDIES.values())])))
_HEADING = re.compile(r" {0,3}#{1,6} +(.*)")
_BLOCK = re.compile(r"\S(?:.|\n(?![ \t]*(?:\n|#|[-*+] |\d+[.)] )))*")
_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


@dataclass(frozen=True)
class Passage:
    """`text` stands in the record exactly so."""

    incident: Incident
    where: str
    text: str
    role: str = ""  # words that fit it for the field it is in
    score: float = 0.0
    close: bool = False  # enough to be shown with no model to read it


def best_passages(
    question: str, incidents: Sequence[Incident], same_failure: Collection[str]
) -> list[Passage]:
    """CPU-bound. Every passage of the incidents is scored, however long their write-ups are."""
    passages = [passage for incident in incidents for passage in _passages(incident)]
    wanted = set(terms(question)) - _ASKING or set(terms("cause fix"))
    own = [wanted.intersection(terms(passage.text)) for passage in passages]
    frequency = Counter(term for found in own for term in found)
    rarity = {t: math.log(1 + (len(passages) + 1) / (frequency[t] + 1)) for t in sorted(wanted)}
    titles = {one.id: wanted.intersection(terms(f"{one.title} {one.service}")) for one in incidents}

    def share(found: Collection[str]) -> float:
        return sum(weight for t, weight in rarity.items() if t in found) / sum(rarity.values())

    scored = []
    for passage, found in zip(passages, own, strict=True):
        id = passage.incident.id
        role = wanted.intersection(terms(passage.role))
        # "What fixed it?" fits every record, so it must be about one that is like this incident.
        about = id in same_failure or bool((found | titles[id]) - _ROLE_TERMS)
        words = share(found | role | titles[id]) if about and (found or role) else 0.0
        score = (words + share(found | role)) / 2 * about + _SAME_FAILURE * (id in same_failure)
        scored.append(replace(passage, score=score, close=words >= _ENOUGH_WORDS))
    scored.sort(key=_order)

    with suppress(UnavailableError):  # words alone will do
        head = scored[:_EMBEDDED]
        vectors = embed_blocking([question, *(passage.text for passage in head)])
        scored[:_EMBEDDED] = [
            replace(
                p, score=p.score + max(cosine, 0) / 2, close=p.close or cosine >= _ENOUGH_MEANING
            )
            for p, cosine in zip(head, (vectors[1:] @ vectors[0]).tolist(), strict=True)
        ]
    return sorted(scored, key=_order)


def sentences_around(text: str, start: int, end: int) -> str:
    """The whole sentences that hold a span, so that no "not" is left outside a quotation."""
    breaks = list(_BREAK.finditer(text))
    first = max((found.end() for found in breaks if found.end() <= start), default=0)
    last = min((found.start() for found in breaks if found.start() >= end), default=len(text))
    return text[first:last].strip()


def _order(passage: Passage) -> tuple[float, float]:
    """Of equal passages, the latest incident's."""
    when = passage.incident.known_at
    return -round(passage.score, 3), -(when.timestamp() if when else 0)


def _passages(incident: Incident) -> Iterator[Passage]:
    fields = [("Root cause", incident.root_cause, _CAUSE)]
    fields += [("Contributing factor", text, _CAUSE) for text in incident.contributing_factors]
    for remedy in incident.remedies:
        where, role = _REMEDIES[remedy.outcome]
        fields += [(where, remedy.action, role), (f"Note on a {where.lower()}", remedy.note, "")]
    fields += [("What was seen", text, "") for text in (incident.description, *incident.symptoms)]
    said = set()
    for where, text, role in [*fields, *_write_up(incident.narrative or "")]:
        for piece in _pieces(text or ""):
            if piece not in said:
                said.add(piece)
                yield Passage(incident, where, piece, role)


def _write_up(narrative: str) -> Iterator[tuple[str, str, str]]:
    """Its paragraphs, list items and code, each with its heading."""
    heading = ""
    for found in _BLOCK.finditer(narrative):
        block = found[0]
        if titled := _HEADING.match(block):
            heading = block[: titled.end()].removeprefix(PLANS).strip("#*: ")[:80]
            block = block[titled.end() :]
        yield f"Write-up, “{heading}”" if heading else "Write-up", block, heading


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _LONGEST
        if end < len(text):
            breaks = [found.end() for found in _BREAK.finditer(text, start + 1, end)]
            end = breaks[-1] if breaks else text.rfind(" ", start + 1, end) + 1 or end
        if piece := text[start:end].strip():
            yield piece
        start = end
