"""Types and checks, such as whether a value looks random, that the secret finders share.

Every pattern in this package either consumes what it reads or reads a bounded stretch, which keeps
masking linear. Most start with a literal, which the regex engine skips to at memory speed.
"""

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int, str]  # start, end, kind
# Takes a text and its lower-case twin, which has the same length.
Finder = Callable[[str, str], Iterator[Span]]

PLACEHOLDER = re.compile(r"\[MASKED:[a-z_]+\]")

_LONG_RUN = re.compile(r"[A-Za-z0-9+]{12,}")
_WORDS = re.compile(r"(?:[A-Z]{0,4}[a-z]{2,}+)++[A-Z]{0,4}|[A-Z]++")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RESOURCE_NAME = re.compile(r"[a-z0-9]+(?:[-/.][a-z0-9]+)+|[A-Za-z]+(?:\.[A-Za-z]+)+")


def has_letter_and_digit(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def looks_random(value: str) -> bool:
    """Whether a value has a long run of characters that looks machine-generated, as in a token."""
    return any(not (run.isdigit() or _WORDS.fullmatch(run)) for run in _LONG_RUN.findall(value))


def looks_like_password(value: str) -> bool:
    """Whether a value looks like a password, such as `hunter2`, and not a word or a name."""
    if _UUID.fullmatch(value):
        return True
    return len(value) >= 6 and has_letter_and_digit(value) and not _RESOURCE_NAME.fullmatch(value)


def reversed_before(text: str, position: int, reach: int) -> str:
    """Return up to `reach` characters before `position`, reversed, for matching backwards."""
    return text[max(0, position - reach) : position][::-1]
