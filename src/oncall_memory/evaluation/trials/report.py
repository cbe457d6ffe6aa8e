"""The shape of a trial's `report.json`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from oncall_memory.evaluation.rendering import Cost, Count, Effect, Verdict
from oncall_memory.evaluation.runs import Progress, VersionedModel
from oncall_memory.evaluation.trials.arms import TrialArm
from oncall_memory.evaluation.trials.rows import Measure, Provenance, RunFailure, TrialDesign
from oncall_memory.incidents import FrozenModel


class Tally(FrozenModel):
    """Some of an arm's runs, over all trials. A crashed run scores 0."""

    runs: int
    mean_score: float | None
    best_score: float | None = Field(description="The mean of each trial's best.")
    holdout: float | None = Field(description="The mean hold-out score of those best runs.")
    bad_runs: Count
    overfit: int
    crashed: int
    failed: int = Field(default=0, description="Of the crashes, those of the agent or its memory.")
    repeated_failures: int = Field(description="Bad runs whose approach had failed in that trial.")
    trapped: Count


class TrialArmReport(Tally):
    """The figures of its own are of the sessions after the first, as the verdict is."""

    description: str
    sessions: list[Tally]
    by_trial: list[float | None] = Field(description="The verdict's measure.")
    curve: list[float | None] = Field(description="The mean score of each run in turn.")
    headroom: float | None = Field(
        description="How far its mean score lies below the best that any arm found in each trial."
    )
    cost: Cost = Field(description="Of all its sessions, as are the next two.")
    memory_seconds: float = 0.0
    failures: Count = Field(default=Count(), description="Runs in which agent or memory failed.")
    first_failure: RunFailure | None = None
    given_notes: Count | None = Field(
        default=None, description="Runs for which memory recalled anything. Null if it has none."
    )


class ArmComparison(FrozenModel):
    arm: TrialArm
    against: TrialArm
    effect: Effect


class TrialReport(VersionedModel):
    kind: Literal["trial"] = "trial"
    verdict: Verdict
    reason: str
    baseline: TrialArm = "none"
    grader: Measure = Field(description="The measure that was chosen before the run.")
    margin: float
    lookup_test: bool = False
    retrospective: bool = False
    run_id: str
    created_at: datetime
    task: str
    proposer: str
    score_name: str
    trap: str | None
    design: TrialDesign
    finished: Count = Field(description="Runs made, of those planned.")
    effect: Effect = Field(description="The first memory against `none`, after the first session.")
    control: Effect = Field(description="The same in the first session, where neither remembers.")
    secondary: dict[TrialArm, Effect] = Field(
        description="The first memory against each other arm."
    )
    arms: dict[TrialArm, TrialArmReport]
    limits: list[str]
    comparisons: list[ArmComparison] = Field(
        default=[],
        description="Those of `secondary`, the other memories against `none`, and each pair of "
        "memories. Holm's correction is over all of them.",
    )
    warnings: list[str] = Field(default=[], description="Failures, and memories that gave nothing.")
    terms: dict[str, str] = Field(default={}, description="What the tables' headings mean.")
    provenance: Provenance | None = None
    progress: Progress | None = Field(default=None, description="Running, paused or finished.")
