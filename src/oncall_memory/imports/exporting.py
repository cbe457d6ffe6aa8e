"""The ledger as a file: JSON Lines, which an import restores exactly, or CSV for a spreadsheet."""

import asyncio
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import IO, Any, Literal

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.imports.attachments import ATTACHMENTS
from oncall_memory.records import rows
from oncall_memory.records.models import ActionItem, Incident, Remedy
from oncall_memory.records.revisions import FIELDS
from oncall_memory.records.tables import incidents

COLUMNS = ("id", *FIELDS)

# A spreadsheet that splits at semicolons or tabs ignores our quotes, so a cell can start after any
# of those or a line end. Apostrophes already there are counted in, so that the guard can be undone.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"""(?='*(?:[^\S\t\r\n]|")*[=+\-@＝＋－＠])"""
_UNGUARDED = re.compile(_CELL_START + _FORMULA)
_GUARDED = re.compile(f"{_CELL_START}'{_FORMULA}")
_REMEDY = re.compile(r"^(WORKED|FAILED|MADE_WORSE|UNVERIFIED): ", re.MULTILINE)
_LISTS = {name for name, field in Incident.model_fields.items() if field.default == []}

Format = Literal["jsonl", "csv"]

_PAGE = 50  # records in memory at once

_Attached = Mapping[str, Mapping[str, Sequence[BaseModel]]]  # by name, then by incident


def guarded(cell: str) -> str:
    """With an apostrophe wherever a spreadsheet could start a formula."""
    return _UNGUARDED.sub(r"\1'", cell)


def unguarded(cell: str) -> str:
    return _GUARDED.sub(r"\1", cell)


def to_cell(name: str, value: object) -> str:
    """A list has an item to a line, or is JSON if it would not be read back from that."""
    text = as_text(value)
    if isinstance(value, list) and from_cell(name, text) != to_jsonable_python(value):
        return _json(value)
    return text


def from_cell(name: str, text: str) -> Any:
    """A field's value, still to be validated. Dates stay text."""
    if name == "extra":
        return _parsed(text, dict) or ({"extra": text} if text else {})
    if name == "retrospective":
        return text.casefold() == "true"
    if name not in _LISTS:
        return text
    if text.startswith(('["', "[{")) and (items := _parsed(text, list)):
        return items
    return list(_remedies(text)) if name == "remedies" else text.splitlines()


def as_text(value: object) -> str:
    """For people to read. Different values can give the same text."""
    match value:
        case None:
            return ""
        case list():
            return "\n".join(map(as_text, value))
        case Remedy():
            return f"{value.outcome}: {value.action}" + (f" ({value.note})" if value.note else "")
        case ActionItem():
            about = ", ".join(filter(None, [value.owner, value.url]))
            return f"{value.status}: {value.text}" + (f" ({about})" if about else "")
        case dict() | BaseModel():
            return _json(value) if value else ""
        case datetime():
            return value.isoformat()
        case bool():
            return str(value).lower()
    return str(value)


def _remedies(text: str) -> Iterator[dict[str, str | None]]:
    unmarked, *marked = _REMEDY.split(text)
    yield from ({"action": line} for line in unmarked.splitlines() if line.strip())
    for outcome, written in zip(marked[::2], marked[1::2], strict=True):
        action, note = _without_note(written.strip())
        yield {"action": action, "outcome": outcome, "note": note}


def _without_note(text: str) -> tuple[str, str | None]:
    """The note is in the brackets that close the text."""
    depth = 0
    for bracket in reversed(list(re.finditer(r"[()]", text)) if text.endswith(")") else []):
        depth += 1 if bracket[0] == ")" else -1
        if depth == 0:
            action, note = text[: bracket.start()], text[bracket.end() : -1]
            return (action[:-1], note) if action.endswith(" ") and note.strip() else (text, None)
    return text, None


def _json(value: object) -> str:
    return json.dumps(to_jsonable_python(value), ensure_ascii=False)


def _parsed(text: str, kind: type) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), kind):
            return value
    return None


async def write_export(connection: AsyncConnection, format: Format, file: IO[bytes]) -> None:
    """Every record, retired ones too, in the order of their ids."""

    def write(page: Sequence[Incident], attached: _Attached) -> None:
        for incident in page:
            line = _csv_line(incident) if format == "csv" else _json_line(incident, attached)
            file.write(line.encode())

    if format == "csv":  # the byte-order mark makes Excel read UTF-8
        file.write(_csv_row(COLUMNS).encode("utf-8-sig"))
    ids = sorted(await connection.scalars(select(incidents.c.id)))
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        found = await rows.load(connection, page)
        attached: dict[str, Any] = {}
        if format == "jsonl":
            attached["revisions"] = await rows.load_revisions(connection, page)
            attached |= {kind.name: await kind.load(connection, page) for kind in ATTACHMENTS}
        await asyncio.to_thread(write, [found[key].incident for key in page], attached)


def _json_line(incident: Incident, attached: _Attached) -> str:
    line = {"id": incident.id, **incident.model_dump(mode="json")}
    for name, by_incident in attached.items():
        if items := by_incident.get(incident.id):
            line[name] = [item.model_dump(mode="json") for item in items]
    # ASCII, so that no reader splits a line at U+2028 and no terminal obeys a control code.
    return json.dumps(line) + "\n"


def _csv_line(incident: Incident) -> str:
    return _csv_row(to_cell(name, getattr(incident, name)) for name in COLUMNS)


def _csv_row(cells: Iterable[str]) -> str:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL).writerow(map(guarded, cells))
    return row.getvalue()
