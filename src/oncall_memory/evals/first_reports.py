"""Reads a file of first incident reports, and looks up the stored incidents that they name."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path, PureWindowsPath
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field

from oncall_memory.errors import InputError
from oncall_memory.records.models import Incident, Observation, OptionalText, validate
from oncall_memory.text.decoding import decode

LARGEST_FILE = 50_000_000  # bytes
_SEPARATORS = re.compile(r"[\s,\ufeff]*")


def _as_names(value: object) -> object:
    names = [value] if isinstance(value, str | int) else value
    return [str(n) if type(n) is int else n for n in names] if isinstance(names, list) else names


Names = Annotated[list[str], BeforeValidator(_as_names)]


class FirstReport(Observation):
    """An incident's initial symptoms, as test input, with its true cause if that is given."""

    file: OptionalText = Field(default=None, description="Its own record: an id or a file's name.")
    mechanism: OptionalText = Field(default=None, description="Its cause, for a grader.")
    relevant: Names | None = Field(default=None, description="Records of the same failure.")


Report = TypeVar("Report", bound=Observation)


def read_reports(path: Path, shape: type[Report]) -> list[Report]:
    """Read incident reports from a JSON or JSON Lines file, validating each as a `shape`."""
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE // 1_000_000} MB.")
    return parse_reports(decode(path.read_bytes()), str(path), shape)


def parse_reports(text: str, name: str, shape: type[Report]) -> list[Report]:
    """Parse incident reports from JSON Lines or a JSON array, validating each as a `shape`.

    An invalid one raises an `InputError` with the file's `name` and the line number.
    """
    reports: list[Report] = []
    decoder, end = json.JSONDecoder(), 0
    while (gap := _SEPARATORS.match(text, end)) and (start := gap.end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
            reports += (validate(shape, one) for one in (value if type(value) is list else [value]))
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}: not JSON ({error.msg}).") from None
        except InputError as error:
            line = text.count("\n", 0, start) + 1
            raise InputError(f"{name}, line {line}: {error}.") from None
        except (RecursionError, ValueError):
            raise InputError(f"{name} holds JSON that is too deep or too long to read.") from None
    if not reports:
        raise InputError(f"{name} holds no reports.")
    return reports


def find_records(names: Iterable[str], history: Collection[Incident]) -> dict[str, str | None]:
    """Look up incidents by id or source file name, and map each name to an id or None."""
    ids = {incident.id for incident in history}
    files = {one.id: _file_name(one.source_url) for one in history if one.source_url}
    counts = Counter(files.values())
    by_key = {name: id for id, name in files.items() if counts[name] == 1}
    by_key |= {id.casefold(): id for id in ids}
    return {name: name if name in ids else _id_of(name, by_key) for name in names}


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name.casefold()  # either kind of slash


def _id_of(name: str, by_key: dict[str, str]) -> str | None:
    """Find an incident's id by its file name, or else by the longest id that starts `name`."""
    key = _file_name(name)
    if "." not in key and " " not in key:  # an id, and PM-1-b is not PM-1
        return by_key.get(key)
    ends = [match.start() for match in re.finditer(r"[\W_]|$", key)]
    return next((by_key[key[:end]] for end in reversed(ends) if key[:end] in by_key), None)
