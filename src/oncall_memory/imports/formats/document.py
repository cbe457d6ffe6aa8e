"""The Markdown document that every format is converted to, and what the converters share."""

import re
from dataclasses import dataclass
from itertools import accumulate

from oncall_memory.errors import InputError

MAX_NESTING = 30
# CSS that hides text or strikes it out.
UNSEEN_STYLE = re.compile(
    r"(?i)line-through|display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*all"
)


@dataclass(frozen=True)
class ConvertedFile:
    """A file converted to Markdown."""

    markdown: str
    kind: str  # what it was read as, for the user
    title: str = ""  # from outside the text; it counts only if no heading gives one
    address: str | None = None  # of the page that it was saved from
    warning: str | None = None


def is_pdf(data: bytes) -> bool:
    return data[:1_024].lstrip(b"\xef\xbb\xbf\r\n\t ").startswith(b"%PDF-")


def check_nesting(text: str, opening: str, closing: str, what: str) -> None:
    """Raise `InputError` if markup is nested so deeply that it would stall a parser.

    `opening` and `closing` are regular expressions for its tags. `what` names them in the error.
    """
    marks = re.finditer(f"({opening})|{closing}", text, re.IGNORECASE)
    depths = accumulate((1 if mark[1] else -1 for mark in marks), lambda a, b: max(0, a + b))
    if any(depth > MAX_NESTING for depth in depths):
        raise InputError(f"Its {what} are nested over {MAX_NESTING} deep, or are not closed.")


def escaped(text: str) -> str:
    """Escape plain text, so that Markdown reads it as it is."""
    return re.sub(r"[\\`*_<>\[\]#|~&]", r"\\\g<0>", text)
