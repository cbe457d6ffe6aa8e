"""The services' log files: private, bounded in size, and the source of a failure's reason."""

import os
import re
import shutil
from pathlib import Path
from typing import BinaryIO

MAX_BYTES = 10_000_000

_ERROR_LINE = re.compile(
    r"\w(Error|Exception): |\b(FATAL|PANIC|ERROR|[Ee]rror):|error while loading"
)
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f]")
_URL_PASSWORD = re.compile(r"(://[^:/@\s]+):[^@\s]+@")


def open_log(path: Path) -> BinaryIO:
    """Open a log for appending, readable only by its owner."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab")


def size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def rotate(path: Path) -> None:
    """Move a large log's text to a `.1` file. It copies, because the service holds the log open."""
    if size(path) > MAX_BYTES:
        shutil.copy(path, path.with_name(path.name + ".1"))
        os.truncate(path, 0)


def reason(path: Path, since: int = 0) -> str:
    """Return the log's last error after byte `since`, with no passwords, or an empty string."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(since, size(path) - 20_000))
        text = _CONTROL.sub("", file.read().decode(errors="replace"))
    troubles = [line.strip() for line in text.splitlines() if _ERROR_LINE.search(line)]
    return _URL_PASSWORD.sub(r"\1:***@", troubles[-1])[:400] if troubles else ""
