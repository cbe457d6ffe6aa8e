"""What training a configuration gave, as figures and as the note that a proposer reads."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, ValidationError

from oncall_memory.evaluation.lab.config import Config
from oncall_memory.evaluation.rendering import clip
from oncall_memory.incidents import FrozenModel

OVERFIT_GAP = 0.15
DEFAULT_TIMEOUT = 120.0  # seconds for one run


class Scores(FrozenModel):
    train_f1: float | None = Field(description="Null for a crashed run, as is test_f1.")
    test_f1: float | None
    status: Literal["ok", "overfit", "crashed"]
    holdout_f1: float | None = None
    error: str | None = None

    @classmethod
    def of(cls, *, train_f1: float, test_f1: float, holdout_f1: float | None = None) -> "Scores":
        overfit = round(train_f1 - test_f1, 9) > OVERFIT_GAP
        return cls(
            train_f1=round(train_f1, 4),
            test_f1=round(test_f1, 4),
            status="overfit" if overfit else "ok",
            holdout_f1=None if holdout_f1 is None else round(holdout_f1, 4),
        )

    @classmethod
    def crashed(cls, error: str) -> "Scores":
        return cls(train_f1=None, test_f1=None, status="crashed", error=clip(error, 300))


_NOTE = re.compile(
    r"^(?:Train F1 [\d.]+, test F1 (?P<f1>[01]\.\d+)|It crashed).*\nConfiguration: (?P<json>.+)$",
    re.MULTILINE,
)


def write_note(config: Config | None, scores: Scores, changes: Sequence[str]) -> str:
    """Nothing of the hold-out, and no timing, which would tell a cached run from a fresh one."""
    if scores.status == "crashed":
        lines = [f"It crashed: {scores.error}"]
    else:
        verdict = ", so it is overfit" if scores.status == "overfit" else ""
        lines = [f"Train F1 {scores.train_f1:.4f}, test F1 {scores.test_f1:.4f}{verdict}."]
    if config:
        lines.append(f"Configuration: {config.model_dump_json()}")
    if changes:
        lines.append(f"Changed from the proposal: {'; '.join(changes)}.")
    return "\n".join(lines)


def read_note(text: str) -> tuple[Config, float] | None:
    """The configuration and its test F1, which is 0 for a crash. None for any other text."""
    if not (found := _NOTE.search(text)):
        return None
    try:
        return Config.model_validate_json(found["json"]), float(found["f1"] or 0)
    except ValidationError:
        return None
