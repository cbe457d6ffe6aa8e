"""What a check saves, and what it reports."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from oncall_memory.diagnosis import Confidence, Grade
from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.evaluation.presets import Preset
from oncall_memory.evaluation.runs import VersionedModel, read_json
from oncall_memory.incidents import FrozenModel

FindingKind = Literal[
    "citation_lost",
    "wrong_date",
    "baseline_leak",
    "analogy_promoted",
    "unearned_confidence",
    "not_checked",
]


class Snapshot(FrozenModel):
    """What a preset's comparison came to, without the wording, which varies from call to call."""

    preset: Preset
    citations: dict[str, str] = Field(description="The day of each cited incident, by id.")
    grades: dict[str, Grade] = Field(description="Of every precedent, by id.")
    confidence: Confidence
    specifics: list[str] = Field(
        description="Names from the precedents that the answer without memory used."
    )


class Baseline(VersionedModel):
    kind: Literal["baseline"] = "baseline"
    model: str
    demo: bool = Field(description="It was taken on the sample history.")
    snapshots: list[Snapshot] = Field(min_length=1)


class Finding(FrozenModel):
    preset: str
    kind: FindingKind
    message: str


class CheckResult(FrozenModel):
    passed: bool
    presets: list[str]
    regressions: list[Finding]
    changes: list[str] = Field(description="Differences from the baseline that fail nothing.")


def read_baseline(path: Path) -> Baseline | None:
    try:
        return read_json(path, Baseline)
    except NotFoundError:
        return None
    except InputError as error:
        raise InputError(f"{error} Is it a baseline of `oncall check`?", field="baseline") from None
