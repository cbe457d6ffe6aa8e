"""Bytes to text, in the encodings that editors, Windows and spreadsheets write."""

import codecs

from oncall_memory.errors import InputError

_SAMPLE = 65_536  # bytes


class NotTextError(InputError):
    """The bytes are not text in any encoding."""


def decode(data: bytes) -> str:
    """The text, without a byte-order mark. Line ends are left as they are."""
    return decode_with_name(data)[0]


def decode_with_name(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and Python's name for its encoding, which is detected unless it is given.

    Bytes that the encoding lacks become U+FFFD.
    """
    encoding = codecs.lookup(encoding or _detected(data)).name
    return data.decode(encoding, "replace").lstrip("\ufeff"), encoding


def _detected(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        prefer_superset=True,
        # The code pages of DOS and mainframes, and these escapes, win on short files by accident.
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["ascii", "utf-7", "hz"],
    )
    if found["encoding"]:
        return found["encoding"]
    # It also names none for a log in colours, and for a title that starts as BMP files do.
    unreadable = sum(map(data[:_SAMPLE].decode(errors="replace").count, "\0\ufffd"))
    if unreadable > max(2, len(data[:_SAMPLE]) // 20) or found["mime_type"] == "application/pdf":
        raise NotTextError(f"This is not text ({found['mime_type']}).")
    return "utf-8"
