"""What a trial saves. Every number of its report is computed from these shapes alone."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue

from oncall_memory.evaluation.runs import VersionedModel
from oncall_memory.evaluation.trials.arms import ARMS, TrialArm
from oncall_memory.incidents import FrozenModel
from oncall_memory.llm import Prompt, Usage
from oncall_memory.memory import Document

Measure = Literal["mean_score", "best_score", "good_runs", "holdout"]

MEASURES: dict[Measure, str] = {
    "mean_score": "mean score",
    "best_score": "best score",
    "good_runs": "share of runs that were not bad",
    "holdout": "hold-out score of the best run",
}


class TrialDesign(FrozenModel):
    """What is fixed before the first run."""

    model_config = ConfigDict(extra="forbid")

    trials: int = Field(default=10, ge=1, le=1000, description="In each arm.")
    sessions: int = Field(default=3, ge=2, le=100)
    runs: int = Field(default=10, ge=1, le=1000, description="In each session.")
    seed: int = Field(default=0, ge=0, lt=2**32)
    arms: list[TrialArm] = list(ARMS)
    recall: int = Field(default=10, ge=1, le=100, description="Notes recalled before a run.")
    measure: Measure = "mean_score"
    margin: float = Field(default=0.02, gt=0, lt=0.5, description="0.02 is 2 points.")

    @property
    def planned(self) -> int:
        return self.trials * len(self.arms) * self.sessions * self.runs


class TrialManifest(VersionedModel):
    """`manifest.json`."""

    kind: Literal["trial"] = "trial"
    run_id: str
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    task: str
    proposer: str = Field(description="A model, `optuna`, or `own` for the user's agent.")
    score_name: str = "score"
    trap: str | None = Field(default=None, description="What falling into the trap means.")
    design: TrialDesign
    settings: dict[str, JsonValue] = Field(default={}, description="What else changes a result.")


class RunRow(VersionedModel):
    """A line of `results.jsonl`: one run. Every arm logs the same fields. Counts start at 1."""

    trial: int
    arm: TrialArm
    session: int
    run: int
    seed: int
    history: list[str] = Field(description="The ids of the notes in the agent's context.")
    recalled: list[str]
    action: str | None = Field(description="Null when the agent gave no proposal.")
    reason: str = ""
    cites: list[str] = Field(default=[], description="Only notes that it was shown.")
    status: str
    score: float
    note: str
    approach: str | None = None
    trapped: bool | None = None
    holdout: float | None = None
    prompt: Prompt | None = None
    raw_reply: str | None = None
    usage: Usage = Usage()
    seconds: float = 0.0

    @property
    def bad(self) -> bool:
        return self.status != "ok"

    def document(self) -> Document:
        return Document(id=f"s{self.session:02}-r{self.run:02}", text=self.note)
