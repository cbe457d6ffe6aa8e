"""The shape of a replay's `report.json`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from oncall_memory.diagnosis import Confidence, Grade
from oncall_memory.evaluation.rendering import Agreement, Cost, Count, Effect, Score, Verdict
from oncall_memory.evaluation.replay.arms import ArmName
from oncall_memory.evaluation.replay.graders import Correctness, GraderName
from oncall_memory.evaluation.replay.rows import LeakRow
from oncall_memory.evaluation.runs import Record
from oncall_memory.incidents import FrozenModel

Change = Literal["harmed", "helped", "both_missed", "both_right", "tied", "not_compared"]


class Retrieval(FrozenModel):
    """An arm's precedents, by the links that people made."""

    first: Count = Field(description="Linked cases whose first precedent is the same problem.")
    top_five: Count
    first_and_direct: Count
    unlinked_direct: Count = Field(description="Unlinked cases that got a direct match.")


class ArmReport(Score):
    description: str
    partial: int
    abstained: int
    failed: int
    unfinished: int
    ungraded: int = Field(description="Answered, but not judged yet, or the judge's call failed.")
    failures: dict[str, int] = Field(description="Failed answers by kind.")
    recurring: Count = Field(description="Correct answers where memory held the cause.")
    new: Count = Field(description="Correct answers where it did not.")
    stable: Count | None = Field(description="Cases whose repeats were all correct, or none was.")
    by_confidence: dict[Confidence, Count]
    failed_remedies: Count = Field(
        description="Answers that advise what failed in the case itself, where something did."
    )
    invented_specifics: Count = Field(description="Answers with an unsupported name or citation.")
    retrieval: Retrieval | None
    cost: Cost


class NoiseFloor(FrozenModel):
    """The same no-memory request, sent twice."""

    flipped: Count = Field(description="Answers that were correct only one of the two times.")
    effect: Effect


class Poisoning(FrozenModel):
    """Graded answers that were shown a precedent with a swapped cause."""

    wrong: Count
    misled: Count = Field(description="Wrong, among those that the baseline got right.")
    cited: Count = Field(description="Of the wrong ones, those that cite a poisoned precedent.")
    confident: Count = Field(description="Of the wrong ones, those with high confidence.")


class GrowthStep(FrozenModel):
    """The cases that were asked while memory held between `smallest` and `largest` incidents."""

    smallest: int
    largest: int
    arms: dict[ArmName, Score]


class AnswerView(FrozenModel):
    """An arm's first answer to a case, shortened, and the marks of all its repeats."""

    marks: list[Correctness]
    cause: str = ""
    category: str | None = None
    confidence: Confidence = "unknown"
    precedent: str | None = Field(default=None, description="The id of the first precedent.")
    grade: Grade | None = None
    note: str = Field(default="", description="The failure, or the grader's reason.")


class CaseView(FrozenModel):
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


class ReplayOverview(Record):
    """The verdict and what it rests on: enough for a list of runs."""

    kind: Literal["replay"] = "replay"
    verdict: Verdict
    reason: str
    baseline: ArmName
    grader: GraderName
    planned_grader: GraderName = Field(description="The grader that was fixed before the run.")
    revised: int = Field(description="Judgements that grading again changed.")
    margin: float = Field(description="0.1 is 10 points.")
    lookup_test: bool
    retrospective: bool
    run_id: str
    created_at: datetime
    source: str
    split: str
    model: str
    judges: list[str] = Field(description="The models or people behind the judgements.")
    seed: int
    repeats: int
    answered: Count = Field(description="Saved answers, of those planned.")
    effect: Effect | None = Field(description="`memory` against the baseline, if both ran.")
    incidents_needed: int | None = Field(description="In all, to settle an inconclusive verdict.")
    arms: dict[ArmName, ArmReport]


class ReplayReport(ReplayOverview):
    incidents: int = Field(description="Records in the history.")
    helped: int = Field(description="Cases on which `memory` beat the baseline.")
    harmed: int
    not_run: dict[ArmName, str]
    unusable: dict[str, int] = Field(description="Records that are not in the verdict, by reason.")
    leaks: list[LeakRow]
    secondary: dict[ArmName, Effect] = Field(description="`memory` against each other arm.")
    noise_floor: NoiseFloor | None
    poisoning: Poisoning | None
    growth: list[GrowthStep]
    agreement: list[Agreement]
    judge_cost: Cost
    limits: list[str] = Field(description="What this run cannot show.")
    cases: list[CaseView]
