"""What training a configuration gave, as figures and as the note that a proposer reads."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import Field, ValidationError

from oncall_memory.evals.lab.config import Config
from oncall_memory.evals.lab.dataset import METRICS
from oncall_memory.records.models import FrozenModel
from oncall_memory.text.wording import clip

OVERFIT_GAP = 0.15
DEFAULT_TIMEOUT = 120.0  # seconds for one fit

_NOTE = re.compile(
    r"^(?:Train [\w ]+ [\d.]+, test [\w ]+ (?P<test>[01]\.\d+)|It crashed)(?P<rest>.*)\n"
    r"Configuration: (?P<json>.+)$",
    re.MULTILINE,
)


class Scores(FrozenModel):
    """With cross-validation, the train and test scores are means over the folds."""

    status: Literal["ok", "overfit", "crashed"]
    error: str | None = None
    metric: str = Field(default="f1", description="What `train`, `test` and `holdout` measure.")
    train: float | None = Field(default=None, description="Null for a crash, as are the others.")
    test: float | None = None
    holdout: float | None = None
    spread: float | None = Field(default=None, description="Standard deviation over the folds.")

    @classmethod
    def of(cls, metric: str, **figures: float | None) -> "Scores":
        gap = (figures["train"] or 0) - (figures["test"] or 0)
        rounded = {name: value and round(value, 4) for name, value in figures.items()}
        status = "overfit" if round(gap, 9) > OVERFIT_GAP else "ok"
        return cls.model_validate({"metric": metric, "status": status, **rounded})

    @classmethod
    def crashed(cls, error: str) -> "Scores":
        return cls(status="crashed", error=clip(error, 300))

    @property
    def metric_name(self) -> str:
        return METRICS[self.metric]


class NotedRun(NamedTuple):
    config: Config
    score: float  # 0 for a crash
    bad: bool
    text: str  # the part of the note that tells of it


def write_note(config: Config | None, scores: Scores, changes: Sequence[str]) -> str:
    """Nothing of the hold-out, and no timing, which would tell a cached run from a fresh one."""
    if scores.status == "crashed":
        lines = [f"It crashed: {scores.error}"]
    else:
        name = scores.metric_name
        spread = "" if scores.spread is None else f" (± {scores.spread:.4f} over the folds)"
        verdict = ", so it is overfit" if scores.status == "overfit" else ""
        lines = [
            f"Train {name} {scores.train:.4f}, test {name} {scores.test:.4f}{spread}{verdict}."
        ]
    if config:
        lines.append(f"Configuration: {config.model_dump_json(exclude_none=True)}")
    if changes:
        lines.append(f"Changed from the proposal: {'; '.join(changes)}.")
    return "\n".join(lines)


def read_note(text: str) -> list[NotedRun]:
    """The runs that a note tells of: its own, and any that the agent quoted in it."""
    runs = []
    for found in _NOTE.finditer(text):
        try:
            config = Config.model_validate_json(found["json"])
        except ValidationError:
            continue
        bad = not found["test"] or "overfit" in found["rest"]
        runs.append(NotedRun(config, float(found["test"] or 0), bad, found[0]))
    return runs
