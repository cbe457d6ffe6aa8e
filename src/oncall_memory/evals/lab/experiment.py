"""A model-training experiment: its configuration, its scores, and a text summary of both."""

import json
import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from oncall_memory.errors import InputError
from oncall_memory.evals.lab.dataset import METRICS, find_name
from oncall_memory.records.models import FrozenModel, validate
from oncall_memory.text.wording import clip

ModelName = Literal["logreg", "random_forest", "gradient_boosting"]

# The least and most of each parameter. One with whole limits takes whole numbers.
RANGES: dict[str, tuple[float, float]] = {
    "n_estimators": (10, 300),
    "max_depth": (1, 40),
    "C": (0.0001, 100.0),
    "learning_rate": (0.01, 1.0),
}
# Each model's parameters, with the values that they have when a proposal leaves them out.
DEFAULTS: dict[ModelName, dict[str, float]] = {
    "logreg": {"C": 1.0},
    "random_forest": {"n_estimators": 100, "max_depth": 40},
    "gradient_boosting": {"n_estimators": 100, "max_depth": 3, "learning_rate": 0.1},
}
OVERFIT_GAP = 0.15

_NOTE = re.compile(
    r"^(?:Train [\w ]+ [\d.]+, test [\w ]+ (?P<test>[01]\.\d+)|It crashed)(?P<rest>.*)\n"
    r"Configuration: (?P<json>.+)$",
    re.MULTILINE,
)


class Config(FrozenModel):
    """A classifier to train: the model, its hyperparameters and the preprocessing."""

    model_config = ConfigDict(extra="forbid")

    model: ModelName
    params: dict[str, Any] = {}
    drop_columns: list[str] = Field(default=[], max_length=100_000)
    scale: bool = True
    class_weight: Literal["balanced"] | None = None  # weighs each class by how rare it is


def clamp(parameter: str, value: float) -> float:
    """Limit a hyperparameter's value to its allowed range, rounding if it is an integer."""
    low, high = RANGES[parameter]
    inside = min(max(value, low), high)
    return round(inside) if isinstance(low, int) else float(inside)


def clamp_config(proposal: str, columns: Collection[str]) -> tuple[Config, list[str]]:
    """Parse a JSON training configuration, and bring it within the allowed values.

    Returns it with a list of the corrections made. Equal experiments then have equal JSON.
    """
    proposed, changes = _parse(proposal), []
    params = dict(DEFAULTS[proposed.model])
    for name, given in proposed.params.items():
        if given is None:
            continue
        if name not in params:
            changes.append(f"{proposed.model} has no parameter {clip(name, 40)}")
            continue
        value = _number(name, given)
        params[name] = clamp(name, value)
        if params[name] != value:
            changes.append(f"{name} {value:g} became {params[name]:g}")
    found = {name: find_name(name, columns) for name in proposed.drop_columns}
    if unknown := [name for name, column in found.items() if column is None]:
        changes.append(f"there is no column {clip(', '.join(unknown), 120)} to drop")
    named = set(found.values())
    dropped = [column for column in columns if column in named]
    return proposed.model_copy(update={"params": params, "drop_columns": dropped}), changes


def _parse(proposal: str) -> Config:
    try:
        fields = json.loads(proposal, parse_int=float)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError('The configuration is not a JSON object, such as {"model": "logreg"}.')
    if isinstance(params := fields.get("params"), dict) and "class_weight" in params:
        fields.setdefault("class_weight", params.pop("class_weight"))  # where scikit-learn has it
    try:
        return validate(Config, {key: value for key, value in fields.items() if value is not None})
    except InputError as error:
        known = ", ".join(Config.model_fields)
        raise InputError(f"The configuration's {error}. Its fields are {known}.") from None


def _number(name: str, given: object) -> float:
    with suppress(ValueError):
        if isinstance(given, float | str) and not math.isnan(value := float(given)):
            return value
    raise InputError(f"The configuration's {name} is not a number.")


class Scores(FrozenModel):
    """A trained model's train, test and hold-out scores, or the error that stopped training.

    With cross-validation, `train` and `test` are means over the folds.
    """

    status: Literal["ok", "overfit", "crashed"]
    error: str | None = None
    metric: str = Field(default="f1", description="What `train`, `test` and `holdout` measure.")
    train: float | None = Field(default=None, description="Null for a crash, as are the others.")
    test: float | None = None
    holdout: float | None = None
    spread: float | None = Field(default=None, description="Standard deviation over the folds.")

    @classmethod
    def of(cls, metric: str, **figures: float) -> "Scores":
        """Build rounded scores, marked overfit if the train score far exceeds the test's."""
        status = "overfit" if round(figures["train"] - figures["test"], 9) > OVERFIT_GAP else "ok"
        rounded = {name: round(value, 4) for name, value in figures.items()}
        return cls.model_validate({"metric": metric, "status": status, **rounded})

    @classmethod
    def crashed(cls, error: str) -> "Scores":
        return cls(status="crashed", error=clip(error, 300))


def write_note(config: Config | None, scores: Scores, changes: Sequence[str]) -> str:
    """Describe a training run's scores and configuration in text, for the agent to remember.

    It omits the hold-out score, and the duration, which would reveal a cached result.
    """
    if scores.status == "crashed":
        lines = [f"It crashed: {scores.error}"]
    else:
        name = METRICS[scores.metric]
        spread = "" if scores.spread is None else f" (± {scores.spread:.4f} over the folds)"
        remarks = spread + (", so it is overfit" if scores.status == "overfit" else "")
        lines = [f"Train {name} {scores.train:.4f}, test {name} {scores.test:.4f}{remarks}."]
    if config:
        lines.append(f"Configuration: {config.model_dump_json(exclude_none=True)}")
    if changes:
        lines.append(f"Changed from the proposal: {'; '.join(changes)}.")
    return "\n".join(lines)


class NotedRun(NamedTuple):
    """A training run's configuration and test score, parsed from the text of `write_note`."""

    config: Config
    score: float  # 0 for a crash
    bad: bool  # crashed or overfit
    text: str  # the part of the note that tells of it


def read_note(text: str) -> list[NotedRun]:
    """Parse the training runs out of a `write_note` text, including any quoted in it."""
    runs = []
    for found in _NOTE.finditer(text):
        with suppress(ValidationError):
            config = Config.model_validate_json(found["json"])
            bad = not found["test"] or "overfit" in found["rest"]
            runs.append(NotedRun(config, float(found["test"] or 0), bad, found[0]))
    return runs
