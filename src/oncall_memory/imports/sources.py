"""Who said it: the files that a record came from, and whose word each field is."""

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
from oncall_memory.records.models import FrozenModel, Incident, Name, OptionalName, Text, Title
from oncall_memory.records.revisions import AUTOMATIC_KINDS, FIELDS, Revision

# Keys of `Source.said` beside the fields: a row's running number, and its date as it was written.
NUMBER, DATED = "#number", "#dated"

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where an importer read a record, and what it knows beyond the record. Not yet masked."""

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
    """A row of another table that belongs to a record, as an export holds it."""

    at: Annotated[AwareDatetime, Field(gt=datetime(1971, 1, 1, tzinfo=UTC))]

    @property
    def changed_at(self) -> datetime:
        """The time by which the newer of two copies is known."""
        return self.at

    def masked(self) -> Self:
        raise NotImplementedError

    def row(self) -> dict[str, Any]:
        return dict(self)


class Source(Attached):
    """What one file last said of a record."""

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

    def masked(self) -> Self:
        names = {"file": mask(self.file), "sheet": self.sheet and mask(self.sheet)}
        lines = list(map(mask, self.boilerplate))
        return self.model_copy(update={**names, "key": masked_id(self.key), "boilerplate": lines})


class FieldSource(FrozenModel):
    kind: Literal["person", "file", "alert"] = Field(description="More kinds may be added.")
    name: str | None = Field(description="The person, or the place in a file, if it is known.")
    at: datetime


class FileSource(FrozenModel):
    place: str = Field(description="The file, with its sheet and line.")
    at: datetime = Field(description="When it last said something new.")


class Provenance(FrozenModel):
    """Where a record came from."""

    files: list[FileSource]
    fields: dict[str, FieldSource] = Field(description="For each field that is not blank.")


def place_name(file: str, sheet: str | None, line: int | None) -> str:
    """Such as `log.xlsx[2025]:12`."""
    return file + (f"[{sheet}]" if sheet else "") + (f":{line}" if line else "")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def digests(incident: Incident) -> dict[str, str]:
    """Of each field that is not blank. The record must be masked: a digest confirms a guess."""
    values = incident.model_dump(mode="json", include=set(FIELDS))
    return {name: digest(value) for name, value in values.items() if value}


def persons_fields(entry: Entry, revisions: Sequence[Revision]) -> frozenset[str]:
    """What a person changed, and what stands as they gave it in a record that they created.

    `revisions` may be left empty for a record that an import created.
    """
    if not revisions or revisions[0].kind in AUTOMATIC_KINDS:
        return entry.corrected
    changed = {change.field for revision in revisions for change in revision.changes}
    given = {name for name in FIELDS if getattr(entry.incident, name)} - changed
    # Opening an incident is no claim that it will stay open.
    return entry.corrected | (given - {"status"} if entry.incident.status == "open" else given)


def provenance(
    entry: Entry, revisions: Sequence[Revision], sources: Sequence[Source]
) -> Provenance:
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
    return Provenance(files=[FileSource(place=s.place, at=s.at) for s in sources], fields=fields)
