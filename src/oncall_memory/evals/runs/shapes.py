"""The data models that evaluation reports share. Rates and differences are fractions of 1."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import Literal

from pydantic import Field

from oncall_memory.llm.protocol import Usage
from oncall_memory.records.models import FrozenModel

Verdict = Literal["helps", "hurts", "no_meaningful_effect", "inconclusive"]
Doubt = Literal["too_few_events", "missing_answers", "no_data"]


class Count(FrozenModel):
    """A count out of a total, printed as "3 of 10"."""

    count: int = 0
    total: int = 0

    @classmethod
    def of(cls, hits: Iterable[bool]) -> "Count":
        seen = list(hits)
        return cls(count=sum(seen), total=len(seen))

    def __str__(self) -> str:
        return f"{self.count:,} of {self.total:,}"


class Interval(FrozenModel):
    """A 95% confidence interval."""

    low: float
    high: float


class Score(FrozenModel):
    """How many answers were correct, and the accuracy with its confidence interval."""

    correct: int
    total: int = Field(description="Planned answers, failed and unfinished ones too.")
    rate: float | None = Field(description="The mean over events, so not always correct / total.")
    interval: Interval | None

    def __str__(self) -> str:
        return f"{self.correct:,} of {self.total:,}"


class Effect(FrozenModel):
    """The result of a paired comparison: the score difference, its p-value and the conclusion."""

    verdict: Verdict
    doubt: Doubt | None = Field(description="Why the verdict is `inconclusive`.")
    events: int
    better: int = Field(description="Events on which the arm beat the one it is compared with.")
    worse: int
    difference: float
    interval: Interval
    p: float = Field(description="Of the two-sided sign-flip test.")
    p_adjusted: float = Field(description="By Holm's method, for secondary comparisons.")
    events_needed: int | None = Field(description="In all, to settle an inconclusive verdict.")


class Agreement(FrozenModel):
    """How far two graders agree on whether the answers that both graded are correct."""

    first: str
    second: str
    total: int
    agreed: int
    only_first: int = Field(description="Answers that only the first grader calls correct.")
    only_second: int
    kappa: float | None = Field(description="Cohen's. Null when neither grader ever varies.")


class Cost(FrozenModel):
    """The tokens and time that some model calls took."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    median_seconds: float | None = None

    @classmethod
    def of(cls, calls: Sequence[Usage], seconds: Sequence[float] = ()) -> "Cost":
        """Add up the tokens and time of these calls."""
        return cls(
            calls=len(calls),
            input_tokens=sum(usage.input_tokens for usage in calls),
            output_tokens=sum(usage.output_tokens for usage in calls),
            seconds=sum(seconds),
            median_seconds=median(seconds) if any(seconds) else None,  # a batch tells no times
        )
