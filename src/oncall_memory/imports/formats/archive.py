"""Unpacks ZIP files, within limits. Nothing is written to disk."""

import io
import zlib
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile

from oncall_memory.errors import InputError

MAX_UNPACKED = 200_000_000  # bytes of the files that are read
MAX_MEMBERS = 20_000
# Text packs to about a fifth. A ZIP that grows far more would cost much more than its size shows.
_MOST_GROWTH = 50
_ALWAYS_UNPACKED = 20_000_000

# What `zipfile` raises for a damaged archive, a password, and a method that it lacks.
ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


def is_docx(data: bytes) -> bool:
    if not data.startswith(b"PK\x03\x04"):
        return False
    try:
        return "word/document.xml" in ZipFile(io.BytesIO(data)).namelist()
    except ZIP_ERRORS:
        return False


def check_size(unpacked: int, limit: int = MAX_UNPACKED) -> None:
    """Raise `InputError` if an archive would unpack to more than `limit` bytes."""
    if unpacked > limit:
        raise InputError(f"It may hold {limit // 10**6} MB of text at most, unpacked. Split it.")


def unpack(data: bytes, suffixes: Sequence[str]) -> list[tuple[str, bytes | None]]:
    """List a ZIP's files by name, each with its content if it has one of the suffixes.

    ZIPs inside it are opened too, one level deep, because Notion's exports are nested that way.
    """
    files: list[tuple[str, bytes | None]] = []
    unpacked = 0

    def members(packed: bytes, *, is_inner: bool) -> Iterator[tuple[str, bytes | None]]:
        nonlocal unpacked
        archive = ZipFile(io.BytesIO(packed))
        wanted = (*suffixes, *(() if is_inner else (".zip",)))
        listed = [m for m in archive.infolist() if not (m.is_dir() or _is_hidden(m.filename))]
        if len(files) + len(listed) > MAX_MEMBERS:
            raise InputError(f"A ZIP may hold {MAX_MEMBERS:,} files at most. Split it.")
        # `zipfile` reads no more of a file than the size that the archive declares.
        unpacked += sum(m.file_size for m in listed if m.filename.lower().endswith(wanted))
        check_size(unpacked)
        if unpacked > max(_ALWAYS_UNPACKED, _MOST_GROWTH * len(data)):
            raise InputError(
                f"This ZIP unpacks to {unpacked // 10**6} MB, over {_MOST_GROWTH} times its size. "
                "Unpack it yourself, and import the files."
            )
        for member in sorted(listed, key=lambda member: member.filename):
            name = member.filename
            if not name.lower().endswith(wanted):
                yield name, None
                continue
            with archive.open(member) as stream:
                content = stream.read(member.file_size)
            if name.lower().endswith(".zip"):
                yield from members(content, is_inner=True)
            else:
                yield name, content

    try:
        files.extend(members(data, is_inner=False))
    except InputError:
        raise
    except ZIP_ERRORS:
        raise InputError("This ZIP is damaged or has a password. Unpack it yourself.") from None
    return files


def _is_hidden(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(part.startswith((".", "~$")) and part != ".." for part in parts) or (
        "__MACOSX" in parts
    )
