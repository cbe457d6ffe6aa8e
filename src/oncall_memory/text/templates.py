"""Fold log lines that differ only in numbers, times and identifiers.

The work is done on the whole log at once, as bytes, with patterns that start with a literal.
A pattern applied line by line takes ten times as long.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

_DIGITS = b"0123456789"
# UTF-8 never uses these ten bytes, so they can stand in for the digits of a code.
_STAND_INS = bytes(range(0xF5, 0xFF))
_PROTECT = bytes.maketrans(_DIGITS, _STAND_INS)
_ZERO = bytes.maketrans(_DIGITS, b"0" * 10)

_IS = rb"""[\\"' ]{0,3}+[:=(\[#]?+[\\"' ]{0,3}+-?"""
_END = rb"(?![\w%]|[-.:/]\d| ?ms\b)"
_CODES = [
    re.compile(pattern + _END)
    for pattern in (
        rb"status" + _IS + rb"(\d{1,3})",
        rb"code(?<![dn].code)" + _IS + rb"(0x[0-9a-f]{1,8}|[a-z]{0,3}\d{1,6})",
        rb"err(?:no|or)?" + _IS + rb"(0x[0-9a-f]{1,8}|\d{1,5})",
        rb"exit(?:ed)?(?: with)?" + _IS + rb"(\d{1,3})",
        rb"signal" + _IS + rb"(\d{1,2})",
        rb"sqlstate" + _IS + rb"([0-9a-z]{5})",
        rb"http(?:/[\d.]{1,3})?" + _IS + rb"([1-5]\d\d)",
        rb" /[^ \n]*+ (?:-> )?([1-5]\d\d)",
        rb"returned ([1-5]\d\d)",
        rb"ora-(\d{5})",
    )
]
# Without a word in front, these may be statuses or just numbers; `_split_by_status` decides.
_STATUS = rb"20[0-6]|30[1-478]|40[0-9]|41[035]|42[29]|499|50[0-4]"
_BARE_STATUS = re.compile(rb"(?<![\w.-])(?:" + _STATUS + rb")(?![\w.:-])")
_NUMBER = re.compile(rb"\d[\dA-Za-z]*+(?:[-.:][\da-fA-F]++\b)*+")

_TAIL = re.compile(rb"0[0A-Za-z]*+(?:[-.:][0a-fA-F]++\b)*+")
_HEAD_BACKWARDS = re.compile(rb"0[0A-Za-z]*+(?:-[0a-f]{4,}+\b)*+")


@dataclass(slots=True)
class Group:
    """Log lines that differ only in numbers and ids, with the indexes of the first and last."""

    template: bytes
    first: int
    last: int
    count: int


def fold(lines: list[str]) -> list[Group]:
    """Group the log lines that differ only in numbers and ids, in order of first appearance."""
    raw = _encode("\n".join(lines))
    members: defaultdict[bytes, list[int]] = defaultdict(list)
    for position, shape in enumerate(_shapes(raw).split(b"\n")):
        members[shape].append(position)
    groups = [
        Group(shape, part[0], part[-1], len(part))
        for shape, positions in members.items()
        if shape.strip()
        for part in _split_by_status(positions, lines)
    ]
    return sorted(groups, key=lambda group: group.first)


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _shapes(raw: bytes) -> bytes:
    """Replace each word of a log that holds a digit with `0`, except status and error codes."""
    lower = raw.lower()
    marked = bytearray(raw)
    for pattern in _CODES:
        for match in pattern.finditer(lower):
            start, end = match.span(1)
            marked[start:end] = raw[start:end].translate(_PROTECT)
    # From a word's first digit to its end, then backwards to its start.
    tails_gone = _TAIL.sub(b"0", bytes(marked).translate(_ZERO))
    return _HEAD_BACKWARDS.sub(b"0", tails_gone[::-1])[::-1]


def _split_by_status(positions: list[int], lines: list[str]) -> list[list[int]]:
    """Split a group of similar log lines by HTTP status, if one of their columns holds that.

    `positions` and the lists returned are indexes into `lines`.
    """
    if len(positions) == 1:
        return [positions]
    sample = [_encode(lines[at]) for at in positions[:: max(1, len(positions) // 8)]]
    if not all(_BARE_STATUS.search(line) for line in sample):
        return [positions]
    rows = [_NUMBER.findall(line) for line in sample]
    columns = Counter(
        column for row in rows for column, cell in enumerate(row) if _BARE_STATUS.fullmatch(cell)
    )
    column = next((column for column, count in columns.items() if count == len(rows)), None)
    if column is None:
        return [positions]
    parts: defaultdict[bytes, list[int]] = defaultdict(list)
    for at in positions:
        cell = b"".join(_NUMBER.findall(_encode(lines[at]))[column : column + 1])
        parts[cell if len(cell) == 3 else b""].append(at)
    return list(parts.values())
