"""The shapes of recurring failures, action items and the insights report."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from oncall_memory.records.models import ActionStatus, FrozenModel

LISTED = 20  # incidents and remedies shown for a recurring failure


class RepeatMatch(FrozenModel):
    """An automatic guess, from text alone, that an incident repeats an earlier one."""

    incident: str
    earlier: str
    score: float  # orders one incident's matches
    sure: bool = False


class HistoryReading(FrozenModel):
    """What text analysis found in past incidents: likely repeats, causes and product names."""

    matches: list[RepeatMatch] = []  # each incident's best first
    causes: dict[str, str] = {}  # by id
    subjects: dict[str, list[str]] = {}  # by id, the names in the title of a record with no service


class _IncidentRow(FrozenModel):
    id: str
    title: str
    occurred_at: datetime | None
    hours: float | None = Field(default=None, description="From `impact_minutes`.")
    cause: str = Field(default="", description="Its root cause, or a quote from its write-up.")


class Occurrence(_IncidentRow):
    """One incident of a recurring failure."""

    confirmed: bool = Field(default=False, description="A person linked it to another member.")


class RemedyRecord(FrozenModel):
    """Counts of how often a remedy worked, failed or did harm for one recurring failure."""

    action: str
    worked: int
    failed: int
    made_worse: int
    unverified: int


class QuotedRemedy(FrozenModel):
    """A postmortem sentence that seems to describe a fix or a failed attempt, unconfirmed."""

    kind: Literal["fix", "failed"]
    quote: str
    incident_id: str


class RecurringFailure(FrozenModel):
    """A failure that happened, or may have happened, more than once.

    Unconfirmed occurrences count only in `possible_count` and `possible_hours`.
    """

    service: str | None
    title: str = Field(description="Of the latest occurrence.")
    root_cause: str | None = Field(description="The latest that was stated.")
    category: str | None
    count: int = Field(description="Records of one outage count once. 1 if it may not recur.")
    hours: float | None = Field(description="The sum of its outages' impact, where known.")
    first_at: datetime | None
    last_at: datetime | None
    incidents: list[Occurrence] = Field(
        description=f"Linked by people, or stating one cause. The latest {LISTED}, newest first."
    )
    possible: list[Occurrence] = Field(description="Records that resemble them, likewise.")
    possible_count: int = Field(description="Further outages, if the possible members belong.")
    possible_hours: float | None
    remedies: list[RemedyRecord] = Field(description="The most tried first.")
    quoted_remedies: list[QuotedRemedy]


class ServiceOutages(FrozenModel):
    """How often a service failed, whatever the cause."""

    service: str
    from_titles: bool = Field(description="Some of the records name it only in their title.")
    count: int
    hours: float | None
    last_at: datetime | None


class Pairing(FrozenModel):
    """Two incidents, of which the later is a confirmed or suspected repeat of the earlier."""

    incident: Occurrence
    earlier: Occurrence
    confirmed: bool


class RecurringPage(FrozenModel):
    """A page of recurring failures, the commonest first."""

    items: list[RecurringFailure]
    total: int
    services: list[ServiceOutages] = Field(description="Outages by service, the most first.")


class Recurrence(FrozenModel):
    """A history's recurring failures, outage counts by service, and pairs of repeat incidents."""

    failures: list[RecurringFailure] = []  # the commonest first
    services: list[ServiceOutages] = []  # those with several outages, the commonest first
    pairings: list[Pairing] = []  # oldest first

    def page(self, limit: int, offset: int = 0) -> RecurringPage:
        items = self.failures[offset : offset + limit]
        return RecurringPage(items=items, total=len(self.failures), services=self.services[:limit])


# Plain dataclasses, since a large history has tens of thousands.
@dataclass(slots=True)
class ItemMention:
    """One appearance of an action item in an incident's postmortem."""

    incident_id: str
    title: str
    service: str | None
    occurred_at: datetime | None
    text: str


@dataclass(slots=True)
class Promise:
    """A postmortem action item, with every incident that lists it. `key` is its id."""

    key: str
    text: str
    status: ActionStatus
    owner: str | None
    url: str | None
    mentions: list[ItemMention]


class CountedIncident(_IncidentRow):
    """An incident that is counted in one row of the insights report."""

    source_url: str | None
    proposed: bool = Field(description="Nobody has confirmed that it belongs here.")


class Figure(FrozenModel):
    """One row of the insights report: a count of incidents and their hours of impact."""

    label: str
    summary: str = Field(description="Its numbers in words.")
    count: int = Field(description="Without the proposed ones, as is `hours`.")
    hours: float
    proposed: int
    proposed_hours: float
    without_hours: int = Field(description="Incidents of either kind that state no impact.")
    incidents: list[CountedIncident] = Field(description="The `listed` longest, oldest first.")


class Breakdown(FrozenModel):
    """A table of the insights report, counting incidents by quarter, service or the like."""

    rows: list[Figure]
    not_counted: int = Field(description="Incidents that are in no row.")
    note: str


class FailureFigure(Figure):
    """An insights report entry for a recurring failure, or a service that keeps failing."""

    kind: Literal["failure", "service"]
    note: str = Field(description="When it last happened, and what is unconfirmed.")
    cause: str = Field(description="Of its latest incident, if it is known to be one failure.")
    undone: list[Promise] = Field(description="Not known to be done; up to `listed`.")
    promised: str = Field(description="All of its action items, by status.")
    came_back: str | None = Field(description="How often, after action items were first listed.")
    remedies: list[RemedyRecord]
    quoted_remedies: list[QuotedRemedy]


class Admission(FrozenModel):
    """A sentence in which a write-up mentions the action items of an earlier incident."""

    incident: CountedIncident
    quote: str


class Insights(FrozenModel):
    """The insights report: what to fix first, recurring failures and incident statistics."""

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
