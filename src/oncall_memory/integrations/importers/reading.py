"""What an import is told, and what it found."""

import re
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, JsonValue, computed_field, field_validator

from oncall_memory.incidents import FrozenModel, Incident, OptionalName
from oncall_memory.integrations.importers.fields import SYNONYMS

DateOrder = Literal["dmy", "mdy"]


class ReadOptions(FrozenModel):
    service: OptionalName = Field(default=None, description="For records that name no service.")
    date_order: DateOrder | None = Field(
        default=None, description="How to read 03/04/2026 where the file does not settle it."
    )
    timezone: str = Field(default="UTC", description="The IANA zone of times written without one.")
    columns: dict[str, str] = Field(
        default={}, description="Record field to column header, such as title: Headline."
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
    line: int | None = None
    reason: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.reason}"


class Preview(FrozenModel):
    """How many records were read, and how many of them lack each thing."""

    total: int
    open: int = Field(description="Still open: stored, but not memory until resolved.")
    without_date: int
    without_service: int
    without_cause: int
    without_fix: int


class Reading(FrozenModel):
    """The outcome of reading files. Incidents are not masked yet."""

    incidents: list[Incident] = []
    problems: list[Notice] = Field(default=[], description="Rows and files that were refused.")
    warnings: list[Notice] = Field(default=[], description="Doubts about records that were read.")
    skipped: list[Notice] = Field(default=[], description="Files that hold no incidents.")
    formats: dict[str, str] = Field(default={}, description="By file: what it was read as.")
    proposed_services: dict[str, str] = Field(
        default={}, description="By incident id, for records that name no service."
    )
    revisions: dict[str, list[dict[str, JsonValue]]] = Field(
        default={}, description="By incident id, as an export wrote them."
    )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def preview(self) -> Preview:
        records = self.incidents
        return Preview(
            total=len(records),
            open=sum(r.status == "open" for r in records),
            without_date=sum(r.occurred_at is None for r in records),
            without_service=sum(r.service is None for r in records),
            without_cause=sum(r.root_cause is None for r in records),
            without_fix=sum(all(remedy.failed for remedy in r.remedies) for r in records),
        )
