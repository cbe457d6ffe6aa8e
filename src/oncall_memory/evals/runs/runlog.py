"""The files of a run folder: JSON replaced atomically, and JSON Lines that are only appended to."""

import json
import mmap
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import FileLock
from pydantic import ValidationError

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.evals.runs.upgrade import upgrade
from oncall_memory.records.models import FrozenModel

FORMAT_VERSION = 2

MANIFEST = "manifest.json"
RESULTS = "results.jsonl"
JUDGEMENTS = "judgements.jsonl"
REQUESTS = "requests.jsonl"
REPLIES = "replies.jsonl"
PROGRESS = "progress.json"
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"

_LOCK = ".append.lock"


class VersionedModel(FrozenModel):
    """Base of what is saved as a JSON file or line, with the version of its format."""

    format_version: int = FORMAT_VERSION


R = TypeVar("R", bound=VersionedModel)


def write_bytes(path: Path, data: bytes) -> None:
    """Write a file atomically, so that a reader or a crash never sees it half written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, record: VersionedModel) -> None:
    write_bytes(path, _encode(record, indent=2))


def write_lines(path: Path, records: Iterable[VersionedModel]) -> None:
    write_bytes(path, b"".join(map(_encode, records)))


def append_lines(path: Path, *records: VersionedModel) -> None:
    """Append a line of JSON for each record. Safe between processes, and after a crash."""
    append_bytes(path, b"".join(map(_encode, records)))


def append_bytes(path: Path, data: bytes) -> None:
    """Append JSON lines to a file under a lock, first repairing a half-written last line."""
    with FileLock(path.with_name(_LOCK)), path.open("a+b") as file:
        _mend_tail(file)
        file.write(data)


def read_json(path: Path, shape: type[R]) -> R:
    try:
        return _decode(path.read_bytes(), shape, str(path))
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"{path.parent} has no {path.name}: is it a run folder?") from None


def read_if_exists(path: Path, shape: type[R]) -> R | None:
    return read_json(path, shape) if path.exists() else None


def read_lines(path: Path, shape: type[R]) -> Iterator[R]:
    """Read a JSON Lines file, if it exists. A partial last line is skipped; other damage raises."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.strip() and (line.endswith(b"\n") or _is_whole(line)):
                yield _decode(line, shape, f"{path}, line {number},")


def _encode(record: VersionedModel, indent: int | None = None) -> bytes:
    text = json.dumps(record.model_dump(mode="json"), ensure_ascii=False, indent=indent)
    # A model's reply may hold half a surrogate pair, which UTF-8 cannot carry.
    return text.encode("utf-8", "replace") + b"\n"


def _decode(data: bytes, shape: type[R], where: str) -> R:
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError(f"{where} is not valid JSON.") from None
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{where} has no format_version, so no run wrote it.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{where} has format {version}, and this release reads up to format "
            f"{FORMAT_VERSION}. Upgrade oncall-memory to open it."
        )
    try:
        return shape.model_validate(upgrade(shape.__name__, fields) if version == 1 else fields)
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{where} is damaged.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise InputError(f"{where} is damaged. {field}: {problem['msg']}") from None


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _mend_tail(file: BinaryIO) -> None:
    """Repair a JSON Lines file after a crash: add a missing newline, or drop a partial line."""
    if not file.seek(0, os.SEEK_END):
        return
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"\n") + 1
        last = data[start:]
    if _is_whole(last):
        file.write(b"\n")
    elif last:
        file.truncate(start)
