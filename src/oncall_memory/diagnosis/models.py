"""What a diagnosis draws on, and what it returns."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from oncall_memory.changes.models import RecentChange
from oncall_memory.llm.protocol import Failure, Prompt, Usage
from oncall_memory.records.models import (
    FrozenModel,
    Observation,
    Outcome,
    Remedy,
)
from oncall_memory.retrieval.models import (
    Precedent,
    Recall,
)
from oncall_memory.runbooks.models import RunbookSteps

Confidence = Literal["high", "medium", "low", "unknown"]


class Avoid(FrozenModel):
    """A remedy that failed today, or in a precedent that is or may be the same failure."""

    action: str
    outcome: Outcome
    note: str | None = None
    incident_id: str = Field(description="Empty for what failed today.")
    occurred_at: datetime | None = None
    today: bool = False
    possible_match: bool = Field(default=False, description="Its incident may be another failure.")
    unconfirmed: bool = Field(
        default=False, description="Read from a write-up or today's report, not recorded as failed."
    )


class Lead(FrozenModel):
    """A precedent that may be the same failure. The answer does not rest on it."""

    incident_id: str
    probability: float | None
    cause: str | None
    fix: str | None
    check: str = Field(description="What to look at, to tell whether this is it.")
    against: str | None = Field(default=None, description="What speaks against it today.")
    title: str
    service: str | None = None
    occurred_at: datetime | None = None
    source_url: str | None = None


class Flag(FrozenModel):
    """Something that the checks found in an answer."""

    kind: Literal[
        "failed_remedy",
        "unsupported_specific",
        "invented_citation",
        "confidence_lowered",
        "causes_disagree",
        "invented_quotation",
        "unverified_citation",
        "borrowed_cause",
        "conflicting_evidence",
    ]
    subject: str = Field(description="The advice, identifier or citation concerned.")
    message: str
    incident_id: str | None = None
    places: list[str] = Field(
        default=[],
        description="The parts of the answer that it concerns: `recommended_fix`, "
        "`likely_root_cause`, `confidence`, `runbook.N` or `historical_evidence.N`, from 0.",
    )


class Recommendation(FrozenModel):
    likely_root_cause: str = ""
    confidence: Confidence = "unknown"
    historical_evidence: list[str] = []
    recommended_fix: str = ""
    citing: str = ""
    runbook: list[str] = []
    citations: list[str] = []
    leads: list[Lead] = Field(default=[], description="Up to three, best first.")
    avoid: list[Avoid] = []
    model_confidence: Confidence | None = None
    answered_by: Literal["model", "precedents", "none"] = "none"
    error: Failure | None = None
    flags: list[Flag] = []
    category: str | None = Field(default=None, description="Set when labels were offered.")

    @property
    def cautions(self) -> list[str]:
        """What the flags say, each once: several steps can repeat the same failure."""
        return list(dict.fromkeys(flag.message for flag in self.flags))

    @model_validator(mode="after")
    def _place_flags(self) -> Self:
        """Say where each flag belongs, also in answers that were saved without it."""
        self.__dict__["flags"] = [
            flag if flag.places else flag.model_copy(update={"places": self._places(flag)})
            for flag in self.flags
        ]
        return self

    def _places(self, flag: Flag) -> list[str]:
        if flag.kind in ("causes_disagree", "borrowed_cause", "conflicting_evidence"):
            return ["likely_root_cause"]
        if flag.kind == "confidence_lowered":
            return ["confidence"]
        if flag.kind in ("invented_citation", "unverified_citation"):
            return []
        texts = {
            "recommended_fix": self.recommended_fix,
            "likely_root_cause": self.likely_root_cause,
            **{f"runbook.{at}": step for at, step in enumerate(self.runbook)},
            **{f"historical_evidence.{at}": t for at, t in enumerate(self.historical_evidence)},
        }
        return [place for place, text in texts.items() if flag.subject.lower() in text.lower()]


class Situation(FrozenModel):
    """What is known of an incident under way, beyond what was seen."""

    tried: list[Remedy] = Field(default=[], description="In order, with any outcome.")
    changes: list[RecentChange] = Field(default=[], description="Newest first.")
    runbooks: list[RunbookSteps] = Field(
        default=[],
        description="Best first. They are memory, so only an arm with memory takes them.",
    )


class Evidence(Recall):
    """Everything that an answer may draw on, taken from the history at one moment."""

    seen: Observation = Field(description="Masked.")
    situation: Situation = Situation()
    failed_today: list[Avoid] = Field(default=[], description="Recorded, or told in the report.")
    telling_lines: list[str] = Field(default=[], description="For a precedent to account for.")
    labels: list[str] = []
    context: list[Precedent] = Field(default=[], description="What the model is to be shown.")
    checked_against: list[Precedent] = Field(
        default=[], description="What warnings and confidence rest on; it includes the context."
    )
    runbooks: list[RunbookSteps] = []
    reflection: str = ""

    @property
    def relevant(self) -> list[Precedent]:
        """The precedents that are, or may be, the same failure."""
        return [precedent for precedent in self.checked_against if precedent.same_failure != "no"]


class Exchange(FrozenModel):
    """One call to the model, as it happened."""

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
    recommendation: Recommendation
    fallback: Recommendation | None = Field(
        default=None, description="The precedents' answer, when the model failed. Never scored."
    )
    exchange: Exchange | None = Field(default=None, description="Null when no model was asked.")
    seconds: float = 0.0


class Comparison(_Answered):
    with_memory: Recommendation
    without_memory: Recommendation
    contrast_summary: str
    baseline_repeats: list[Avoid] = Field(
        default=[], description="Remedies that failed before and that the baseline advises."
    )
    with_memory_exchange: Exchange | None = None
    without_memory_exchange: Exchange | None = None
    seconds: float = 0.0
