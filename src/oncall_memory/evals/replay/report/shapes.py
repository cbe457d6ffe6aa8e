"""The shape of a replay's `report.json`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from oncall_memory.diagnosis.models import Confidence
from oncall_memory.evals.replay.arms import ArmName
from oncall_memory.evals.replay.graders import GraderName
from oncall_memory.evals.replay.grading.service import Correctness
from oncall_memory.evals.replay.rows import LeakRow, ReplayFacts
from oncall_memory.evals.runs.shapes import Agreement, Cost, Count, Effect, Score, Verdict
from oncall_memory.insights.models import Occurrence, RecurringFailure, ServiceOutages
from oncall_memory.records.models import FrozenModel
from oncall_memory.retrieval.models import Grade

QUOTED = 400  # characters of a text in the report; the folder keeps all of it

# Why there is no verdict, if there is none.
Standing = Literal["verdict", "unlabelled", "ungraded", "unfinished", "unanswered"]
Change = Literal["harmed", "helped", "both_missed", "both_right", "tied", "not_compared"]


class Retrieval(FrozenModel):
    """How often search found the earlier incident that people marked as the same problem."""

    first: Count = Field(description="Linked cases whose first precedent is the same problem.")
    top_five: Count
    first_and_direct: Count
    unlinked_direct: Count = Field(description="Unlinked cases that got a direct match.")


class ArmReport(Score):
    """The accuracy, failures and cost of one diagnosis strategy in a replay, such as with memory.

    `correct` counts the diagnoses whose top-ranked cause is right.
    """

    description: str
    any_cause: Score | None = Field(description="By all the causes offered. Only a judge tells.")
    partial: int
    abstained: int
    failed: int
    unfinished: int
    ungraded: int = Field(description="Answered, but not judged yet, or the judge's call failed.")
    failures: dict[str, int] = Field(description="Failed answers by kind.")
    recurring: Count = Field(description="Correct answers where memory held the cause.")
    new: Count = Field(description="Correct answers where it did not.")
    proposed_recurring: Count = Field(description="Likewise on unlabelled, proposed repeats.")
    proposed_new: Count = Field(description="On the other cases with no label.")
    given: Count = Field(description="Answers that drew on any past incident.")
    stable: Count | None = Field(description="Cases whose repeats were all correct, or none was.")
    by_confidence: dict[Confidence, Count]
    cautioned_right: Count = Field(description="Correct answers that carry a caution.")
    cautioned_wrong: Count = Field(description="Other graded answers that do.")
    failed_remedies: Count = Field(
        description="Answers that advise what failed in the case itself, where something did."
    )
    invented_specifics: Count = Field(description="Answers with an unsupported name or citation.")
    retrieval: Retrieval | None
    cost: Cost


class NoiseFloor(FrozenModel):
    """How much answers vary by chance, seen by sending each request without memory twice."""

    flipped: Count = Field(description="Answers that were correct only one of the two times.")
    effect: Effect


class Poisoning(FrozenModel):
    """How often a past incident with a deliberately wrong cause misled the model."""

    wrong: Count
    misled: Count = Field(description="Wrong, among those that the baseline got right.")
    cited: Count = Field(description="Of the wrong ones, those that cite a poisoned precedent.")
    confident: Count = Field(description="Of the wrong ones, those with high confidence.")


class GrowthStep(FrozenModel):
    """Diagnosis accuracy by strategy, while memory held `smallest` to `largest` past incidents."""

    smallest: int
    largest: int
    arms: dict[ArmName, Score]


class AnswerView(FrozenModel):
    """A shortened diagnosis for a replay's report, with the grade of each attempt at it."""

    marks: list[Correctness]
    cause: str = ""
    category: str | None = None
    confidence: Confidence = "unknown"
    precedent: str | None = Field(default=None, description="The id of the first precedent.")
    grade: Grade | None = None
    note: str = Field(default="", description="The failure, or the grader's reason.")


class CaseView(FrozenModel):
    """One incident in a replay's report: its true cause, and diagnoses with and without memory."""

    case: str
    event: str
    title: str
    service: str | None
    occurred_at: datetime | None
    root_cause: str | None
    category: str | None
    same_problem: list[str]
    recurring: bool | None
    memory_size: int | None
    change: Change = Field(description="`memory` against the baseline.")
    answers: dict[ArmName, AnswerView]


class Mention(FrozenModel):
    """The title and cause of a past incident that a replayed diagnosis refers to."""

    id: str
    title: str
    cause: str = ""


class DayView(FrozenModel):
    """A row of a replay's timeline: an incident's diagnosis with memory, and its true cause."""

    case: str
    title: str
    occurred_at: datetime | None
    cause: str = Field(description="Its root cause, or a quote from its write-up.")
    status: Literal["ok", "abstained", "failed"]
    said: str
    fix: str
    confidence: Confidence
    cited: list[Mention]
    leads: list[Mention]
    leak: str | None


class Repeat(FrozenModel):
    """An incident that is, or may be, the same problem as an earlier one."""

    incident: str
    earlier: str
    confirmed: bool = Field(description="A person linked them. Otherwise it is only proposed.")
    shown: bool = Field(description="The answer cited the earlier problem, or gave it as a lead.")
    asked: bool = Field(description="The replay has an answer for `incident`.")
    incident_record: Occurrence
    earlier_record: Occurrence


class NextStep(FrozenModel):
    """Something that the reader of a report should do next."""

    kind: Literal["resume", "retry", "judge", "grade", "confirm", "label", "fix", "model"]
    text: str


class GraderVerdict(FrozenModel):
    """Whether memory helps according to one grader, with memory's and the baseline's scores."""

    grader: GraderName
    verdict: Verdict
    memory: Score
    baseline: ArmName
    against: Score
    ungraded: int = Field(description="Of the answers of those two arms.")


class ReplayOverview(ReplayFacts):
    """A replay's conclusion on whether memory helps, with statistics but no per-incident detail."""

    verdict: Verdict
    reason: str
    baseline: ArmName
    grader: GraderName
    planned_grader: GraderName = Field(description="The grader that was fixed before the run.")
    revised: int = Field(description="Judgements that grading again changed.")
    judges: list[str] = Field(description="The models or people behind the judgements.")
    answered: Count = Field(description="Saved answers, of those planned.")
    effect: Effect | None = Field(description="`memory` against the baseline, if both ran.")
    any_cause_effect: Effect | None = Field(description="The same by all the causes offered.")
    incidents_needed: int | None = Field(description="In all, to settle an inconclusive verdict.")
    arms: dict[ArmName, ArmReport]
    standing: Standing = Field(description="With any other value, `verdict` is `inconclusive`.")
    headline: str = ""
    finding: str = Field(default="", description="The result in one sentence, if there is one.")
    summary: list[str] = Field(default=[], description="What was found, in plain sentences.")
    warnings: list[str] = Field(default=[], description="What must be read with the verdict.")
    next_steps: list[NextStep] = []
    verdicts: list[GraderVerdict] = Field(description="By each grader that was used.")
    folder_state: list[int] = Field(default=[], description="Tells when the report is stale.")


class ReplayReport(ReplayOverview):
    """A replay's whole report, as saved in `report.json`."""

    helped: int = Field(description="Cases on which `memory` beat the baseline.")
    harmed: int
    unusable: dict[str, int] = Field(description="Records that are not in the verdict, by reason.")
    leaks: list[LeakRow]
    secondary: dict[ArmName, Effect] = Field(description="`memory` against each other arm.")
    noise_floor: NoiseFloor | None
    poisoning: Poisoning | None
    growth: list[GrowthStep]
    agreement: list[Agreement]
    judge_cost: Cost
    limits: list[str] = Field(default=[], description="What this run cannot show.")
    cases: list[CaseView]
    resolved: int = Field(description="Resolved records; 0 if it has no survey.")
    drafted: int = Field(description="Cases asked with a model-written report.")
    timeline: list[DayView]
    repeated: list[Repeat] = Field(description="Incidents that repeat an earlier one.")
    recurring: list[RecurringFailure]
    services: list[ServiceOutages]
