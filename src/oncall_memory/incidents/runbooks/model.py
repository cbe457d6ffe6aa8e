"""A runbook, as it is stored and as it is listed."""

from pydantic import Field

from oncall_memory.incidents.model import FrozenModel


class RunbookEntry(FrozenModel):
    id: str
    title: str
    service: str | None = None
    source_url: str | None = Field(default=None, description="Its address, or else its file.")


class Runbook(RunbookEntry):
    """A team's procedure for a kind of trouble. Its secrets are masked; all else is verbatim."""

    alerts: list[str] = Field(default=[], description="The names of the alerts that it is for.")
    about: str = Field(default="", description="When it applies, and what is at stake.")
    steps: list[str]


class RunbooksStored(FrozenModel):
    """The ids of an import's runbooks, by what became of them."""

    created: list[str] = []
    replaced: list[str] = []
    unchanged: list[str] = []
