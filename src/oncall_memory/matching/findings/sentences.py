"""Splits a postmortem into sentences that can be quoted as its cause or fix."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oncall_memory.matching.excerpts import PLANS

_LONGEST = 600  # characters; a longer sentence is cut at a space
_FEWEST_WORDS = 3

_HEADING = re.compile(r"\s{0,3}(#{1,6})\s+(.*)")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_ITEM = re.compile(r"\s*(?:(?:[-*+•–]|\d{1,2}[.)])\s+){1,2}")
# A full stop ends a sentence unless it ends an abbreviation or a small letter follows.
_END = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bapprox\.)\s+(?![a-z])|(?<=[。！？])"
)
_REFERS_BACK = re.compile(
    r"[\W\d]{0,30}(?:(?:However|Unfortunately|But|Still|Also)\b|(?:This|That|It)(?:,| also| \w+ed\b"
    r"| (?:did|does|had|has|was|is|made|meant|means|led|seems)))"
)
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W\d_]{2,}")  # where there are no spaces, each sign counts


@dataclass(frozen=True)
class Sentence:
    """A sentence of a postmortem, with its character offset and the headings above it."""

    text: str
    start: int
    paragraph: int
    headings: tuple[str, ...]  # the outermost first
    listed: bool  # in a list or a table's row
    afterwards: bool  # among the plans and lessons


def sentences_of(write_up: str) -> list[Sentence]:
    """Split a write-up into sentences, without headings, code and scraps of under three words."""
    found = []
    for number, (start, end, headings) in enumerate(_paragraphs(write_up)):
        item = _ITEM.match(write_up, start, end)
        listed = bool(item) or " | " in write_up[start:end]
        afterwards = any(heading.startswith(PLANS) for heading in headings)
        names = tuple(heading.removeprefix(PLANS).strip("#*: ") for heading in headings)
        for begin, stop in _spans(write_up, item.end() if item else start, end):
            text = write_up[begin:stop].strip()
            if len(_WORD.findall(text)) >= _FEWEST_WORDS:
                at = write_up.index(text, begin)
                found.append(Sentence(text, at, number, names, listed, afterwards))
    return found


def quote_at(write_up: str, sentences: Sequence[Sentence], at: int) -> str:
    """Quote a sentence, with the one before if it refers back, as "This did not help" does."""
    own, before = sentences[at], sentences[max(0, at - 1)]
    end = own.start + len(own.text)
    is_together = before.paragraph == own.paragraph or (before.listed and own.listed)
    is_next = is_together and 0 <= own.start - before.start - len(before.text) < 9
    if is_next and _REFERS_BACK.match(own.text) and end - before.start <= _LONGEST:
        return write_up[before.start : end]
    return own.text


def _paragraphs(write_up: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Yield each paragraph's start, end and headings in a postmortem, skipping code blocks."""
    headings: dict[int, str] = {}
    held: tuple[int, int, tuple[str, ...]] | None = None
    in_code = False
    for found in re.finditer(r"^.*$", write_up, re.MULTILINE):
        line = found[0].strip()
        if held and line[:1].islower() and _is_cut_off(write_up[held[0] : held[1]]):
            held = (held[0], found.end(), held[2])
            continue
        if held:
            yield held
            held = None
        if _FENCE.match(line):
            in_code = not in_code
        elif in_code or not line:
            continue
        elif heading := _HEADING.match(line):
            level = len(heading[1])
            headings = {n: text for n, text in headings.items() if n < level} | {level: line}
        else:
            held = (found.start(), found.end(), tuple(headings.values()))
    if held:
        yield held


def _is_cut_off(text: str) -> bool:
    return 60 <= len(text) < 2_000 and text.rstrip()[-1] not in ".!?:"


def _spans(write_up: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    ends = [found.start() for found in _END.finditer(write_up, start, end)]
    for stop in [*ends, end]:
        while stop - start > _LONGEST:
            space = write_up.rfind(" ", start + _LONGEST // 2, start + _LONGEST)
            cut = space if space > 0 else start + _LONGEST
            yield start, cut
            start = cut
        yield start, stop
        start = stop
