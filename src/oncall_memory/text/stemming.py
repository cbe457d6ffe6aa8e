"""Splits text into sentences, words and the stemmed terms by which texts are compared."""

import re
import threading
from functools import lru_cache

import snowballstemmer

_STOP_WORDS = """
a about after again against all also am an and any are as at be because been before being between
both but by can cannot could did do does doing during each every for from further had has have
having he her here him his how i if in into is it its itself just me more most my no nor not now of
on once only or other our ours over own s same she should since so some still such t than that the
their them then there these they this those through to too under until up us very was we were what
when where which while who why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

SENTENCE_BREAK = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bapprox\.)\s+|(?<=[。！？])|\n"
)
# A word, with the dots, dashes and underscores that make it an identifier or a version.
_WORD = re.compile(r"[^\W_]+(?:[._-][^\W_]+)*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")  # Thai, Japanese, Chinese
_KATAKANA = "\u30a0-\u30ff"
_SCRIPT_RUN = re.compile(f"[{_KATAKANA}]+|[\u3400-\u9fff]+|[^\u3040-\u30ff\u3400-\u9fff]+")
_NOISE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|\b\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?"
    r"|\[MASKED:[\w -]+\]"
)
_LONGEST_WORD = 120

_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()  # the stemmer keeps the word it is working on in itself


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def words(text: str) -> list[str]:
    """List a text's words as written, without timestamps and masked secrets."""
    return [w for w in _WORD.findall(_NOISE.sub(" ", text)) if len(w) <= _LONGEST_WORD]


def terms(text: str) -> list[str]:
    """Split a text into search terms: stemmed words, without stop words.

    An identifier such as `maxPoolSize` gives both itself and its parts.
    """
    return [term for word in words(text) for term in word_terms(word)]


@lru_cache(maxsize=100_000)
def word_terms(word: str) -> tuple[str, ...]:
    """Return a word's search terms: its stem, or an identifier itself and its parts' stems."""
    if _UNSPACED.search(word):
        return tuple(term for run in script_runs(word) for term in _unspaced_terms(run))
    whole = word.casefold()
    parts = [part.casefold() for part in _PART.findall(word)] if word.isascii() else []
    parts = parts or re.split(r"[._-]", whole)
    if len(parts) == 1:
        return () if whole in STOP_WORDS else (stem(whole),)
    if re.fullmatch(r"\d{3}s", whole):  # "503s"
        return (whole[:3],)
    # The numbers inside a version or a host name mean nothing alone.
    kept = [stem(p) for p in parts if len(p) > 1 and not p.isdigit() and p not in STOP_WORDS]
    return (whole, *kept)


def script_runs(word: str) -> list[str]:
    """Split Japanese or Chinese text into runs of one script, dropping hiragana."""
    return (_UNSPACED.search(word) and _SCRIPT_RUN.findall(word)) or [word]


def _unspaced_terms(run: str) -> tuple[str, ...]:
    """Split Chinese, Japanese or Thai text into search terms of two characters each.

    A run of katakana stays one term.
    """
    if not _UNSPACED.search(run):
        return word_terms(run)
    if re.fullmatch(f"[{_KATAKANA}]+", run):
        return (run,)
    return tuple(run[i : i + 2] for i in range(max(1, len(run) - 1)))


def sentences(text: str) -> list[str]:
    return [s for part in SENTENCE_BREAK.split(text) if (s := part.strip())]
