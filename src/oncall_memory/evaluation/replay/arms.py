"""The arms of a replay: what each passes to the diagnosis, and which of them can run."""

from collections.abc import Sequence
from typing import cast, get_args

from oncall_memory.diagnosis import Arm
from oncall_memory.errors import InputError
from oncall_memory.evaluation.replay.outcomes import baseline_for
from oncall_memory.evaluation.replay.rows import ArmName, GraderName, Manifest

ARMS: tuple[ArmName, ...] = get_args(ArmName)

# Each differs from `memory` in one thing.
_VALUES: dict[ArmName, Arm] = {
    "memory": Arm(),
    "none": Arm(context="none"),
    "none_again": Arm(context="none"),
    "placebo": Arm(context="placebo"),
    "keyword": Arm(context="keyword"),
    "prior": Arm(context="prior"),
    "no_recall": Arm(recall=False),
    "no_reflect": Arm(),
    "no_trap_boost": Arm(trap_boost=False),
    "no_signature": Arm(signature=False),
    "poisoned": Arm(context="poisoned"),
}


def arm_value(name: ArmName, manifest: Manifest, repeat: int = 0) -> Arm:
    """The controls draw afresh for each repeat; every other arm asks the same thing again."""
    arm = _VALUES[name]
    if arm.context in ("placebo", "poisoned"):
        return arm.model_copy(update={"seed": manifest.seed * manifest.repeats + repeat})
    if arm.context == "graded" and name != "no_reflect":
        return arm.model_copy(update={"reflect": bool(manifest.settings.get("reflect"))})
    return arm


def uses_memory(name: ArmName) -> bool:
    """Whether the arm asks Hindsight."""
    arm = _VALUES[name]
    return arm.recall and arm.context in ("graded", "placebo", "poisoned")


def uses_model(name: ArmName) -> bool:
    """Whether the arm asks the model, when there is one."""
    return name != "prior"


def parse_arms(text: str) -> list[ArmName]:
    """Names between commas, or `all`."""
    names = [name.strip().lower().replace("-", "_") for name in text.split(",") if name.strip()]
    if names == ["all"]:
        return list(ARMS)
    unknown = [name for name in names if name not in ARMS]
    if unknown or not names:
        raise InputError(
            f"{next(iter(unknown), text)!r} is not an arm. Use all, or some of: {', '.join(ARMS)}.",
            field="arms",
        )
    return cast(list[ArmName], names)


def choose_arms(
    asked: Sequence[ArmName] | None, grader: GraderName, model: str, *, reflect: bool, labels: bool
) -> tuple[list[ArmName], dict[ArmName, str]]:
    """The arms to run, and why others that were asked for cannot. The verdict's two always run."""
    needed = {"memory", baseline_for(grader, model)}
    wanted = set(asked or ("keyword" if model == "none" else "placebo", "prior"))
    reasons = {name: _obstacle(name, grader, model, reflect, labels) for name in wanted - needed}
    arms = [name for name in ARMS if name in needed | wanted and not reasons.get(name)]
    return arms, {name: why for name in ARMS if asked and (why := reasons.get(name))}


def _obstacle(
    name: ArmName, grader: GraderName, model: str, reflect: bool, labels: bool
) -> str | None:
    if grader == "precedent" and name in ("none", "none_again", "prior"):
        return "It finds no precedents, which are all that this grader looks at."
    if name in ("none", "none_again") and model == "none":
        return "No model is set, so nothing can answer without memory."
    if name == "prior" and not labels:
        return "No incident has a category."
    if name == "no_reflect" and not reflect:
        return "Reflect is off, so this arm would be the same as `memory`."
    return None
