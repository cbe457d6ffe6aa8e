"""The postmortems that await review, as returned to the web app and the command line."""

from datetime import datetime

from pydantic import Field

from oncall_memory.records.models import Finding, FrozenModel, Trigger


class ReviewTask(FrozenModel):
    """A write-up with the causes and fixes found in it, for a person to confirm or reject."""

    id: str
    title: str
    occurred_at: datetime | None
    revision: int
    service: str | None
    proposed_services: list[str] = Field(description="Best first. Empty if it has a service.")
    root_cause: str | None
    narrative: str
    sentences: list[str] = Field(description="Those of `narrative` that can be picked, in order.")
    findings: list[Finding]
    trigger: Trigger | None
    trigger_is_proposed: bool = Field(description="Nobody has confirmed `trigger`.")


class ReviewQueue(FrozenModel):
    items: list[ReviewTask]
    total: int = Field(description="Write-ups that wait for a review.")
    reviewed: int
    unread: int = Field(description="Write-ups that have yet to be read for findings.")
