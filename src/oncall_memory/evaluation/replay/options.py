"""What a user chooses for a replay."""

from typing import Self

from pydantic import ConfigDict, Field

from oncall_memory.evaluation.replay.rows import DEFAULT_MARGIN, ArmName, GraderName, Manifest
from oncall_memory.evaluation.runs import Cap
from oncall_memory.incidents import FrozenModel


class Design(FrozenModel):
    """What is asked and how it is judged. It is fixed once the run has begun."""

    model_config = ConfigDict(extra="forbid")

    split: str = Field(default="time", max_length=40, description="time, group, novel or first:N.")
    grader: GraderName | None = Field(default=None, description="Default: the first usable one.")
    arms: list[ArmName] | None = Field(
        default=None, max_length=50, description="`memory` and its baseline always run."
    )
    repeats: int = Field(default=1, ge=1, le=100)
    limit: int | None = Field(default=None, ge=1, description="Ask a seeded sample of the cases.")
    one_per_event: bool = Field(default=False, description="Ask one record of each event.")
    seed: int = Field(default=0, ge=0, lt=2**32)
    margin: float = Field(default=DEFAULT_MARGIN, gt=0, lt=1, description="0.1 is 10 points.")
    allow_leaks: bool = Field(default=False, description="Makes the run a lookup test.")

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        """The design that resumes a run."""
        return cls(
            split=manifest.split,
            grader=manifest.grader,
            arms=[*manifest.arms, *manifest.not_run],
            repeats=manifest.repeats,
            limit=manifest.limit,
            one_per_event=manifest.one_per_event,
            seed=manifest.seed,
            margin=manifest.margin,
            allow_leaks=manifest.lookup_test,
        )


class RunLimits(Cap):
    """How one sitting goes about it. Each resume may choose anew."""

    model_config = ConfigDict(extra="forbid")

    concurrency: int | None = Field(
        default=None, ge=1, le=64, description="Model calls at once. Default: 1 for Ollama, else 4."
    )
    retry_failed: bool = Field(
        default=False, description="Ask again where the provider was down or too slow."
    )

    def calls_at_once(self, model: str) -> int:
        # Ollama serves one request at a time, so others would wait out their timeouts.
        return self.concurrency or (1 if model.startswith("ollama:") else 4)
