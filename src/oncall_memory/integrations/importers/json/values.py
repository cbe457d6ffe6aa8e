"""The records of a JSON or JSON Lines file, each with the line that it starts on."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from oncall_memory.integrations.importers.batch import SourceFile

_WRAPPERS = ("incidents", "issues", "records", "items", "result", "results", "data", "rows")
_GAP = re.compile(r"[\s,\x1e\ufeff]*")
_OPENING = re.compile(r'\s*(?:\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$')
_TOO_DEEP = "This is not usable JSON: it is nested too deeply, or a number is too long."
# Not strict, since people paste logs with raw tabs; NaN is how pandas writes an empty cell.
_decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def is_json(file: SourceFile) -> bool:
    return bool(_OPENING.match(file.text)) or file.suffix in (".json", ".jsonl", ".ndjson")


def json_values(text: str, file: SourceFile) -> list[tuple[int, Any]]:
    """What cannot be parsed is refused, and the rest is returned."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if _one_a_line(lines):
        return list(_by_line(lines, file))
    values, line, counted = [], 1, 0
    try:
        for position, value in _stream(text):
            line, counted = line + text.count("\n", counted, position), position
            values.append((line, value))
    except json.JSONDecodeError as error:
        file.refuse(error.lineno, f"{_invalid(error)} The rest of the file was not read.")
    except (RecursionError, ValueError):
        file.refuse(line, _TOO_DEEP)
    return values


def _one_a_line(lines: list[str]) -> bool:
    filled = [line.strip() for line in lines if line.strip()]
    whole = sum(line.startswith("{") and line.endswith("}") for line in filled)
    if not filled or re.search(r"[\[{,]$", filled[0]) or filled[0].startswith("[{"):
        return whole > 0 and whole * 2 > len(filled)
    return whole > 0


def _by_line(lines: list[str], file: SourceFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, start=1):
        if line.strip() in ("[", "]") or line.lstrip().startswith(("#", "//")):
            continue
        try:
            yield from [(number, value) for _, value in _stream(line)]
        except json.JSONDecodeError as error:
            file.refuse(number, _invalid(error))
        except (RecursionError, ValueError):
            file.refuse(number, _TOO_DEEP)


def _stream(text: str) -> Iterator[tuple[int, Any]]:
    """Values one after another, as `jq` and paged downloads write them, with lists unpacked."""
    position = _skip(text, 0)
    while position < len(text):
        if text[position] == "[":
            end = yield from _elements(text, position)
        else:
            value, end = _decoder.raw_decode(text, position)
            if wrapper := _wrapper(value):
                yield from _elements(text, _member(text, position, wrapper))
            else:
                yield position, value
        position = _skip(text, end)


def _elements(text: str, position: int) -> Generator[tuple[int, Any], None, int]:
    position = _skip(text, position + 1)
    while not text.startswith("]", position):
        value, end = _decoder.raw_decode(text, position)
        yield position, value
        position = _skip(text, end)
    return position + 1


def _wrapper(value: object) -> str | None:
    if not isinstance(value, dict) or "title" in value:
        return None
    lists = (key for key in value if key.lower() in _WRAPPERS and isinstance(value[key], list))
    return next(lists, None)


def _member(text: str, position: int, wanted: str) -> int:
    """Where the list under `wanted` starts, in the valid object at `position`."""
    position += 1
    while True:
        key, position = _decoder.raw_decode(text, _skip(text, position))
        position = _skip(text, text.index(":", position) + 1)
        if key == wanted and text[position] == "[":
            return position
        position = _decoder.raw_decode(text, position)[1]


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _invalid(error: json.JSONDecodeError) -> str:
    return f"This is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
