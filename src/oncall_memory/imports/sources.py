"""Tracks the files that a record came from, and who gave each of its fields."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field

from oncall_memory.masking.secrets import mask
from oncall_memory.records.entries import Entry
from oncall_memory.records.intake import masked_id
from oncall_memory.records.models import (
    MAX_NAME,
    MAX_TITLE,
    FrozenModel,
    Incident,
    Name,
    OptionalName,
    Text,
    Title,
)
from oncall_memory.records.revisions import AUTOMATIC_KINDS, FIELDS, Revision

# Keys of `RecordSource.said` beside the fields: a row's running number, and its date as written.
NUMBER, DATED = "#number", "#dated"

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The file, sheet and line where an imported incident was read, and how it was read.

    Secrets in it are not yet masked.
    """

    file: str = ""  # as the user named it; without one, no source is kept
    file_key: str = ""  # the same at every import of this file
    sheet: str | None = None
    line: int | None = None
    made_id: str | None = None  # the id that the importer made up, if the file gives none
    whole_id: str = ""  # of a document with several incidents, had it been read as one
    local_id: bool = False  # the file gives an id, which another file may use for another incident
    number: str = ""
    dated: str = ""
    assumed_service: bool = False  # from an option, not from the file
    boilerplate: frozenset[str] = frozenset()  # the lines that it was read without
    export: Literal["jsonl", "csv"] | None = None  # it is one of our own
    attached: Mapping[str, Sequence[object]] = field(default_factory=dict)  # revisions and the like

    @property
    def place(self) -> str:
        return place_name(self.file, self.sheet, self.line)


class Attached(FrozenModel):
    """A database row that is exported along with its incident, such as a timeline event."""

    at: Annotated[AwareDatetime, Field(gt=datetime(1971, 1, 1, tzinfo=UTC))]

    @property
    def changed_at(self) -> datetime:
        """When this row last changed. An import keeps the later of two copies."""
        return self.at

    def masked(self) -> Self:
        raise NotImplementedError

    def row(self) -> dict[str, Any]:
        """Return this exported item, such as a timeline event, as database column values."""
        return dict(self)


class RecordSource(Attached):
    """The file that an incident was imported from, with a hash of each imported field."""

    file_key: Digest
    file: Title
    sheet: OptionalName = None
    line: int | None = Field(default=None, ge=0, lt=2**31)
    key: Name  # the record's id as it was read, which need not be its id in the ledger
    stated: bool  # the file gave that id
    said: dict[Annotated[str, Field(pattern=r"^#?\w{1,40}$")], Digest]  # by field
    # Lines that the file shared with many others. Imported alone, it could not show them to be.
    boilerplate: list[Text] = []

    @property
    def place(self) -> str:
        return place_name(self.file, self.sheet, self.line)

    @property
    def location(self) -> tuple[str, str | None, int | None]:
        """The file, sheet and line at which the record was read."""
        return self.file_key, self.sheet, self.line

    def masked(self) -> Self:
        names = {"file": mask(self.file), "sheet": self.sheet and mask(self.sheet)}
        lines = list(map(mask, self.boilerplate))
        return self.model_copy(update={**names, "key": masked_id(self.key), "boilerplate": lines})


class FieldSource(FrozenModel):
    """The person, file or alert that last set one field of an incident."""

    kind: Literal["person", "file", "alert"] = Field(description="More kinds may be added.")
    name: str | None = Field(description="The person, or the place in a file, if it is known.")
    at: datetime


class FileSource(FrozenModel):
    """A file that a record was imported from."""

    place: str = Field(description="The file, with its sheet and line.")
    at: datetime = Field(description="When it last said something new.")


class RecordSources(FrozenModel):
    """An incident's source files, and the person, file or alert that set each field."""

    files: list[FileSource]
    fields: dict[str, FieldSource] = Field(description="For each field that is not blank.")


def place_name(file: str, sheet: str | None, line: int | None) -> str:
    """Format a location in a file, such as `log.xlsx[2025]:12`."""
    return file + (f"[{sheet}]" if sheet else "") + (f":{line}" if line else "")


def digest(value: object) -> str:
    """Hash a JSON value into 12 characters."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def source_of(masked: Incident, origin: Origin, read_id: str) -> RecordSource:
    """Record which file an incident was imported from, with a hash of each imported field.

    `masked` is the incident with its secrets masked, and `read_id` its id before masking.
    """
    said = digests(masked)
    said |= {k: digest(v) for k, v in ((NUMBER, origin.number), (DATED, origin.dated)) if v}
    if origin.assumed_service:
        said.pop("service", None)
    renamed = origin.made_id not in (None, read_id)  # another record of the import had it
    return RecordSource(
        at=datetime.now(UTC),
        file_key=digest(origin.file_key),
        file=mask(origin.file)[-MAX_TITLE:].strip() or "-",
        sheet=origin.sheet and mask(origin.sheet)[:MAX_NAME],
        line=origin.line,
        key=(renamed and masked_id(origin.made_id)) or masked.id,
        stated=origin.made_id is None,
        said=said,
        boilerplate=sorted(map(mask, origin.boilerplate)),
    )


def digests(incident: Incident) -> dict[str, str]:
    """Hash each filled field of an incident, by name.

    Mask the incident first, because a hash lets someone confirm a guessed secret.
    """
    values = incident.model_dump(mode="json", include=set(FIELDS))
    return {name: digest(value) for name, value in values.items() if value}


def fields_set_by_people(entry: Entry, revisions: Sequence[Revision]) -> frozenset[str]:
    """Return the names of an incident's fields that a person, and not an import, set.

    `revisions` may be left empty for an incident that an import created.
    """
    if not revisions or revisions[0].kind in AUTOMATIC_KINDS:
        return entry.corrected
    changed = {change.field for revision in revisions for change in revision.changes}
    given = {name for name in FIELDS if getattr(entry.incident, name)} - changed
    # Opening an incident is no claim that it will stay open.
    return entry.corrected | (given - {"status"} if entry.incident.status == "open" else given)


def sources_of(
    entry: Entry, revisions: Sequence[Revision], sources: Sequence[RecordSource]
) -> RecordSources:
    """Work out which file, alert or person last set each field of a record."""
    latest = {change.field: revision for revision in revisions for change in revision.changes}
    sources = sorted(sources, key=lambda source: source.at)
    fields = {}
    for name, value in digests(entry.incident).items():
        revision = latest.get(name, revisions[0])
        if revision.kind == "alerted":
            fields[name] = FieldSource(kind="alert", name=None, at=revision.at)
        elif revision.kind in AUTOMATIC_KINDS:
            place = next((s.place for s in sources if s.said.get(name) == value), None)
            fields[name] = FieldSource(kind="file", name=place, at=revision.at)
        else:
            fields[name] = FieldSource(kind="person", name=revision.author, at=revision.at)
    return RecordSources(files=[FileSource(place=s.place, at=s.at) for s in sources], fields=fields)
