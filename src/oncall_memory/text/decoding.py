"""Bytes to text, in the encodings that editors, Windows and spreadsheets write."""

import codecs
import re
from typing import Any

from oncall_memory.errors import InputError

_SAMPLE = 65_536  # bytes
_MIXED_SCRIPTS = re.compile(r"[A-Za-z][\u0370-\u1dff\u2e80-\uffff]")
_FEW = 40  # bytes outside ASCII
_CLOSE = 0.5  # of the best guess's confidence


class NotTextError(InputError):
    """The bytes are not text in any encoding."""


def decode(data: bytes) -> str:
    """Decode bytes in their detected encoding, without a byte-order mark. Line ends are kept."""
    return decode_with_name(data)[0]


def decode_with_name(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Decode bytes, and return the text and the encoding, which is detected unless given.

    Undecodable bytes become U+FFFD.
    """
    encoding = codecs.lookup(encoding or _detected(data)).name
    return data.decode(encoding, "replace").lstrip("\ufeff"), encoding


def doubt_about(data: bytes, encoding: str) -> str | None:
    """Return a warning if the bytes could as well be in another encoding than the detected one."""
    words = [word for word in re.split(rb"[\s,;]+", data[:_SAMPLE]) if not word.isascii()]
    if encoding.startswith("utf") or not 0 < sum(b > 127 for w in words for b in w) < _FEW:
        return None
    import chardet

    guesses = chardet.detect_all(data, ignore_threshold=True, **_settings(data))
    close = (guess for guess in guesses if guess["confidence"] >= _CLOSE * guesses[0]["confidence"])
    rivals = [codecs.lookup(guess["encoding"]).name for guess in close if guess["encoding"]]
    for rival in sorted(rivals, key=lambda name: name != "cp1252"):  # by far the commonest
        for word in words:
            ours, theirs = (word.decode(name, "replace")[:40] for name in (encoding, rival))
            if ours != theirs and not _MIXED_SCRIPTS.search(theirs):
                return (
                    "It is not UTF-8, and has too few special letters to tell its encoding: "
                    f"{ours!r} was read as {encoding}, and is {theirs!r} in {rival}."
                )
    return None


def _settings(data: bytes) -> dict[str, Any]:
    import chardet

    return {
        "max_bytes": len(data) or 1,
        "prefer_superset": True,
        # The code pages of DOS and mainframes, and these escapes, win on short files by accident.
        "encoding_era": chardet.EncodingEra.MODERN_WEB,
        "exclude_encodings": ["ascii", "utf-7", "hz"],
    }


def _detected(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, **_settings(data))
    if found["encoding"]:
        return found["encoding"]
    # It also names none for a log in colours, and for a title that starts as BMP files do.
    unreadable = sum(map(data[:_SAMPLE].decode(errors="replace").count, "\0\ufffd"))
    if unreadable > max(2, len(data[:_SAMPLE]) // 20) or found["mime_type"] == "application/pdf":
        raise NotTextError(f"This is not text ({found['mime_type']}).")
    return "utf-8"
