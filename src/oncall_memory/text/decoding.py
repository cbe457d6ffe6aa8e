"""Bytes to text, in the encodings that editors, Windows and spreadsheets write."""

import codecs
import re

from oncall_memory.errors import InputError

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SIGNATURES = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a ZIP archive or an Office document",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office document",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF87a": "an image",
    b"GIF89a": "an image",
}
_SAMPLE = 65_536
# Bell, backspace and escape are left out: terminal logs are full of them.
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_AS_WINDOWS = "oncall-windows-1252"


class NotTextError(InputError):
    """The bytes are not text in any encoding."""


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def decode(data: bytes) -> str:
    """Read UTF-8, UTF-16 or UTF-32, else Windows-1252. Line ends are left as they are."""
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            raise NotTextError(f"This is {kind}, not text.")
    if wide := _wide_encoding(data):
        text = data.decode(wide, "replace")
    else:
        # Byte by byte, so that one line pasted from Windows does not garble a UTF-8 file.
        text = data.decode("utf-8", _AS_WINDOWS)
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > max(2, len(sample) // 20):
        raise NotTextError("This is binary data, not text.")
    return text.lstrip("\ufeff")


def _wide_encoding(data: bytes) -> str | None:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return name
    # Without a mark, UTF-16 shows in the zero bytes of its spaces, digits and Latin letters.
    sample = data[:_SAMPLE]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) // 20 and min(even, odd) * 10 <= max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
