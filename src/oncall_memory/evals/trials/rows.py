"""What a trial saves: its rows, and the `report.json` that is computed from them alone."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue

from oncall_memory.evals.runs.progress import Progress
from oncall_memory.evals.runs.runlog import VersionedModel
from oncall_memory.evals.runs.shapes import Cost, Count, Effect, Verdict
from oncall_memory.evals.trials.arms import ARMS, TrialArmName, arm_named
from oncall_memory.llm.protocol import Prompt, Usage
from oncall_memory.records.models import FrozenModel
from oncall_memory.retrieval.memory import Document

Measure = Literal["mean_score", "best_score", "good_runs", "holdout"]

MEASURES: dict[Measure, str] = {
    "mean_score": "mean score",
    "best_score": "best score",
    "good_runs": "share of runs that were not bad",
    "holdout": "hold-out score of the best run",
}


class TrialDesign(FrozenModel):
    """An agent trial's fixed options: its size, the conditions compared and the metric."""

    model_config = ConfigDict(extra="forbid")

    trials: int = Field(default=10, ge=1, le=1000, description="In each arm.")
    sessions: int = Field(default=3, ge=2, le=100)
    runs: int = Field(default=10, ge=1, le=1000, description="In each session.")
    seed: int = Field(default=0, ge=0, lt=2**32)
    arms: list[TrialArmName] = list(ARMS)
    recall: int = Field(default=10, ge=1, le=100, description="Notes recalled before a run.")
    measure: Measure = "mean_score"
    margin: float = Field(default=0.02, gt=0, lt=0.5, description="0.02 is 2 points.")

    @property
    def planned(self) -> int:
        """The total number of task attempts that the agent will make in the whole experiment."""
        return self.trials * len(self.arms) * self.sessions * self.runs

    @property
    def memories(self) -> list[str]:
        """The names of the variants in which the agent has memory, the main one first."""
        return [arm for arm in self.arms if arm_named(arm).remembers]

    def whole(self, rows: Iterable["RunRow"]) -> list[int]:
        """List the numbers of the experiment's repetitions that are complete in `rows`."""
        counts = Counter(row.trial for row in rows)
        return [trial for trial, count in counts.items() if count * self.trials == self.planned]


class CodeVersion(FrozenModel):
    """Identifies the code that made a trial's runs, so that a change to it is noticed."""

    agent: str = Field(description="A function, a command, a model or `optuna`.")
    memories: dict[TrialArmName, str]
    revision: str | None = Field(description="The working folder's Git commit, for one's own code.")
    files: dict[str, str] = Field(description="The start of each source file's SHA-256.")
    packages: dict[str, str]


class CodeChange(FrozenModel):
    """A record that the code changed before a resume, and which finished trials were kept."""

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    what: list[str]
    kept: list[int] = Field(description="Trials that were whole. The others began again.")
    lines: int = Field(description="How many `results.jsonl` had by then.")


class TrialFacts(VersionedModel):
    """The fields that an agent trial's manifest and report share, such as its task and options."""

    kind: Literal["trial"] = "trial"
    run_id: str
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    task: str
    proposer: str = Field(description="A model, `optuna`, or `own` for the user's agent.")
    score_name: str = "score"
    trap: str | None = Field(default=None, description="What falling into the trap means.")
    design: TrialDesign
    provenance: CodeVersion | None = Field(default=None, description="Null if 0.1 began the trial.")


class TrialManifest(TrialFacts):
    """An agent trial's settings and code changes, as saved in `manifest.json`."""

    settings: dict[str, JsonValue] = Field(default={}, description="What else changes a result.")
    code_changes: list[CodeChange] = []

    @property
    def fixed(self) -> dict[str, object]:
        """The settings, by name, that must be unchanged for a trial to resume."""
        return {"task": self.task, "proposer": self.proposer, **dict(self.design), **self.settings}


class RunFailure(FrozenModel):
    """Why a run did not attempt the task: the agent or its memory broke down."""

    source: Literal["agent", "memory"]
    message: str


class RunRow(VersionedModel):
    """A line of `results.jsonl`: one attempt by the agent, and its score. Numbering starts at 1."""

    trial: int
    arm: TrialArmName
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
    memory_seconds: float = Field(
        default=0.0, description="The part spent retaining and recalling."
    )
    query: str = Field(default="", description="What the agent wants memory to be asked next.")
    stderr: str = Field(default="", description="The end of what an agent's command wrote there.")
    failure: RunFailure | None = None

    @property
    def step(self) -> tuple[int, int]:
        """The position of this attempt, as (session number, attempt number in that session)."""
        return self.session, self.run

    @property
    def bad(self) -> bool:
        return self.status != "ok"

    def document(self) -> Document:
        return Document(id=note_id(*self.step), text=self.note)


def note_id(session: int, run: int) -> str:
    """Return the id under which the note on an agent's attempt is stored in its memory."""
    return f"s{session:02}-r{run:02}"


class Track(dict[tuple[int, int], RunRow]):
    """One agent's sequence of attempts at a task, keyed by (session, attempt number)."""

    def add(self, row: RunRow) -> None:
        """Record an agent's attempt. A successful retry drops the later ones that depended on it.

        They are then made again, so a trial ends as it would have without any failure.
        """
        if row.step in self and not row.failure:
            spans = arm_named(row.arm).spans_sessions
            for step in [s for s in self if s > row.step and (spans or s[0] == row.session)]:
                del self[step]
        self[row.step] = row

    @property
    def attempted(self) -> int:
        """The number of runs in which neither the agent nor its memory broke down."""
        return sum(not row.failure for row in self.values())


class Tally(FrozenModel):
    """Mean scores and failure counts for a set of an agent's runs. A crash scores 0."""

    runs: int
    mean_score: float | None
    best_score: float | None = Field(description="The mean of each trial's best.")
    holdout: float | None = Field(description="The mean hold-out score of those best runs.")
    bad_runs: Count
    overfit: int
    crashed: int
    failed: int = Field(description="Of the crashes, those of the agent or its memory.")
    repeated_failures: int = Field(description="Bad runs whose approach had failed in that trial.")
    trapped: Count


class TrialArmReport(Tally):
    """An agent's scores and costs in one variant of a trial, such as with memory or without.

    Most figures leave out the first session.
    """

    description: str
    sessions: list[Tally]
    by_trial: list[float | None] = Field(description="The verdict's measure.")
    curve: list[float | None] = Field(description="The mean score of each run in turn.")
    headroom: float | None = Field(
        description="How far its mean score lies below the best that any arm found in each trial."
    )
    cost: Cost = Field(description="Of all its sessions, as are the next two.")
    memory_seconds: float
    failures: Count = Field(description="Runs in which agent or memory failed.")
    first_failure: RunFailure | None
    given_notes: Count | None = Field(
        description="Runs for which memory recalled anything. Null if it has none."
    )


class ArmComparison(FrozenModel):
    """The statistical comparison of two conditions of a trial, such as memory and placebo."""

    arm: TrialArmName
    against: TrialArmName
    effect: Effect


class TrialReport(TrialFacts):
    """Whether memory helped an agent, with the figures, as saved in a trial's `report.json`."""

    verdict: Verdict
    reason: str
    baseline: TrialArmName = "none"
    grader: Measure = Field(description="The measure that was chosen before the run.")
    margin: float
    lookup_test: bool = False
    retrospective: bool = False
    finished: Count = Field(description="Runs made, of those planned.")
    effect: Effect = Field(description="The first memory against `none`, after the first session.")
    control: Effect = Field(description="The same in the first session, where neither remembers.")
    arms: dict[TrialArmName, TrialArmReport]
    limits: list[str]
    comparisons: list[ArmComparison] = Field(
        description="The first memory against the other arms, the other memories against `none`, "
        "and each pair of memories. Holm's correction is over all of them."
    )
    warnings: list[str] = Field(description="Failures, and memories that gave nothing.")
    terms: dict[str, str] = Field(description="What the tables' headings mean.")
    progress: Progress | None = Field(default=None, description="Running, paused or finished.")
