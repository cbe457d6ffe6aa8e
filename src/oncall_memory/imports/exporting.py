"""The formats of an export: JSON Lines, which an import restores exactly, and CSV."""

import asyncio
import codecs
import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, Field, Json
from pydantic_core import to_jsonable_python
from sqlalchemy import Table, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.errors import InputError
from oncall_memory.imports.sources import Attached, Digest, RecordSource
from oncall_memory.imports.tables import sources
from oncall_memory.masking.secrets import mask
from oncall_memory.records import rows, tables
from oncall_memory.records.decisions import DecisionKind
from oncall_memory.records.intake import shortened
from oncall_memory.records.models import (
    ActionItem,
    Incident,
    Name,
    Observation,
    OptionalName,
    OptionalTime,
    Remedy,
    Text,
    validate,
)
from oncall_memory.records.revisions import FIELDS, Actor, Change, masked_change
from oncall_memory.records.timeline import Event
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS

COLUMNS = ("id", *FIELDS)

# A spreadsheet that splits at semicolons or tabs ignores our quotes, so a cell can start after any
# of those or a line end. Apostrophes already there are counted in, so that the guard can be undone.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"""(?='*(?:[^\S\t\r\n]|")*[=+\-@＝＋－＠])"""
_UNESCAPED_FORMULA = re.compile(_CELL_START + _FORMULA)
_ESCAPED_FORMULA = re.compile(f"{_CELL_START}'{_FORMULA}")
_REMEDY = re.compile(r"^(WORKED|FAILED|MADE_WORSE|UNVERIFIED): ", re.MULTILINE)
_LISTS = {name for name, field in Incident.model_fields.items() if field.default == []}

Format = Literal["jsonl", "csv"]
Item = TypeVar("Item", bound=Attached)

_PAGE = 50  # records in memory at once


def escape_formula(cell: str) -> str:
    """Escape a CSV cell with apostrophes, so that no spreadsheet runs it as a formula."""
    return _UNESCAPED_FORMULA.sub(r"\1'", cell)


def unescape_formula(cell: str) -> str:
    """Remove the apostrophes that `escape_formula` put into a cell."""
    return _ESCAPED_FORMULA.sub(r"\1", cell)


def to_cell(name: str, value: object) -> str:
    """Format an incident's field as a CSV cell.

    A list has one item on each line, or is written as JSON if that would not read back the same.
    """
    text = as_text(value)
    if isinstance(value, list) and from_cell(name, text) != to_jsonable_python(value):
        return _json(value)
    return text


def from_cell(name: str, text: str) -> Any:
    """Parse a CSV cell as a value of the incident's field `name`, without validating it.

    Dates stay text.
    """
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
    """Format a field's value for people to read. Different values can give the same text."""
    match value:
        case None:
            return ""
        case list():
            return "\n".join(map(as_text, value))
        case Remedy():
            return f"{value.outcome}: {value.with_note}"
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
    """Split a remedy's text, written as "action (note)", into the action and the note."""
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
    """Write every record to the file, retired ones too, in the order of their ids."""

    def write(page: Sequence[Incident], attached: Mapping[str, Any]) -> None:
        for incident in page:
            if format == "csv":
                file.write(_csv_row(to_cell(name, getattr(incident, name)) for name in COLUMNS))
                continue
            line = {"id": incident.id, **incident.model_dump(mode="json")}
            line |= {name: of[incident.id] for name, of in attached.items() if of.get(incident.id)}
            # ASCII, so that no reader splits a line at U+2028 and no terminal obeys a control code.
            file.write(json.dumps(to_jsonable_python(line)).encode() + b"\n")

    if format == "csv":  # the byte-order mark makes Excel read UTF-8
        file.write(codecs.BOM_UTF8 + _csv_row(COLUMNS))
    ids = sorted(await connection.scalars(select(tables.incidents.c.id)))
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        found = await rows.load(connection, page)
        attached: dict[str, Any] = {}
        if format == "jsonl":
            attached["revisions"] = await rows.load_revisions(connection, page)
            attached |= {kind.name: await kind.load(connection, page) for kind in ATTACHMENTS}
        await asyncio.to_thread(write, [found[key].incident for key in page], attached)


def _csv_row(cells: Iterable[str]) -> bytes:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL).writerow(map(escape_formula, cells))
    return row.getvalue().encode()


@dataclass(frozen=True)
class Attachment(Generic[Item]):
    """Exports and imports one table of rows that belong to incidents, such as timeline events."""

    name: str
    table: Table
    shape: type[Item]
    key: str | None = None

    async def load(self, connection: AsyncConnection, ids: Iterable[str]) -> dict[str, list[Item]]:
        """Load incidents' related rows, such as timeline events, grouped by incident id."""
        wanted = rows.among(self.table.c.incident_id, ids)
        query = select(self.table).where(wanted).order_by(*self.table.primary_key)
        found = defaultdict(list)
        for row in (await connection.execute(query)).mappings():
            item = self.shape.model_validate({**row, "at": row["at"].astimezone(UTC)})
            found[row["incident_id"]].append(item)
        return found

    def read(self, exported: Sequence[object]) -> list[Item]:
        """Validate exported rows, such as timeline events, and mask their secrets."""
        try:
            items = [validate(self.shape, item).masked() for item in exported]
            return [validate(self.shape, dict(item)) for item in items]  # a mask can be longer
        except InputError as error:
            raise InputError(f"{self.name}.{error}", field=self.name) from None

    def newer(self, offered: Sequence[Item], known: Sequence[Item]) -> list[Item]:
        """Return the imported rows (`offered`) that are new, or newer than the stored ones."""
        times = {self._key_of(item): item.changed_at for item in known}
        latest = {self._key_of(item): item for item in offered}
        return [
            item for key, item in latest.items() if key not in times or item.changed_at > times[key]
        ]

    async def store(
        self, connection: AsyncConnection, items: Mapping[str, Sequence[Item]], change: int
    ) -> None:
        """Insert or update incidents' related rows, such as timeline events, by incident id.

        `change` is the ledger's sequence number for the current write.
        """
        stamp = {"change": change} if "change" in self.table.c else {}
        values = [{"incident_id": id, **stamp, **item.row()} for id in items for item in items[id]]
        if values:
            statement = insert(self.table)
            keys = self.table.primary_key.columns.keys()
            rest = {name: statement.excluded[name] for name in values[0] if name not in keys}
            await connection.execute(statement.on_conflict_do_update(None, keys, set_=rest), values)

    def _key_of(self, item: Item) -> object:
        return self.key and getattr(item, self.key)


class _Feedback(Attached):
    """An exported vote on whether a past incident was relevant to a new report."""

    subject: Digest
    seen: Observation | Json[Observation]  # the table holds it as text
    relevant: bool
    author: OptionalName = None

    def masked(self) -> Self:
        seen = shortened(self.seen.masked(), REMEMBERED_LOG_TOKENS)
        return self.model_copy(update={"seen": dict(seen), "author": Actor(self.author).author})

    def row(self) -> dict[str, Any]:
        return dict(self) | {"seen": self.seen.model_dump_json()}


class _TimelineEvent(Attached):
    key: Digest
    number: int = Field(ge=0, lt=2**31)
    kind: str
    author: OptionalName = None
    text: Text
    logs: Text | None = None
    about: Text | None = None

    def masked(self) -> Self:
        validate(Event, dict(self))
        texts = {"text": mask(self.text), "logs": self.logs and mask(self.logs)}
        names = {"about": self.about and mask(self.about), "author": Actor(self.author).author}
        return self.model_copy(update=texts | names)


class _Decision(Attached):
    id: Digest
    kind: DecisionKind
    summary: Text
    changes: list[Change]
    details: dict[Name, bool | Digest | list[Digest]]
    author: OptionalName = None
    undone_at: OptionalTime = None
    undone_by: OptionalName = None

    @property
    def changed_at(self) -> datetime:
        return self.undone_at or self.at

    def masked(self) -> Self:
        if any(change.field not in (*FIELDS, "findings") for change in self.changes):
            raise InputError("changes: one names no field")
        names = {name: Actor(getattr(self, name)).author for name in ("author", "undone_by")}
        texts = {"summary": mask(self.summary), "changes": list(map(masked_change, self.changes))}
        return self.model_copy(update=names | texts)

    def row(self) -> dict[str, Any]:
        return self.model_dump()


SOURCES = Attachment("sources", sources, RecordSource, key="file_key")
ATTACHMENTS: Sequence[Attachment[Any]] = (
    Attachment("feedback", tables.feedback, _Feedback, key="subject"),
    Attachment("timeline", tables.events, _TimelineEvent, key="key"),
    Attachment("decisions", tables.decisions, _Decision, key="id"),
    SOURCES,
)
