"""Search by words: what Postgres indexes of a record, how a query is read, and where it matched.

Words are split here, not by Postgres, whose parser depends on the database's locale and keeps
host names and paths whole. A change to the splitting needs a migration that clears `derived`.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, and_, cast, func, literal, or_
from sqlalchemy.dialects.postgresql import TSQUERY

from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.tables import incidents
from oncall_memory.text.stemming import word_terms

# The searched fields, with Postgres's weights: a word counts most in an A field.
_WEIGHTS = {
    **dict.fromkeys(("id", "title"), "A"),
    **dict.fromkeys(("service", "root_cause", "category", "tags"), "B"),
    **dict.fromkeys(("description", "symptoms", "contributing_factors", "remedies"), "C"),
    **dict.fromkeys(("narrative", "notes", "logs", "source_url", "extra"), "D"),
}
# Postgres indexes at most 1 MB of a row. A record with more is scanned for what is left out.
_INDEXED_CHARACTERS = 100_000
_OVERFLOW = "_overflow"
_LONGEST_WORD = 100
_CONTEXT = 60  # characters on each side of a match
_MOST_MATCHES = 3

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese, Chinese: a word a sign
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ACCENT = re.compile("[\u0300-\u036f]")
_TERM = re.compile(r'["“„]([^"“”„]*)["“”]|([^\s",;“”„]+)')
# Read by Python and by Postgres alike. A line feed stands between two fields.
_BETWEEN_WORDS = "[^0-9a-z\u00c0-\u1fff\u3040-\ud7ff\n]*"
_PART_START = r"(?:(?<![0-9a-z])|(?-i:(?<![A-Z])(?=[A-Z])|(?=[A-Z][a-z])))"


class SearchMatch(FrozenModel):
    """The field and the excerpt in which a search matched a record."""

    field: str
    excerpt: str
    words: list[str] = Field(description="What matched, as `excerpt` spells it.")


def search_columns(incident: Incident, notes: str | None) -> dict[str, str]:
    """Compute an incident's full-text columns: `search` for terms, and `words` for phrases."""
    texts = [
        (_WEIGHTS[field], _unaccented(text)) for field, text in _searched_texts(incident, notes)
    ]
    weights: dict[str, str] = {}
    room = _INDEXED_CHARACTERS
    for weight, word in ((w, word) for w, text in texts for word in sorted({*_WORD.findall(text)})):
        for term in _index_terms(word[:_LONGEST_WORD]):
            if term not in weights:
                weights[term] = weight
                room -= len(term)
        if room < 0:
            weights[_OVERFLOW] = "D"
            break
    return {
        "search": " ".join(f"'{term}':1{weight}" for term, weight in weights.items()),
        "words": "\n".join(" ".join(text.casefold().split()) for _, text in texts),
    }


@dataclass(frozen=True)
class _Term:
    """One term of a search query: a word, a quoted phrase, or words joined by punctuation."""

    text: str  # without accents or capitals
    quoted: bool

    @cached_property
    def words(self) -> list[str]:
        return [word[:_LONGEST_WORD] for word in _WORD.findall(self.text)]

    @property
    def is_stop_word(self) -> bool:
        return not self.quoted and self.text.isalpha() and not word_terms(self.text)

    @property
    def may_be_fragment(self) -> bool:
        """Whether this search term may match part of a word, as a piece of a hash or id may."""
        return not self.quoted and not self.text.strip(".:?!()'").isalpha()

    @property
    def _matches_prefixes(self) -> bool:
        return not self.quoted and not self.words[-1].isdigit()

    def condition(self) -> ColumnElement[bool]:
        """Build the SQL condition that a record holds this term."""
        if not self.words:
            return self.as_fragment()
        *first, last = self.words
        forms = [f"'{last}':*" if self._matches_prefixes else f"'{last}'"]
        forms += [f"'{_stem(last)}'"] if not (first or self.quoted) else []
        indexed = _index_matches(
            " & ".join([*(f"'{word}'" for word in first), f"({' | '.join(forms)})"])
        )
        written = incidents.c.words.regexp_match(self._phrase(r"(?<![0-9a-z])"))
        scanned = and_(_index_matches(f"'{_OVERFLOW}'"), written)
        return or_(and_(indexed, written) if first else indexed, scanned)

    def as_fragment(self) -> ColumnElement[bool]:
        """Build the SQL condition that a record holds this term anywhere, even in a word."""
        return incidents.c.words.contains(self.text, autoescape=True)

    def pattern(self, *, fragment: bool) -> re.Pattern[str]:
        """Build the pattern that finds this term in a record's text, to show where it matched."""
        if not self.words or (fragment and self.may_be_fragment):
            return re.compile(re.escape(self.text), re.IGNORECASE)
        written = self._phrase(_PART_START)
        if len(self.words) == 1 and self._matches_prefixes and self.words[0].isascii():
            root = _stem(self.words[0]).removesuffix("i")  # of `retry` and `retries` both
            written = f"(?:{written}|{_PART_START}{root or self.words[0]})"
        return re.compile(
            written + ("(?-i:[a-z]*)" if self._matches_prefixes else ""), re.IGNORECASE
        )

    def _phrase(self, start: str) -> str:
        """Build a regular expression for this search term's words, prefixed with `start`."""
        start = start if self.words[0].isascii() else ""
        last = self.words[-1]
        end = "(?![0-9])" if last.isdigit() else "(?![0-9a-z])"
        closed = last.isascii() and not self._matches_prefixes
        return start + _BETWEEN_WORDS.join(self.words) + (end if closed else "")


class SearchQuery:
    """A parsed incident search, whose words and "quoted phrases" must all occur."""

    def __init__(self, query: str) -> None:
        self._query = query.strip().strip('"')
        parts = _TERM.findall(_unaccented(query).casefold())
        terms = [_Term(phrase or word, bool(phrase)) for phrase, word in parts if phrase or word]
        telling = [term for term in terms if term.words and not term.is_stop_word]
        self._terms = list(dict.fromkeys(telling or terms))

    @property
    def has_fragments(self) -> bool:
        """Whether any search term may match inside a word, as part of a hash or an id may."""
        return any(term.may_be_fragment for term in self._terms)

    def is_id(self) -> ColumnElement[bool]:
        """Build the SQL condition that the whole query is a record's id."""
        return func.lower(incidents.c.id) == func.lower(self._query)

    def condition(self, *, fragments: bool = False) -> ColumnElement[bool]:
        """Build the SQL condition that an incident contains every search term.

        With `fragments`, a term that has digits or punctuation may match inside a word.
        """
        each = [
            term.as_fragment() if fragments and term.may_be_fragment else term.condition()
            for term in self._terms
        ]
        return and_(*each) if each else self.is_id()

    def rank(self) -> ColumnElement[float]:
        """Build the SQL relevance score, which favours fields like the title, and whole words."""
        words = dict.fromkeys(word for term in self._terms for word in term.words)
        whole = " | ".join(f"'{_stem(word)}'" for word in words)
        begun = " | ".join(f"'{word}':*" for word in words)
        if not words:
            return literal(0.0)
        ranks = [func.ts_rank(incidents.c.search, cast(text, TSQUERY)) for text in (whole, begun)]
        return ranks[0] + ranks[1] / 10

    def matches(
        self, incident: Incident, notes: str | None, *, fragments: bool = False
    ) -> list[SearchMatch]:
        """Return excerpts of where the search terms occur in an incident, key fields first."""
        patterns = [term.pattern(fragment=fragments) for term in self._terms]
        missing = list(patterns)
        found: list[SearchMatch] = []
        for field, text in _searched_texts(incident, notes):
            plain = text if text.isascii() else "".join(map(_plain_letter, text))
            while len(found) < _MOST_MATCHES and (hit := _first_hit(missing, plain)):
                start, end = max(hit.start() - _CONTEXT, 0), hit.end() + _CONTEXT
                hits = [h for pattern in patterns for h in pattern.finditer(plain, start, end)]
                missing = [p for p in missing if p not in {h.re for h in (hit, *hits)}]
                excerpt = f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"
                words = dict.fromkeys(" ".join(text[slice(*h.span())].split()) for h in hits)
                found.append(
                    SearchMatch(field=field, excerpt=" ".join(excerpt.split()), words=[*words])
                )
            if not missing or len(found) == _MOST_MATCHES:
                break
        return found


def _first_hit(patterns: Sequence[re.Pattern[str]], text: str) -> re.Match[str] | None:
    hits = (hit for pattern in patterns if (hit := pattern.search(text)))
    return min(hits, key=re.Match.start, default=None)


def _index_matches(query: str) -> ColumnElement[bool]:
    return incidents.c.search.bool_op("@@")(cast(query, TSQUERY))


def _searched_texts(incident: Incident, notes: str | None) -> Iterator[tuple[str, str]]:
    """Yield (field name, text) for an incident's searchable fields, highest weight first."""
    for field in _WEIGHTS:
        value: Any = notes if field == "notes" else getattr(incident, field)
        if field == "remedies":
            value = [text for remedy in value for text in (remedy.action, remedy.note)]
        elif field == "extra":
            value = list(value.values())
        yield from ((field, t) for t in (value if isinstance(value, list) else [value]) if t)


@lru_cache(maxsize=100_000)
def _index_terms(word: str) -> tuple[str, ...]:
    """Return the search terms to index for a word: itself, its camelCase parts, and stems."""
    parts = [part for part in _PART.findall(word) if len(part) > 1] if word.isascii() else []
    forms = [form.casefold()[:_LONGEST_WORD] for form in (word, *parts)]
    return tuple(dict.fromkeys([*forms, *map(_stem, forms)]))


def _stem(word: str) -> str:
    return next(iter(word_terms(word)), word) if word.isascii() and word.isalpha() else word


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


@lru_cache(maxsize=20_000)
def _plain_letter(letter: str) -> str:
    """Remove a letter's accent, returning one character so that match offsets stay valid."""
    return _unaccented(letter)[:1] or letter
