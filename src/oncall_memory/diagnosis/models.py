"""What a diagnosis draws on, and what it returns."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, model_validator

from oncall_memory.changes.models import RecentChange
from oncall_memory.llm.protocol import Failure, Prompt, Usage
from oncall_memory.records.models import FrozenModel, Observation, Outcome, Remedy
from oncall_memory.retrieval.models import Precedent, Recall
from oncall_memory.runbooks.models import RunbookSteps

Confidence = Literal["high", "medium", "low", "unknown"]

MOST_CAUSES = 3
NO_MODEL_NOTE = "No model is set, so this answer is built from the precedents alone."
_CHECK = "One observation that would confirm this cause or rule it out."
_AGAINST = "What speaks against this cause."


class Avoid(FrozenModel):
    """A remedy to avoid, because it failed in the current incident or in a similar past one."""

    action: str
    outcome: Outcome
    note: str | None = None
    incident_id: str = Field(description="Empty for what failed today.")
    occurred_at: datetime | None = None
    today: bool = False
    possible_match: bool = Field(default=False, description="Its incident may be another failure.")
    unconfirmed: bool = Field(
        default=False, description="Read from a text, and not recorded as failed by a person."
    )


class Cause(FrozenModel):
    """A possible cause of an incident, with a check to confirm it and a fix."""

    cause: str | None
    check: str | None = Field(default=None, description=_CHECK)
    fix: str | None = None
    against: str | None = Field(default=None, description=_AGAINST)
    citations: list[str] = Field(default=[], description="The past incidents behind it.")
    avoid: list[Avoid] = Field(default=[], description="What failed in those incidents.")


class Lead(Cause):
    """An alternative cause in a diagnosis, with details of the past incident that suggests it."""

    incident_id: str | None = Field(default=None, description="Null if there is none.")
    probability: float | None = None
    title: str | None = None
    service: str | None = None
    occurred_at: datetime | None = None
    source_url: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _cite_its_incident(cls, data: Any) -> Any:
        """Default `citations` to `incident_id`, for data that release 0.2 saved without it."""
        if isinstance(data, dict) and data.get("incident_id"):
            return {"citations": [data["incident_id"]], **data}
        return data


class Flag(FrozenModel):
    """A warning from the automatic checks of a diagnosis, such as for an invented citation."""

    kind: Literal[
        "failed_remedy",
        "unsupported_specific",
        "invented_citation",
        "invented_quotation",
        "confidence_lowered",
        # Only in answers that earlier releases saved.
        "causes_disagree",
        "unverified_citation",
        "borrowed_cause",
        "conflicting_evidence",
    ]
    subject: str = Field(description="The advice, identifier or citation concerned.")
    message: str
    incident_id: str | None = None


class Recommendation(FrozenModel):
    """A diagnosis's answer: the likeliest cause and its fix, with alternatives in `leads`."""

    likely_root_cause: str = ""
    confidence: Confidence = "unknown"
    check: str | None = Field(default=None, description=_CHECK)
    recommended_fix: str = ""
    runbook: list[str] = Field(default=[], description="Further steps of the fix, in order.")
    against: str | None = Field(default=None, description=_AGAINST)
    citations: list[str] = []
    avoid: list[Avoid] = []
    leads: list[Lead] = Field(default=[], description="Best first; three causes in all at most.")
    model_confidence: Confidence | None = None
    answered_by: Literal["model", "precedents", "none"] = "none"
    error: Failure | None = None
    flags: list[Flag] = []
    category: str | None = Field(default=None, description="Set when labels were offered.")

    @property
    def has_first_cause(self) -> bool:
        """Whether the diagnosis names a likely root cause, rather than saying it found none."""
        return self.answered_by == "model" or bool(self.citations)

    @property
    def causes(self) -> list[Cause]:
        """The likeliest cause followed by the alternatives, as one list."""
        first = Cause(
            cause=self.likely_root_cause,
            check=self.check,
            fix=self.recommended_fix or None,
            against=self.against,
            citations=self.citations,
        )
        return [first, *self.leads] if self.has_first_cause else [*self.leads]

    @property
    def incident_ids(self) -> list[str]:
        """The ids of the past incidents that the answer cites, best first."""
        return list(dict.fromkeys(id for cause in self.causes for id in cause.citations))

    @property
    def cautions(self) -> list[Flag]:
        """The answer's warnings, except those about failed remedies or lowered confidence."""
        return [f for f in self.flags if f.kind not in ("failed_remedy", "confidence_lowered")]


class Situation(FrozenModel):
    """The remedies tried, causes ruled out, recent deploys and runbooks of an open incident."""

    tried: list[Remedy] = Field(default=[], description="In order, with any outcome.")
    ruled_out: list[Cause] = Field(default=[], description="By a person, in order.")
    changes: list[RecentChange] = Field(default=[], description="Newest first.")
    runbooks: list[RunbookSteps] = Field(
        default=[],
        description="Best first. They are memory, so only an arm with memory takes them.",
    )


class Evidence(Recall):
    """The input to a diagnosis: the report, what was tried, past incidents and runbooks."""

    seen: Observation = Field(description="Masked.")
    situation: Situation = Situation()
    failed_today: list[Avoid] = Field(default=[], description="Recorded, or told in the report.")
    labels: list[str] = []
    depth: int = Field(default=0, description="How many candidates are to be ranked.")
    context: list[Precedent] = Field(default=[], description="The candidates, best first.")
    runbooks: list[RunbookSteps] = []
    reflection: str = ""

    @property
    def matches(self) -> list[Precedent]:
        """The past incidents that are judged to be the same failure as the report."""
        return [precedent for precedent in self.context if precedent.same_failure == "yes"]

    @property
    def relevant(self) -> list[Precedent]:
        """The past incidents that are, or may be, the same failure as the report."""
        return [precedent for precedent in self.context if precedent.same_failure != "no"]


class Exchange(FrozenModel):
    """One call to the model: its prompt, its raw reply and what it cost."""

    model: str
    prompt: Prompt
    memory_block: str = Field(description="The part of `prompt.text` that holds memory.")
    precedents: list[str] = Field(default=[], description="The ids that the prompt held.")
    raw_reply: str
    usage: Usage
    seconds: float


class _Answered(Recall):
    changes: list[RecentChange] = Field(
        default=[], description="Of the service, shortly before. Facts, and not the cause."
    )
    runbooks: list[RunbookSteps] = Field(default=[], description="Those that match the report.")


class Diagnosis(_Answered):
    """The likely causes and fixes for an incident report, with similar past incidents."""

    recommendation: Recommendation
    fallback: Recommendation | None = Field(
        default=None, description="The precedents' answer, when the model failed. Never scored."
    )
    exchange: Exchange | None = Field(default=None, description="Null when no model was asked.")
    seconds: float = 0.0


class Comparison(_Answered):
    """Two answers of one model to one report, with and without memory."""

    with_memory: Recommendation
    without_memory: Recommendation
    contrast_summary: str
    baseline_repeats: list[Avoid] = Field(
        default=[], description="Remedies that failed before and that the baseline advises."
    )
    with_memory_exchange: Exchange | None = None
    without_memory_exchange: Exchange | None = None
    seconds: float = 0.0


class _Linked(FrozenModel):
    id: str | None = Field(description="For /api/diagnoses/{id}. Null if it was not saved.")
    created_at: datetime
    seen: Observation = Field(description="The report, masked, with long logs digested.")
    outdated: list[str] = Field(
        default=[], description="Precedents that were corrected or retired since."
    )
    resolved_as: str | None = Field(default=None, description="The incident that it became.")
    incident_id: str | None = Field(default=None, description="The open incident that it is of.")


class SavedAnalysis(Diagnosis, _Linked):
    """A stored diagnosis of an incident report, with the id used in its shareable URL."""

    kind: Literal["analysis"] = "analysis"


class SavedComparison(Comparison, _Linked):
    """A stored pair of diagnoses of one report, made with and without past incidents."""

    kind: Literal["comparison"] = "comparison"
    recorded: bool = Field(default=False, description="It came with the demo; nobody asked here.")
