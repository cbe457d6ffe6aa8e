"""An experiment's configuration. Whoever proposes it, this module has the last word."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from oncall_memory.errors import InputError
from oncall_memory.evals.lab.dataset import find_name
from oncall_memory.records.models import FrozenModel
from oncall_memory.text.wording import clip

ModelName = Literal["logreg", "random_forest", "gradient_boosting"]


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole: bool = False

    def clamp(self, value: float) -> float:
        inside = min(max(value, self.low), self.high)
        return round(inside) if self.whole else float(inside)


RANGES = {
    "n_estimators": Range(10, 300, whole=True),
    "max_depth": Range(1, 40, whole=True),
    "C": Range(0.0001, 100),
    "learning_rate": Range(0.01, 1),
}
# Each model's parameters, with the values that they have when a proposal leaves them out.
DEFAULTS: dict[ModelName, dict[str, float]] = {
    "logreg": {"C": 1.0},
    "random_forest": {"n_estimators": 100, "max_depth": 40},
    "gradient_boosting": {"n_estimators": 100, "max_depth": 3, "learning_rate": 0.1},
}


class Config(FrozenModel):
    """Complete and within the ranges, so that equal experiments have equal JSON."""

    model: ModelName
    params: dict[str, int | float]
    drop_columns: list[str]
    scale: bool
    class_weight: Literal["balanced"] | None = None  # weighs each class by how rare it is


class _Proposed(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: ModelName
    params: dict[str, object] | None = None
    drop_columns: Annotated[list[str] | None, Field(max_length=100_000)] = None
    scale: bool = True
    class_weight: Literal["balanced"] | None = None


def clamp_config(proposal: str, columns: Collection[str]) -> tuple[Config, list[str]]:
    """The nearest allowed configuration to some JSON, and what had to be changed."""
    proposed = _parse(proposal)
    changes = []
    params = dict(DEFAULTS[proposed.model])
    for name, given in (proposed.params or {}).items():
        if given is None:
            continue
        if name not in params:
            changes.append(f"{proposed.model} has no parameter {clip(name, 40)}")
            continue
        value = _number(name, given)
        params[name] = RANGES[name].clamp(value)
        if params[name] != value:
            changes.append(f"{name} {value:g} became {params[name]:g}")
    found = {name: find_name(name, columns) for name in proposed.drop_columns or []}
    if unknown := [name for name, column in found.items() if column is None]:
        changes.append(f"there is no column {clip(', '.join(unknown), 120)} to drop")
    dropped = set(found.values())
    config = Config(
        model=proposed.model,
        params=params,
        drop_columns=[column for column in columns if column in dropped],
        scale=proposed.scale,
        class_weight=proposed.class_weight,
    )
    return config, changes


def _parse(proposal: str) -> _Proposed:
    try:
        fields = json.loads(proposal, parse_int=float)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError(
            'The configuration is not a JSON object, such as {"model": "logreg"}.', field="config"
        )
    if isinstance(params := fields.get("params"), dict) and "class_weight" in params:
        fields.setdefault("class_weight", params.pop("class_weight"))  # where scikit-learn has it
    try:
        return _Proposed.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        where = clip(".".join(map(str, problem["loc"])), 40)
        extra = problem["type"] == "extra_forbidden"
        reason = f"The fields are {', '.join(_Proposed.model_fields)}" if extra else problem["msg"]
        raise InputError(
            f"The configuration's {where} is not valid. {reason}.", field="config"
        ) from None


def _number(name: str, given: object) -> float:
    try:
        value = float(given) if isinstance(given, float | str) else math.nan
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"The configuration's {name} is not a number.", field="config")
    return value
