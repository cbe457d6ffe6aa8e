"""Order folded log lines by how much they would tell an engineer."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain
from math import log, log2

from oncall_memory.text.templates import Group, fold

_PLAIN, _WARNING, _ERROR, _CRASH, _FATAL = 0, 3, 6, 11, 14


def _words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


_FATAL_WORDS = _words("fatal ftl panic panicked emerg emergency critical crit")
_CRASH_WORDS = _words(
    "oom oomkilled outofmemoryerror memoryerror stackoverflowerror segfault segmentation sigsegv "
    "sigkill sigabrt killed deadlock corrupt corrupted corruption crashloopbackoff crashed enospc "
    "unrecoverable uncaught unhandled"
)
_ERROR_WORDS = _words(
    "error err severe exception failed failure fail refused denied timeout timed unable cannot "
    "unreachable unavailable exhausted exceeded expired aborted evicted econnrefused econnreset "
    "etimedout enotfound"
)
_WARNING_WORDS = _words(
    "warn warning retrying slow throttled invalid unexpected rejected lost missing full reset "
    "degraded unhealthy dropped stale mismatch"
)
_CALM_LEVELS = _words("info debug trace")
_LEVELS = _CALM_LEVELS | _FATAL_WORDS | _words("error severe warn warning")
_CRASH_PHRASE = re.compile(rb"out of memory|no space left|core dumped|caused by|read only file")
_PHRASE_WORDS = _words("memory space dumped caused only")
_SERVER_ERROR = re.compile(rb"\xfa(?<![\xf5-\xfe]\xfa)\xf5[\xf5-\xf9](?![\xf5-\xfe])")  # 500 to 504
_GLOG_LEVELS = {"F": _FATAL, "E": _ERROR, "W": _WARNING}
_GLOG = re.compile(r"[FEW]\d{4} ")

# Letters in lower case, codes and non-ASCII text stay; all else parts words.
_TO_WORDS = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalpha() else 32
    for byte in range(256)
)


def rank(groups: list[Group], lines: list[str]) -> list[Group]:
    """Best first: severe lines, lines with unusual words, and one of each kind before a second."""
    if len(groups) < 2:
        return groups
    texts = [group.template.translate(_TO_WORDS) for group in groups]
    vocabularies = [frozenset(text.split()) for text in texts]
    frequency = Counter(chain.from_iterable(vocabularies))
    common = {word for word, count in frequency.items() if count >= max(4, len(groups) // 50)}
    total = sum(group.count for group in groups)
    end = max(group.last for group in groups)

    severities, scores = [], []
    for group, text, words in zip(groups, texts, vocabularies, strict=True):
        severity = _severity(words, text, lines[group.first])
        rarest = sorted(map(frequency.__getitem__, words))[:3] or [len(groups)]
        novelty = 1 - log(sum(rarest) / len(rarest)) / log(len(groups))
        # Both the line that came once and the line that floods the log are news.
        standing_out = 2 / group.count + 4 * group.count / total
        severities.append(severity)
        scores.append(severity + 6 * novelty + standing_out + (group.last == end))

    # Lines that differ only in unusual words, such as user names, are of one kind.
    kinds = [(level, words & common) for level, words in zip(severities, vocabularies, strict=True)]
    _discount_repeats(scores, kinds, 1.0)
    _discount_repeats(scores, severities, 0.8)
    return [groups[index] for index in _best_first(scores)]


def error_lines(logs: str) -> list[str]:
    """One of each kind of line that tells of an error, the most telling first."""
    lines = logs.splitlines()
    errors = []
    for group in rank(fold(lines), lines):
        text, line = group.template.translate(_TO_WORDS), lines[group.first]
        if _severity(frozenset(text.split()), text, line) >= _ERROR:
            errors.append(line.strip())
    return errors


def _best_first(scores: list[float]) -> list[int]:
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def _discount_repeats(scores: list[float], kinds: Sequence[Hashable], rate: float) -> None:
    seen: dict[Hashable, int] = {}
    for index in _best_first(scores):
        seen[kinds[index]] = place = seen.get(kinds[index], 0) + 1
        scores[index] -= rate * log2(place)


def _severity(words: frozenset[bytes], text: bytes, line: str) -> float:
    if not words.isdisjoint(_FATAL_WORDS):
        severity = _FATAL
    elif not words.isdisjoint(_CRASH_WORDS) or (
        not words.isdisjoint(_PHRASE_WORDS) and _CRASH_PHRASE.search(text)
    ):
        severity = _CRASH
    elif (
        not words.isdisjoint(_ERROR_WORDS)
        or b"error " in text
        or b"exception" in text
        or _SERVER_ERROR.search(text)
    ):
        severity = _ERROR
    else:
        severity = _PLAIN if words.isdisjoint(_WARNING_WORDS) else _WARNING
    if _GLOG.match(line):
        return max(severity, _GLOG_LEVELS[line[0]])
    # "INFO timeout set to 30s" is not an error.
    if severity and not words.isdisjoint(_CALM_LEVELS):
        level = next((word for word in text.split(None, 12)[:12] if word in _LEVELS), None)
        if level in _CALM_LEVELS:
            return severity / 2
    return severity
