"""Alerts as senders deliver them, and as they are shown."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

from oncall_memory.records.models import MAX_ITEMS, MAX_NAME, FrozenModel, Incident, Status
from oncall_memory.records.timeline import Event


@dataclass(frozen=True, kw_only=True)
class Alert:
    """One firing of one monitoring alert, with secrets masked."""

    key: str
    firing: bool
    starts_at: datetime
    text: str  # what sets it apart from the others of its fault
    place: str = ""  # its pod or host, if the text does not say
    ends_at: datetime | None = None
    changed_at: datetime | None = None  # from senders that date their events


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A group of alerts with the same rule, service and environment. They share an incident."""

    record: Incident  # what a new incident would be
    alerts: Sequence[Alert] = ()
    rule: str = ""
    scope: str = ""  # the sender, cluster and environment
    subject: str = ""  # the namespace and service
    severity: str = ""
    doubt: str | None = None  # why their end may be no recovery


@dataclass(frozen=True)
class Delivery:
    """The parsed content of one alert webhook call, with secrets masked."""

    source: str
    group: str
    faults: Sequence[Fault]
    named: bool = False  # the sender has incidents of its own, and the record has that id
    note: Event | None = None  # what a responder wrote in the sender's own tool
    note_id: str = ""
    truncated: bool = False  # the sender left alerts out
    ended: bool = False  # it says that nothing of the group fires any more

    @property
    def record(self) -> Incident:
        """The new incident record to create for the first group of alerts in this webhook."""
        return self.faults[0].record

    def hashes(self, fault: Fault) -> dict[str, str]:
        """Return the four hash keys used to match a group of alerts to an open incident."""
        return {
            "fault": digest(self.source, fault.scope, fault.rule, fault.subject),
            "rule": digest(self.source, fault.scope, fault.rule),
            "origin": digest(self.source, fault.scope, "severity", fault.severity),
            "group_key": digest(self.source, fault.scope, self.group),
        }


class Receipt(FrozenModel):
    """The incidents that a webhook call opened or added to."""

    id: str | None = Field(description="The incident. Null for an event that says nothing of one.")
    created: bool = False
    incidents: list[str] = Field(default=[], description="All of them, if the alerts differ.")


class AlertFilters(FrozenModel):
    q: str = Field(default="", max_length=MAX_NAME, description="Words of its text or service.")
    limit: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = 200
    offset: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0


class AlertView(FrozenModel):
    """One alert of an incident, as the API lists it."""

    key: str = Field(description="Names it when splitting an incident.")
    firing: bool
    starts_at: datetime
    text: str


class AlertPage(FrozenModel):
    total: int
    alerts: list[AlertView] = Field(description="One of each rule comes before a second of any.")


class Episode(AlertPage):
    """Whether an incident's alerts are still firing, with the first 200 of those alerts."""

    firing: bool = Field(description="False: they have stopped, and it awaits its resolution.")
    firings: int = Field(description="How often they began to fire. More than once is flapping.")
    doubt: str | None = Field(description="Why they may have stopped without a recovery.")
    diagnosis_id: str | None


class OpenIncident(FrozenModel):
    """A summary of an open incident, for the list of open incidents."""

    id: str
    title: str
    service: str | None
    occurred_at: datetime | None
    worked_on: bool = Field(description="A person opened it, or has added to it.")
    firing: bool | None = Field(description="Null if it has no alerts.")
    firings: int
    failed: int = Field(description="Remedies that did not help.")


class OpenIncidents(FrozenModel):
    items: list[OpenIncident]
    total: int


class RelatedIncident(FrozenModel):
    """An incident that may be the same outage as another."""

    id: str
    title: str
    service: str | None
    status: Status
    reason: str


def digest(*parts: str) -> str:
    """Hash these parts into a 32-character key."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
