"""The rows of other tables that go with a record into a JSON Lines export, and come back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BeforeValidator, Field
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
    Name,
    Observation,
    OptionalName,
    OptionalTime,
    Text,
    validate,
)
from oncall_memory.records.revisions import FIELDS, Actor, Change, masked_change
from oncall_memory.records.timeline import Event
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS

Item = TypeVar("Item", bound=Attached)


@dataclass(frozen=True)
class Attachment(Generic[Item]):
    """A table whose rows are exported under `name`. Its key is `incident_id` and perhaps `key`."""

    name: str
    table: Table
    shape: type[Item]
    key: str | None = None

    async def load(self, connection: AsyncConnection, ids: Iterable[str]) -> dict[str, list[Item]]:
        wanted = rows.among(self.table.c.incident_id, ids)
        query = select(self.table).where(wanted).order_by(*self.table.primary_key)
        found = defaultdict(list)
        for row in (await connection.execute(query)).mappings():
            item = self.shape.model_validate({**row, "at": row["at"].astimezone(UTC)})
            found[row["incident_id"]].append(item)
        return found

    def read(self, exported: Sequence[object]) -> list[Item]:
        """Check and mask the items of an export, which may have been edited."""
        try:
            items = [validate(self.shape, item).masked() for item in exported]
            return [validate(self.shape, dict(item)) for item in items]  # a mask can be longer
        except InputError as error:
            raise InputError(f"{self.name}.{error}", field=self.name) from None

    def newer(self, offered: Sequence[Item], known: Sequence[Item]) -> list[Item]:
        """Return the offered items that the ledger lacks, or has from an earlier time."""
        times = {self._key_of(item): item.changed_at for item in known}
        latest = {self._key_of(item): item for item in offered}
        return [
            item for key, item in latest.items() if key not in times or item.changed_at > times[key]
        ]

    async def store(
        self, connection: AsyncConnection, items: Mapping[str, Sequence[Item]], change: int
    ) -> None:
        stamp = {"change": change} if "change" in self.table.c else {}
        values = [{"incident_id": id, **stamp, **item.row()} for id in items for item in items[id]]
        if values:
            statement = insert(self.table)
            keys = self.table.primary_key.columns.keys()
            rest = {name: statement.excluded[name] for name in values[0] if name not in keys}
            await connection.execute(statement.on_conflict_do_update(None, keys, set_=rest), values)

    def _key_of(self, item: Item) -> object:
        return self.key and getattr(item, self.key)


def _parsed(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


class _Feedback(Attached):
    """Someone's verdict on whether the record was relevant to what they saw."""

    subject: Digest
    seen: Annotated[Observation, BeforeValidator(_parsed)]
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
