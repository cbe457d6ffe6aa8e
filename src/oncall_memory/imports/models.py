"""What an import is told, and what it found."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from oncall_memory.imports.fields import SYNONYMS
from oncall_memory.imports.sources import Origin, place_name
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import FrozenModel, Incident, OptionalName

DateOrder = Literal["dmy", "mdy"]

# What a notice advises, in the command's terms and in those of the API and the web app.
_ADVICE = {
    "date_order": ("Give --date-order dmy or --date-order mdy.", "Choose the date order."),
    "timezone": ("Give --timezone.", "Set the time zone."),
    "title": ("Name one with --column title=HEADER.", "Name it in the columns, as title."),
    "outcome": ("--column outcome= ignores the column.", "Or map outcome to no column."),
    "encoding": ("Give --encoding.", "Set the encoding."),
    "sheets": ("--sheet names the sheets to read.", "Choose it among the sheets to read it."),
}
HINTS = {name: for_command for name, (for_command, _) in _ADVICE.items()}


class ReadOptions(FrozenModel):
    service: OptionalName = Field(default=None, description="For records that name no service.")
    date_order: DateOrder | None = Field(
        default=None, description="How to read 03/04/2026 where the file does not settle it."
    )
    timezone: str = Field(default="UTC", description="The IANA zone of times written without one.")
    columns: dict[str, str] = Field(
        default={}, description="Record field to column header, such as title: Headline."
    )
    encoding: str | None = Field(default=None, description="Of text files. Default: detected.")
    sheets: list[str] = Field(
        default=[], description="The sheets to read. Default: those that list incidents."
    )
    leave_out: list[str] = Field(
        default=[], description="Files, sheets, ids or rows: 12, 12-20 or log.xlsx[2025]:12."
    )
    known_services: list[str] = Field(default=[], description="Names to propose services from.")
    accept_services: bool = Field(default=False, description="Apply the proposed services.")
    services: dict[str, OptionalName] = Field(
        default={}, description="By incident id: services confirmed one by one after a preview."
    )

    @field_validator("columns")
    @classmethod
    def _known_fields(cls, columns: dict[str, str]) -> dict[str, str]:
        named = {re.sub(r"[\s-]+", "_", k.strip().lower()): v for k, v in columns.items()}
        if not set(named) <= set(SYNONYMS):
            raise ValueError(f"a column can be mapped to {', '.join(SYNONYMS)}")
        return named

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        name = (name or "").strip()
        try:
            b"\xff".decode(name or "utf-8", "replace")
        except (LookupError, ValueError):
            raise ValueError("unknown encoding; use a name such as cp1251 or shift_jis") from None
        return name or None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("unknown time zone; use a name such as Europe/Berlin") from None
        return name


class Notice(FrozenModel):
    """Something to tell the user about a place in a file. The reason holds no secrets."""

    file: str
    sheet: str | None = None
    line: int | None = None
    reason: str

    @classmethod
    def at(cls, origin: Origin, reason: str) -> Self:
        sheet = origin.sheet and mask(origin.sheet)
        return cls(file=origin.file, sheet=sheet, line=origin.line, reason=reason)

    def without_flags(self) -> Self:
        """For those who do not use the command."""
        reason = self.reason
        for for_command, for_others in _ADVICE.values():
            reason = reason.replace(for_command, for_others)
        return self.model_copy(update={"reason": reason})

    def __str__(self) -> str:
        return f"{place_name(self.file, self.sheet, self.line)}: {self.reason}"


class TableReading(FrozenModel):
    """How a CSV file, a sheet or a list of JSON objects was read."""

    file: str
    sheet: str | None
    read: bool
    columns: dict[str, str] = Field(description="Record field to column header.")
    unused_columns: list[str] = Field(description="They are filled, and were not imported.")

    @property
    def names(self) -> list[str]:
        """By which an option may name the sheet."""
        files = (self.file, PurePath(self.file).name)
        return [self.sheet, *(place_name(f, self.sheet, None) for f in files)] if self.sheet else []


def cause_of(record: Incident) -> str | None:
    """As it is stated, or else as it was found in the write-up."""
    return record.root_cause or next((f.quote for f in record.findings if f.kind == "cause"), None)


def fix_of(record: Incident) -> str | None:
    """What worked, or else what may have."""
    fixes = [r.action for r in record.remedies if r.outcome == "WORKED"]
    fixes += [r.action for r in record.remedies if r.outcome == "UNVERIFIED"]
    return next(iter(fixes or [f.quote for f in record.findings if f.kind == "fix"]), None)


class Preview(FrozenModel):
    """How many records were read, and how many of them lack each thing."""

    total: int
    open: int = Field(description="Still open: stored, but not memory until resolved.")
    without_date: int
    without_service: int
    without_cause: int
    without_fix: int
    to_review: int = Field(description="With findings that nobody has confirmed.")

    @classmethod
    def of(cls, records: Sequence[Incident]) -> Self:
        return cls(
            total=len(records),
            open=sum(r.status == "open" for r in records),
            without_date=sum(r.occurred_at is None for r in records),
            without_service=sum(r.service is None for r in records),
            without_cause=sum(cause_of(r) is None for r in records),
            to_review=sum(any(not f.confirmed for f in r.findings) for r in records),
            without_fix=sum(fix_of(r) is None for r in records),
        )


class Reading(FrozenModel):
    """The outcome of reading files. Incidents are not masked yet."""

    incidents: list[Incident] = []
    origins: dict[str, Origin] = Field(default={}, description="By incident id.")
    problems: list[Notice] = Field(default=[], description="Rows and files that were refused.")
    warnings: list[Notice] = Field(default=[], description="Doubts about records that were read.")
    skipped: list[Notice] = Field(default=[], description="What was not read.")
    formats: dict[str, str] = Field(default={}, description="By file: what it was read as.")
    encodings: dict[str, str] = Field(default={}, description="By file, where it is not UTF-8.")
    tables: list[TableReading] = []
    proposed_services: dict[str, str] = Field(
        default={}, description="By incident id, for records that name no service."
    )

    @property
    def preview(self) -> Preview:
        return Preview.of(self.incidents)
