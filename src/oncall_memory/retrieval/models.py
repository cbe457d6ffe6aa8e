"""What retrieval returns: past incidents, graded against the present one."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from oncall_memory.matching.language import states_cause
from oncall_memory.records.action_items import undone_line
from oncall_memory.records.intake import abridged
from oncall_memory.records.models import Finding, FrozenModel, Incident, Remedy
from oncall_memory.text.tokens import shorten

Grade = Literal["direct_match", "analogy", "low"]
RecalledBy = Literal["hindsight", "keyword", "none"]

_SUMMARY_TOKENS = 80


class Reading(FrozenModel):
    """A model's opinion on whether a past incident is the same failure, with supporting quotes."""

    verdict: Literal["same", "possibly", "different"]
    agrees: str | None = None
    conflicts: str | None = None

    @property
    def confirms(self) -> bool:
        """Whether the model said "same failure", with a supporting quote and none against."""
        return self.verdict == "same" and bool(self.agrees) and not self.conflicts


class Precedent(FrozenModel):
    """A past incident found for a new report, with a grade of how well it matches."""

    id: str
    title: str
    service: str | None = None
    occurred_at: datetime | None = None
    source_url: str | None = None
    summary: str = Field(default="", description="What was seen that time, in short.")
    root_cause: str | None = None
    contributing_factors: list[str] = []
    excerpts: list[str] = Field(default=[], description="Passages quoted from the write-up.")
    category: str | None = None
    duplicate_of: str | None = None
    remedies: list[Remedy] = []
    findings: list[Finding] = Field(default=[], description="Those that nobody has confirmed.")
    undone: str | None = Field(
        default=None, description="Its action items that are not known to be done, in a line."
    )
    score: float = Field(description="Orders one response; not comparable between responses.")
    grade: Grade
    same_failure: Literal["yes", "maybe", "no"] = Field(
        default="no", description="A `maybe` has the grade `low`."
    )
    probability: float | None = Field(
        default=None, description="That it is the same failure. Null where it cannot be said."
    )
    same_service: bool = False
    feedback: bool | None = Field(
        default=None, description="Whether a person found it relevant to a report like this one."
    )
    reading: Reading | None = None
    reasons: list[str] = []
    shared_keys: list[str] = Field(
        default=[], description="Rare names and error lines that stand in the report and here."
    )
    # For the prompt and the checks. Too long to send along: the record has them.
    group: str | None = Field(default=None, exclude=True)
    symptoms: list[str] = Field(default=[], exclude=True)
    logs: str = Field(default="", exclude=True)
    write_up: str = Field(default="", exclude=True)

    @classmethod
    def of(cls, incident: Incident, **judged: Any) -> Self:
        """Make a search result from a past incident. `judged` holds its score, grade and so on."""
        incident = abridged(incident)
        copied = {"id", "title", "service", "occurred_at", "source_url", "symptoms", "logs"}
        copied |= {"root_cause", "contributing_factors", "category", "duplicate_of", "remedies"}
        return cls(
            **{name: getattr(incident, name) for name in copied},
            group=incident.group,
            undone=undone_line(incident.action_items),
            summary=shorten(incident.description or "; ".join(incident.symptoms), _SUMMARY_TOKENS),
            findings=[finding for finding in incident.findings if not finding.confirmed],
            write_up=incident.narrative or "",
            **judged,
        )

    @property
    def explanation(self) -> str:
        """The incident's root cause, or else the postmortem sentences that suggest one."""
        offered = [*filter(states_cause, self.excerpts), *self.contributing_factors]
        return self.root_cause or " ".join(self.found("cause")[:2] or offered)

    @property
    def worked(self) -> list[str]:
        """The actions of the remedies that are recorded as having worked."""
        return [remedy.action for remedy in self.remedies if remedy.outcome == "WORKED"]

    def found(self, kind: str) -> list[str]:
        """List this incident's postmortem sentences of a `kind`: "cause", "fix" or "failed"."""
        return [finding.quote for finding in self.findings if finding.kind == kind]


class Recall(FrozenModel):
    """A search result: the past incidents like a report, and how they were found."""

    precedents: list[Precedent] = Field(default=[], description="Best first, `low` ones too.")
    recalled_by: RecalledBy = "none"
    memory_size: int = 0
    notes: list[str] = Field(default=[], description="What was missing, cut or skipped.")
