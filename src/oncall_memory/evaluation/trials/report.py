"""The shape of a trial's `report.json`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from oncall_memory.evaluation.rendering import Cost, Count, Effect, Verdict
from oncall_memory.evaluation.runs import VersionedModel
from oncall_memory.evaluation.trials.arms import TrialArm
from oncall_memory.evaluation.trials.rows import Measure, TrialDesign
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
    cost: Cost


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
    effect: Effect = Field(description="`memory` against `none`, after the first session.")
    control: Effect = Field(description="The same in the first session, where neither remembers.")
    secondary: dict[TrialArm, Effect]
    arms: dict[TrialArm, TrialArmReport]
    limits: list[str]
