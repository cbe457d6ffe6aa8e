"""A runbook, as it is stored and as it is listed."""

from pydantic import Field

from oncall_memory.records.models import FrozenModel


class RunbookSteps(FrozenModel):
    """The verbatim steps of a runbook that matches an incident report."""

    id: str
    title: str
    source_url: str | None = None
    steps: list[str] = Field(description="Verbatim, commands included.")
    more_steps: int = Field(default=0, description="How many follow, at /api/runbooks/{id}.")
    warnings: list[str] = Field(default=[], description="Of steps that repeat what has failed.")


class RunbookEntry(FrozenModel):
    """A runbook as a list shows it, without its steps."""

    id: str
    title: str
    service: str | None = None
    source_url: str | None = Field(default=None, description="Its address, or else its file.")
    alerts: list[str] = Field(default=[], description="The names of the alerts that it is for.")


class Runbook(RunbookEntry):
    """A team's written procedure for a known failure, verbatim except for masked secrets."""

    about: str = Field(default="", description="When it applies, and what is at stake.")
    steps: list[str]


class RunbooksStored(FrozenModel):
    """The ids of the runbooks that an import created, replaced or left unchanged."""

    created: list[str] = []
    replaced: list[str] = []
    unchanged: list[str] = []
