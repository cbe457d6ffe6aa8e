"""The figures of the insights report. The page, the file, the command and MCP all show these."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from oncall_memory.insights.models import QuotedRemedy, RemedyRecord
from oncall_memory.insights.promises import Promise
from oncall_memory.records.models import FrozenModel


class Counted(FrozenModel):
    """An incident behind a figure."""

    id: str
    title: str
    occurred_at: datetime | None
    source_url: str | None
    hours: float | None = Field(description="From `impact_minutes`.")
    proposed: bool = Field(description="Nobody has confirmed that it belongs here.")


class Figure(FrozenModel):
    """Some incidents and their hours of impact. Records of one outage count once."""

    label: str
    summary: str = Field(description="Its numbers in words.")
    count: int = Field(description="Without the proposed ones, as is `hours`.")
    hours: float
    proposed: int
    proposed_hours: float
    without_hours: int = Field(description="Incidents of either kind that state no impact.")
    incidents: list[Counted] = Field(description="The longest, up to `listed`; oldest first.")


class Breakdown(FrozenModel):
    """The incidents, divided up."""

    rows: list[Figure]
    not_counted: int = Field(description="Incidents that are in no row.")
    note: str


class FailureFigure(Figure):
    """A failure that came, or may have come, more than once, or a service that keeps failing."""

    kind: Literal["failure", "service"]
    cause: str = Field(description="Of its latest incident: recorded, or quoted from the write-up.")
    undone: list[Promise] = Field(description="Not known to be done; up to `listed`.")
    promised: str = Field(description="All of its action items, by status.")
    came_back: str | None = Field(description="How often, after action items were first listed.")
    remedies: list[RemedyRecord]
    quoted_remedies: list[QuotedRemedy]


class Admission(FrozenModel):
    """A write-up's own sentence on the action items of an earlier incident."""

    incident: Counted
    quote: str


class Insights(FrozenModel):
    """What the resolved incidents of a period and a service say together."""

    since: date | None
    until: date | None
    service: str | None
    complete: bool = Field(default=True, description="False while records are first compared.")
    headline: str
    summary: list[str]
    total: Figure
    priorities: list[FailureFigure] = Field(description="The three things most worth fixing.")
    failures: list[FailureFigure] = Field(description="The most worth fixing first; 20 at most.")
    failure_count: int
    by_quarter: Breakdown
    by_trigger: Breakdown
    by_service: Breakdown
    failing_remedies: Breakdown
    admissions: list[Admission]
