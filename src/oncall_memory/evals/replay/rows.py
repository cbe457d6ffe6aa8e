"""The records that a replay saves. Its report is computed from these alone."""

from datetime import UTC, datetime
from itertools import product
from typing import Literal, NamedTuple, Self

from pydantic import Field, JsonValue

from oncall_memory.changes.models import RecentChange
from oncall_memory.diagnosis.models import Diagnosis, Recommendation
from oncall_memory.evals.runs.runlog import VersionedModel
from oncall_memory.llm.protocol import Failure, Prompt, Usage
from oncall_memory.records.models import FrozenModel, Observation, Remedy
from oncall_memory.retrieval.models import Grade, RecalledBy

Judgement = Literal["correct", "partial", "wrong", "failed"]

DEFAULT_MARGIN = 0.10
# Asking again after a bad reply would give an arm two tries; after these, there was no reply.
PROVIDER_FAULTS = ("timeout", "unavailable", "rejected")

_OTHER_CAUSES = 2


def _now() -> datetime:
    return datetime.now(UTC)


class AnswerKey(NamedTuple):
    """Identifies one diagnosis in a replay: the incident, the strategy and the attempt number."""

    case: str
    arm: str
    repeat: int


class LeakRow(FrozenModel):
    """A replayed incident whose cause leaks through memory or its own text, and how."""

    case: str
    kind: Literal["twin", "future", "giveaway"]
    detail: str = ""


class ReplayFacts(VersionedModel):
    """The fields that a replay's manifest and report share, such as its source and model."""

    kind: Literal["replay"] = "replay"
    run_id: str
    created_at: datetime = Field(default_factory=_now)
    source: str = Field(description="The history's file name, or `ledger`.")
    incidents: int = Field(description="Records in the history.")
    split: str
    model: str
    seed: int = 0
    margin: float = Field(default=DEFAULT_MARGIN, gt=0, lt=1, description="0.1 is 10 points.")
    repeats: int = Field(default=1, ge=1, description="How often each question is asked.")
    not_run: dict[str, str] = Field(default={}, description="Arms left out, with the reason.")
    lookup_test: bool = Field(default=False, description="Leaking cases count in the verdict.")
    retrospective: bool = False
    recorded: bool = Field(default=False, description="It came with the demo.")


class Manifest(ReplayFacts):
    """A replay's settings and planned cases, fixed at its start and saved in `manifest.json`."""

    release: str = Field(default="", description="The version of oncall-memory that began it.")
    history_digest: str = Field(description="A hash of the history that was replayed.")
    unlabelled_digest: str = Field(default="", description="Likewise, without links and `extra`.")
    reports_digest: str = Field(default="", description="Of the first reports, if any were given.")
    grader: str
    judge_model: str = "none"
    limit: int | None = None
    one_per_event: bool = False
    arms: list[str] = Field(description="Each answers every planned case, `repeats` times.")
    labels: list[str] = Field(default=[], description="The label set that every arm is given.")
    settings: dict[str, JsonValue] = Field(
        default={}, description="Every other setting that can change an answer. No secrets."
    )
    cases: list[str] = Field(description="The planned cases, in the order of the run.")
    unusable: dict[str, int] = Field(default={}, description="Records that are no case, by reason.")
    leaks: list[LeakRow] = []
    to_draft: list[str] = Field(default=[], description="Cases whose report the model drafts.")
    notes: list[str] = Field(default=[], description="Sentences that the report repeats.")

    def planned(self) -> list[AnswerKey]:
        """List the diagnoses that a replay must make, one per incident, strategy and attempt."""
        return [AnswerKey(*key) for key in product(self.cases, self.arms, range(self.repeats))]


class DraftRow(VersionedModel):
    """A line of `drafts.jsonl`: symptoms that a model wrote from a postmortem, to diagnose."""

    case: str
    seen: Observation | None = Field(description="Null if the model gave none.")
    by: str
    giveaway: str | None = Field(description="Why what would be asked states the cause.")
    error: Failure | None = None
    usage: Usage = Usage()


class CaseRow(VersionedModel):
    """A line of `cases.jsonl`: a test incident's symptoms and true cause, with secrets masked."""

    case: str
    event: str = Field(description="Shared by the records of one event: the statistical unit.")
    seen: Observation
    changes: list[RecentChange] = Field(default=[], description="From the day before it began.")
    drafted_by: str | None = Field(default=None, description="The model that wrote `seen`.")
    root_cause: str | None = None
    category: str | None = None
    write_up: str = Field(default="", description="The start of it, if it is long.")
    quoted_cause: str = Field(default="", description="The write-up's likeliest words on it.")
    remedies: list[Remedy] = []
    recurring: bool | None = Field(
        default=None,
        description="Whether people's labels or links put this cause in the case's memory.",
    )
    same_problem: list[str] = Field(
        default=[],
        description="Ids in the case's memory that `duplicate_of` links to it, transitively.",
    )
    retrospective: bool = False

    def drafted(self, draft: DraftRow | None) -> Self:
        """Copy this test incident, with a model's rewrite of its symptoms if `draft` is given."""
        if draft is None or draft.seen is None:
            return self
        return self.model_copy(update={"seen": draft.seen, "drafted_by": draft.by})


class ShownPrecedent(FrozenModel):
    """A matching past incident, as it was shown to the model during a replay."""

    id: str
    title: str
    root_cause: str | None = None
    category: str | None = None


class AnswerRecord(VersionedModel):
    """Base class of the saved rows about one replayed diagnosis, with the fields of its key."""

    case: str
    arm: str
    repeat: int = Field(ge=0, description="Counted from 0.")

    @property
    def key(self) -> AnswerKey:
        return AnswerKey(self.case, self.arm, self.repeat)


class ResultRow(AnswerRecord):
    """One diagnosis made in a replay, as saved in `results.jsonl`. A retry's line supersedes it."""

    status: Literal["ok", "abstained", "failed"] = Field(
        description="`abstained`: with no model, nothing in memory gave an answer."
    )
    precedents: list[str] = Field(default=[], description="Ids, best first, `low` ones too.")
    grades: list[Grade] = []
    shown: ShownPrecedent | None = Field(default=None, description="The best relevant precedent.")
    given: list[str] = Field(
        default=[], description="The precedents in the prompt or, with no model, in the answer."
    )
    named: list[str] = Field(default=[], description="Those that a reader of the answer sees.")
    budget_share: float = Field(default=1.0, description="Below 1 if a prompt was too long.")
    memory_size: int = 0
    recalled_by: RecalledBy = "none"
    prompt: Prompt | None = None
    raw_reply: str | None = None
    recommendation: Recommendation = Recommendation()
    usage: Usage = Usage()
    seconds: float = Field(default=0.0, description="To answer; without recall or queueing.")
    notes: list[str] = []

    @property
    def other_causes(self) -> list[str]:
        """The alternative causes that the diagnosis lists after its most likely one."""
        return [lead.cause for lead in self.recommendation.leads if lead.cause][:_OTHER_CAUSES]

    @classmethod
    def of(cls, key: AnswerKey, diagnosis: Diagnosis, budget_share: float = 1.0) -> Self:
        answer, exchange = diagnosis.recommendation, diagnosis.exchange
        best = next((p for p in diagnosis.precedents if p.grade != "low"), None)
        return cls(
            **key._asdict(),
            given=exchange.precedents if exchange else answer.incident_ids,
            named=answer.incident_ids,
            budget_share=budget_share,
            status=_status(answer),
            precedents=[precedent.id for precedent in diagnosis.precedents],
            grades=[precedent.grade for precedent in diagnosis.precedents],
            shown=ShownPrecedent.model_validate(best, from_attributes=True) if best else None,
            memory_size=diagnosis.memory_size,
            recalled_by=diagnosis.recalled_by,
            prompt=exchange.prompt if exchange else None,
            raw_reply=exchange.raw_reply if exchange else None,
            recommendation=answer,
            usage=exchange.usage if exchange else Usage(),
            seconds=exchange.seconds if exchange else diagnosis.seconds,
            notes=diagnosis.notes,
        )


def _status(answer: Recommendation) -> Literal["ok", "abstained", "failed"]:
    if answer.error:
        return "failed"
    if answer.answered_by == "model" or answer.citations or answer.category:
        return "ok"
    return "abstained"


class JudgementRow(AnswerRecord):
    """A line of `judgements.jsonl`: one diagnosis's grade. A grader's latest one counts."""

    grader: str
    judgement: Judgement = Field(
        description="`failed`: the answer or the judge's call failed, or a person took it back."
    )
    others: list[Judgement] = Field(default=[], description="Of the answer's other causes.")
    reason: str = ""
    by: str | None = Field(default=None, description="The judge's model, or the person.")
    at: datetime = Field(default_factory=_now)
    error: Failure | None = Field(default=None, description="Why the judge's call failed.")
    prompt: Prompt | None = None
    raw_reply: str | None = None
    usage: Usage = Usage()
