"""Read a file of labelled reports, and find the incidents that it names."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import BeforeValidator, ValidationError

from oncall_memory.errors import InputError
from oncall_memory.incidents import Incident, Observation
from oncall_memory.text import decode

_LARGEST_FILE = 50_000_000  # bytes
_NAMES_SHOWN = 3
_SEPARATORS = re.compile(r"[\s,]*")


def _as_names(value: object) -> object:
    names = [value] if isinstance(value, str | int) else value
    return [str(n) if type(n) is int else n for n in names] if isinstance(names, list) else names


class Page(Observation):
    """A report, with the incidents that are the same failure: none, if it is new."""

    relevant: Annotated[list[str], BeforeValidator(_as_names)]
    corpus: str | None = None


def read_pages(path: Path, corpus: str | None = None) -> list[Page]:
    """One JSON object a line, or a JSON array. A fault in any stops all, and names its line."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path} is larger than {_LARGEST_FILE // 1_000_000} MB.")
        text = decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    pages: list[Page] = []
    for position, value in _values(text, path):
        try:
            pages += map(Page.model_validate, value if isinstance(value, list) else [value])
        except ValidationError as error:
            problem, line = error.errors()[0], text.count("\n", 0, position) + 1
            field = ".".join(map(str, problem["loc"])) or "a report"
            raise InputError(f"{path}, line {line}: {field}: {problem['msg']}.") from None
    if not pages:
        raise InputError(f"{path} holds no reports.")
    if not (chosen := [page for page in pages if corpus in (None, page.corpus)]):
        known = ", ".join(sorted({page.corpus for page in pages if page.corpus})) or "none"
        raise InputError(f"{path} has no report of the corpus {corpus}. Its corpora: {known}.")
    return chosen


def match_to_history(
    pages: Sequence[Page], history: Collection[Incident]
) -> tuple[list[Page], list[str]]:
    """The pages with `relevant` as ids, and notes on what the history lacks.

    A page none of whose incidents is there is left out, since it could only miss.
    """
    ids = {incident.id for incident in history}
    by_key = _by_file(history) | {id.casefold(): id for id in ids}
    found = {
        name: name if name in ids else _id_of(name, by_key) for p in pages for name in p.relevant
    }
    matched = [
        page.model_copy(update={"relevant": list(dict.fromkeys(relevant))})
        for page in pages
        if (relevant := [id for name in page.relevant if (id := found[name])]) or not page.relevant
    ]
    notes = []
    if missing := [name for name, id in found.items() if id is None]:
        more = f" and {len(missing) - _NAMES_SHOWN:,} more" if len(missing) > _NAMES_SHOWN else ""
        notes.append(
            f"Not among the resolved incidents: {', '.join(missing[:_NAMES_SHOWN])}{more}."
        )
    if left_out := len(pages) - len(matched):
        notes.append(f"Reports left out, since none of their incidents is there: {left_out:,}.")
    if left_out and not any(page.relevant for page in matched):
        raise InputError(f"{notes[0]} Import the history first, and name incidents by their ids.")
    return matched, notes


def _values(text: str, path: Path) -> Iterator[tuple[int, object]]:
    decoder, position = json.JSONDecoder(), 0
    while (gap := _SEPARATORS.match(text, position)) and (start := gap.end()) < len(text):
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path} holds JSON that is too deep or too long to read.") from None
        yield start, value


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name.casefold()  # either kind of slash


def _by_file(history: Collection[Incident]) -> dict[str, str]:
    """Ids by the name of their source, where no other record's has that name."""
    files = {one.id: _file_name(one.source_url) for one in history if one.source_url}
    counts = Counter(files.values())
    return {name: id for id, name in files.items() if counts[name] == 1}


def _id_of(name: str, by_key: dict[str, str]) -> str | None:
    """By its file's name, or else by the longest id that the name starts with."""
    key = _file_name(name)
    if "." not in key and " " not in key:  # an id, and PM-1-b is not PM-1
        return by_key.get(key)
    ends = [match.start() for match in re.finditer(r"[\W_]|$", key)]
    return next((by_key[key[:end]] for end in reversed(ends) if key[:end] in by_key), None)
