"""The options of an import, and what it reports."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from oncall_memory.imports.fields import SYNONYMS
from oncall_memory.imports.sources import Origin, place_name
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import FrozenModel, Incident, OptionalName, Status

DateOrder = Literal["dmy", "mdy"]
Action = Literal["created", "updated", "unchanged", "refused"]

UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_QUOTED = 300  # characters of a cause or a fix

# What a notice advises, in the command's terms and in those of the API and the web app.
_ADVICE = {
    "date_order": ("Give --date-order dmy or --date-order mdy.", "Choose the date order."),
    "timezone": ("Give --timezone.", "Set the time zone."),
    "title": ("Name one with --column title=HEADER.", "Name it in the columns, as title."),
    "outcome": ("--column outcome= ignores the column.", "Or map outcome to no column."),
    "encoding": ("Give --encoding.", "Set the encoding."),
    "sheets": ("--sheet names the sheets to read.", "Choose it among the sheets to read it."),
    "duplicates": ("Decide with `oncall duplicates`.", "Decide on it after the import."),
}
HINTS = {name: for_command for name, (for_command, _) in _ADVICE.items()}


class ReadOptions(FrozenModel):
    """The user's options for reading an import's files, such as time zone and column names."""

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
    """An error or warning about a file, sheet or line of an import, with secrets masked."""

    file: str
    sheet: str | None = None
    line: int | None = None
    reason: str

    @classmethod
    def at(cls, origin: Origin, reason: str) -> Self:
        """Make an error or warning for the file, sheet and line that `origin` names."""
        file, sheet = UNPRINTABLE.sub("?", origin.file), origin.sheet and mask(origin.sheet)
        return cls(file=file, sheet=sheet, line=origin.line, reason=safe_text(reason))

    def without_flags(self) -> Self:
        """Copy this message without mention of command-line flags, for the API and web app."""
        reason = self.reason
        for for_command, for_others in _ADVICE.values():
            reason = reason.replace(for_command, for_others)
        return self.model_copy(update={"reason": reason})

    def __str__(self) -> str:
        return f"{place_name(self.file, self.sheet, self.line)}: {self.reason}"


class TableReading(FrozenModel):
    """Which columns of an imported table were read as which incident fields, and which not."""

    file: str
    sheet: str | None
    read: bool
    columns: dict[str, str] = Field(description="Record field to column header.")
    unused_columns: list[str] = Field(description="They are filled, and were not imported.")


def cause_of(record: Incident) -> str | None:
    """Return an incident's root cause, or else a postmortem sentence that suggests one."""
    return record.root_cause or next((f.quote for f in record.findings if f.kind == "cause"), None)


def fix_of(record: Incident) -> str | None:
    """Return an incident's fix: one that worked, or else an unverified or suggested one."""
    fixes = [r.action for r in record.remedies if r.outcome == "WORKED"]
    fixes += [r.action for r in record.remedies if r.outcome == "UNVERIFIED"]
    return next(iter(fixes or [f.quote for f in record.findings if f.kind == "fix"]), None)


class Preview(FrozenModel):
    """Counts of an import's incidents: in all, still open, and lacking a date, cause and so on."""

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


class ReadNotes(FrozenModel):
    """The errors, warnings, formats and encodings to report about an import's files."""

    problems: list[Notice] = Field(default=[], description="Rows and files that were refused.")
    warnings: list[Notice] = Field(default=[], description="Doubts about records that were read.")
    skipped: list[Notice] = Field(default=[], description="Files, sheets and rows left unread.")
    formats: dict[str, str] = Field(default={}, description="By file: what it was read as.")
    encodings: dict[str, str] = Field(default={}, description="By file, where it is not UTF-8.")
    tables: list[TableReading] = []

    def extend(self, other: "ReadNotes") -> None:
        for name in ("problems", "warnings", "skipped", "tables"):
            getattr(self, name).extend(getattr(other, name))
        self.formats.update(other.formats)
        self.encodings.update(other.encodings)


class ReadResult(ReadNotes):
    """The incidents that were read from files, before they are stored or secrets are masked."""

    incidents: list[Incident] = []
    origins: dict[str, Origin] = {}  # by incident id
    proposed_services: dict[str, str] = {}  # likewise, for records that name no service


class FieldChange(FrozenModel):
    """A field of an incident whose value in an imported file differs from the stored one."""

    field: str
    before: str = Field(description="In the ledger. Long values are cut around the difference.")
    after: str = Field(description="In the file.")


class KeptField(FieldChange):
    """A field that an import left unchanged although the file's value differs, with the reason."""

    reason: str


@dataclass
class RecordResult:
    """The outcome of importing one incident: created, updated, unchanged or refused."""

    action: Action
    incident: Incident | None = None  # as it is stored afterwards
    changes: list[FieldChange] = field(default_factory=list)
    kept: list[KeptField] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # warnings, or the reason for a refusal
    possible_duplicate_of: str | None = None


class RecordSummary(FrozenModel):
    """An imported incident in brief: its title, date, service, cause, fix and source file."""

    id: str
    place: str = Field(description="The file that it came from, with its sheet and line.")
    title: str
    status: Status
    occurred_at: datetime | None
    service: str | None
    cause: str | None = Field(description="The start of the stated cause, or else of a finding.")
    fix: str | None = Field(description="Likewise.")


def summary_of(record: Incident, place: str) -> RecordSummary:
    """Summarise a record for an import's report. `place` is where it was read."""
    cause, fix = (
        text and (text if len(text) <= _QUOTED else f"{text[: _QUOTED - 1]}…")
        for text in (cause_of(record), fix_of(record))
    )
    facts = {name: value for name, value in record if name in RecordSummary.model_fields}
    return RecordSummary(**facts, place=place, cause=cause, fix=fix)


class ReadRecord(RecordSummary):
    """One incident in an import's report: its summary, and what the import changed in it."""

    id: str = Field(description="As it was read. The options name a record by this.")
    stored_as: str | None = Field(description="Its id in the ledger, unless it is refused.")
    action: Action
    changes: list[FieldChange]
    kept: list[KeptField]
    proposed_service: str | None = Field(description="Confirm it in `options.services`.")
    possible_duplicate_of: str | None = Field(description="Decide at /api/duplicates.")


class Refusal(FrozenModel):
    """An incident that an import read but could not store, with the reason."""

    id: str
    reason: str
    place: str = Field(description="The file, with its sheet and line.")


class ImportReport(ReadNotes):
    """What an import did, or in a dry run would do."""

    dry_run: bool = Field(description="The counts are what would happen; nothing was stored.")
    created: int
    updated: int
    unchanged: int
    refused: list[Refusal]
    preview: Preview
    records: list[ReadRecord]
    proposed_services: dict[str, str] = Field(description="By id: those applied, or else on offer.")
    model_notice: str | None = Field(default=None, description="What is sent to the model.")


def safe_text(text: str) -> str:
    """Make text from a file fit to show, with no secrets and no control characters."""
    return UNPRINTABLE.sub(" ", mask(text))
