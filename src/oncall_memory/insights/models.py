"""What recurs in a history, as the report, the API, MCP and the command give it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from oncall_memory.records.models import FrozenModel

LISTED = 20  # incidents and remedies shown for a failure


class RepeatMatch(FrozenModel):
    """The matching's opinion that an incident repeats an earlier one. No label enters into it."""

    incident: str
    earlier: str
    score: float  # orders one incident's matches
    sure: bool = False


class HistoryReading(FrozenModel):
    """All that has to be read from the records' text. Labels can change without changing it."""

    matches: list[RepeatMatch] = []  # each incident's best first
    causes: dict[str, str] = {}  # by id
    subjects: dict[str, list[str]] = {}  # by id, the names in the title of a record with no service


class Occurrence(FrozenModel):
    id: str
    title: str
    occurred_at: datetime | None
    hours: float | None = Field(default=None, description="From its start to its resolution.")
    cause: str = Field(default="", description="Its root cause, or a quote from its write-up.")
    confirmed: bool = Field(default=False, description="A person linked it to another member.")


class RemedyRecord(FrozenModel):
    """In how many events a remedy had each outcome against one failure."""

    action: str
    worked: int
    failed: int
    made_worse: int
    unverified: int


class QuotedRemedy(FrozenModel):
    """What a member's write-up seems to say was tried. Nobody has confirmed it."""

    kind: Literal["fix", "failed"]
    quote: str
    incident_id: str


class RecurringFailure(FrozenModel):
    """Every figure but `possible_count` and `possible_hours` leaves the possible members out."""

    service: str | None
    title: str = Field(description="Of the latest occurrence.")
    root_cause: str | None = Field(description="The latest that was stated.")
    category: str | None
    count: int = Field(
        description="Events: records of one group or one time count once. 1 if it may not recur."
    )
    hours: float | None = Field(description="The sum of its events' durations, where known.")
    first_at: datetime | None
    last_at: datetime | None
    incidents: list[Occurrence] = Field(
        description=f"Linked by people, or stating one cause. The latest {LISTED}, newest first."
    )
    possible: list[Occurrence] = Field(description="Records that resemble them, likewise.")
    possible_count: int = Field(description="Further events, if the possible members belong.")
    possible_hours: float | None
    remedies: list[RemedyRecord] = Field(description="The most tried first.")
    quoted_remedies: list[QuotedRemedy]


class ServiceOutages(FrozenModel):
    service: str
    from_titles: bool = Field(description="Some of the records name it only in their title.")
    count: int = Field(description="Events, whatever their causes.")
    hours: float | None
    last_at: datetime | None


class Pairing(FrozenModel):
    """An incident, and the earlier one that it repeats or is proposed to repeat."""

    incident: Occurrence
    earlier: Occurrence
    confirmed: bool


class RecurringPage(FrozenModel):
    items: list[RecurringFailure]
    total: int
    services: list[ServiceOutages] = Field(description="Outages by service, the most first.")


class Recurrence(FrozenModel):
    failures: list[RecurringFailure] = []  # the commonest first
    services: list[ServiceOutages] = []  # those with several outages, the commonest first
    pairings: list[Pairing] = []  # oldest first

    def page(self, limit: int, offset: int = 0) -> RecurringPage:
        items = self.failures[offset : offset + limit]
        return RecurringPage(items=items, total=len(self.failures), services=self.services[:limit])
