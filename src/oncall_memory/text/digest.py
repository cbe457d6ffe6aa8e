"""Fit logs to a token budget: fold repeats, keep what is rare or fatal, say what was cut."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import log, log2

from oncall_memory.text.templates import Group, fold
from oncall_memory.text.tokens import estimate_tokens, shorten
from oncall_memory.text.traces import in_trace, useful_frames

_PLAIN, _WARNING, _ERROR, _CRASH, _FATAL = 0, 3, 6, 11, 14

REMEMBERED_LOG_TOKENS = 300

_ANSI = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)?")
_LONG_LINE = 2000
# Where one record ends and the next begins, in a log that lost its line breaks.
_RECORD_BREAKS = [
    (re.compile(r"\\n"), "\n"),
    (re.compile(r"\} ?,? ?\{"), "}\n{"),
    (re.compile(r" (?=\[?\d{4}-\d\d-\d\d[T ]\d\d:)"), "\n"),
]
_PHRASE = re.compile(r".{1,48}(?:[\s,;]|\Z)|.{1,48}", re.DOTALL)
_GAP = " … "
_MISSES = 30  # lines in a row that do not fit before the budget counts as spent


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
# A label's key or a setting, as in `kubernetes.io/unreachable` and `timeout=1s`, tells of no error.
_SETTING = re.compile(rb"(?i)\.(?:io|com|org)/[\w-]+|(?:timeout|failure)[a-z]{0,12}(?:=|: +)0")
_GLOG_LEVELS = {"F": _FATAL, "E": _ERROR, "W": _WARNING}
_GLOG = re.compile(r"[FEW]\d{4} ")

# Letters in lower case, codes and non-ASCII text stay; all else parts words.
_TO_WORDS = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalpha() else 32
    for byte in range(256)
)


def rank(groups: list[Group], lines: list[str]) -> list[Group]:
    """Sort groups of similar log lines, with the most severe and unusual first.

    A group that resembles a higher-ranked one is moved down.
    """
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
    """List one example of each kind of error line in logs, the most severe and unusual first."""
    lines = logs.splitlines()
    errors = []
    for group in rank(fold(lines), lines):
        text, line = _SETTING.sub(b" ", group.template).translate(_TO_WORDS), lines[group.first]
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
    """Score a log line's severity by its keywords, from `_PLAIN` to `_FATAL`."""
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


@dataclass(frozen=True)
class Digest:
    """Logs that were shortened to a token budget, with a note on what was cut."""

    text: str
    note: str  # what was cut, or ""


def digest_logs(logs: str, tokens: int) -> Digest:
    """Shorten logs to a budget of `tokens`, keeping the most severe and unusual lines in order."""
    if _fits(logs, tokens):
        return Digest(logs, "")
    lines = _split(logs)
    groups = fold(lines)
    heads = [group for group in groups if not in_trace(lines, group.first)] or groups
    # A line may take more when few compete.
    line_tokens = min(tokens, max(min(200, tokens // 3), 80, tokens // max(1, len(heads))))
    selection = _Selection(lines, groups, tokens, line_tokens)
    ranked = rank(heads, lines)

    # Frames get their turn before the least telling lines do.
    selection.fill(ranked, leave=tokens * 2 // 5)
    selection.add_frames()
    selection.fill(ranked)
    selection.add_frames()
    selection.add_last_repeats()
    return Digest("\n".join(line for _, line in sorted(selection.shown.items())), selection.note())


def _fits(text: str, tokens: int) -> bool:
    return shorten(text, max(0, tokens)) == text  # unlike counting, stops at the budget


def _split(logs: str) -> list[str]:
    lines = []
    for line in _ANSI.sub("", logs).replace("\0", "").splitlines():
        if len(line) > _LONG_LINE:
            for pattern, line_break in _RECORD_BREAKS:
                line = pattern.sub(line_break, line)
            lines += line.split("\n")
        else:
            lines.append(line)
    return lines


class _Selection:
    """Collects the log lines to show, by position, until a budget of tokens is spent."""

    def __init__(self, lines: list[str], groups: list[Group], tokens: int, line_tokens: int):
        self.shown: dict[int, str] = {}
        self._lines = lines
        self._total = sum(group.count for group in groups)
        self._left = tokens + 1  # the last line needs no line break
        self._line_tokens = line_tokens
        self._groups: list[Group] = []
        self._frames: set[int] = set()
        self._excerpts: dict[int, str] = {}

    def fill(self, ranked: list[Group], leave: int = 0) -> None:
        """Select the first line of each group of similar log lines, until `leave` tokens remain."""
        misses = 0
        for group in ranked:
            if group.first in self.shown:
                continue
            label = f" [×{group.count}]" if group.count > 1 else ""
            if self._add(group.first, label, leave if self.shown else 0):
                self._groups.append(group)
                misses = 0
            elif leave or (misses := misses + 1) == _MISSES:
                return

    def add_frames(self) -> None:
        """Add the stack frames of the exceptions in a shortened log, sharing space evenly."""
        wanted = [
            (depth, order, at)
            for order, group in enumerate(self._groups)
            for depth, at in enumerate(useful_frames(self._lines, group.first))
        ]
        for _, _, at in sorted(wanted):
            if at not in self.shown and self._add(at):
                self._frames.add(at)

    def add_last_repeats(self) -> None:
        """Select the last occurrence of each repeated log line, to show how long it went on."""
        for group in self._groups:
            if self._lines[group.last] != self._lines[group.first]:
                self._add(group.last, f" [last of {group.count}]")

    def _add(self, at: int, label: str = "", leave: int = 0) -> bool:
        line = self._lines[at].rstrip()
        room = self._line_tokens - estimate_tokens(label)
        if room < 10:
            label, room = "", self._line_tokens
        if not _fits(line, room):
            if at not in self._excerpts:
                self._excerpts[at] = _excerpt(line, room)
            line = self._excerpts[at]
        cost = estimate_tokens(line + label) + 1
        if not line or cost > self._left - leave:
            return False
        self.shown[at] = line + label
        self._left -= cost
        return True

    def note(self) -> str:
        """Describe how many log lines were shown, merged as repeats, shortened and left out."""
        covered = sum(group.count for group in self._groups) + len(self._frames)
        counts = {
            "folded into a line marked [×N]": covered - len(self.shown),
            "left out": self._total - covered,
            "shortened at …": len(self._excerpts.keys() & self.shown.keys()),
        }
        cuts = [f"{count:,} {what}" for what, count in counts.items() if count > 0]
        detail = ", ".join(cuts) or "only colour codes and blank space removed"
        return (
            f"Logs cut to fit: {len(self.shown):,} of {len(self._lines):,} lines shown; {detail}."
        )


def _excerpt(line: str, tokens: int) -> str:
    """Shorten a long log line to `tokens`, keeping its start and its most informative phrases."""
    phrases = _PHRASE.findall(line)
    best = [group.first for group in rank(fold(phrases), phrases)[:tokens]]
    if not best:
        return ""
    top = best[0]
    wanted = [top, top + 1, top - 1, 0, top + 2]
    wanted += [at + step for at in best[1:] for step in (0, 1)]
    chosen: set[int] = set()
    gap = estimate_tokens(_GAP) + 1
    left = tokens - gap
    for at in wanted:
        if 0 <= at < len(phrases) and at not in chosen:
            is_apart = at - 1 not in chosen and at + 1 not in chosen
            cost = estimate_tokens(phrases[at]) + gap * is_apart
            if cost <= left:
                chosen.add(at)
                left -= cost
            elif not chosen:
                return shorten(phrases[top].strip(), tokens)
    text = "".join(
        phrases[at] if at == 0 or at - 1 in chosen else _GAP + phrases[at] for at in sorted(chosen)
    )
    ending = "" if len(phrases) - 1 in chosen else _GAP
    return shorten((text + ending).strip(), tokens)
