"""What every format is turned into."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Document:
    markdown: str
    kind: str  # what it was read as, for the user
    title: str = ""  # from outside the text; it counts only if no heading gives one
    address: str | None = None  # of the page that it was saved from
    warning: str | None = None


def is_pdf(data: bytes) -> bool:
    return data[:1_024].lstrip(b"\xef\xbb\xbf\r\n\t ").startswith(b"%PDF-")


def escaped(text: str) -> str:
    """Plain text that Markdown reads as it is."""
    return re.sub(r"[\\`*_<>\[\]#|~&]", r"\\\g<0>", text)
