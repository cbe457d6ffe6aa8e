"""What training a configuration gave."""

from typing import Literal

from pydantic import Field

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
