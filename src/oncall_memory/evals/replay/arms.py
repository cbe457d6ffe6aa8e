"""The arms of a replay, each one object. Every arm differs from `memory` in one thing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from oncall_memory.diagnosis.pipeline import Arm, NoMemory
from oncall_memory.errors import InputError
from oncall_memory.evals.replay.controls import FullHistory, Keyword, Placebo, Poisoned, Prior
from oncall_memory.evals.replay.graders import Grader

if TYPE_CHECKING:
    from oncall_memory.evals.replay.rows import Manifest


@dataclass(frozen=True, kw_only=True)
class ReplayArm:
    """What an arm passes to the diagnosis, what it needs, and how a report speaks of it."""

    name: str
    description: str
    value: Arm
    # `memory`: it asks Hindsight. `ledger`: it searches by keyword. None: it finds no precedents.
    searches: Literal["memory", "ledger"] | None = "memory"
    needs: Literal["model", "labels", "reflect"] | None = None
    reflects: bool = False  # if the run does
    against: str = ""  # as a baseline, worded to follow "against 3 of 10"
    unbeaten: str = ""  # what follows if memory does not clearly beat it

    @property
    def label(self) -> str:
        """Its name and description, for a plot."""
        return f"{self.name}: {self.description}"

    @property
    def asks_model(self) -> bool:
        return self.value.asks_model

    def value_for(self, manifest: "Manifest", repeat: int = 0) -> Arm:
        if isinstance(self.value, Placebo):  # it draws afresh for each repeat
            return replace(self.value, seed=manifest.seed * manifest.repeats + repeat)
        reflect = self.reflects and bool(manifest.settings.get("reflect"))
        return replace(self.value, reflect=reflect)


_ARMS = (
    ReplayArm(name="memory", description="the co-pilot as it ships", value=Arm(), reflects=True),
    ReplayArm(
        name="none",
        description="the same model with no memory",
        value=NoMemory(),
        searches=None,
        needs="model",
        against="without it",
    ),
    ReplayArm(
        name="none_again",
        description="no memory, asked a second time",
        value=NoMemory(),
        searches=None,
        needs="model",
    ),
    ReplayArm(
        name="placebo",
        description="unrelated incidents in their place",
        value=Placebo(),
        unbeaten="any past incidents in the prompt might have done as well",
    ),
    ReplayArm(
        name="keyword",
        description="plain keyword retrieval",
        value=Keyword(),
        searches="ledger",
        against="for plain keyword search",
        unbeaten="plain keyword search might have done as well",
    ),
    ReplayArm(
        name="full_history",
        description="the latest incidents that fit, with no search",
        value=FullHistory(),
        searches=None,
        needs="model",
        unbeaten="showing the model the latest incidents might have done as well",
    ),
    ReplayArm(
        name="prior",
        description="the commonest earlier label",
        value=Prior(),
        searches=None,
        needs="labels",
        against="for always naming the commonest earlier label",
        unbeaten="knowing the commonest label might have done as well",
    ),
    ReplayArm(
        name="no_recall",
        description="memory without Hindsight's recall",
        value=Arm(recall=False),
        searches="ledger",
        reflects=True,
    ),
    ReplayArm(
        name="no_reflect", description="memory without reflection", value=Arm(), needs="reflect"
    ),
    ReplayArm(
        name="no_trap_boost",
        description="memory without the boost for failed remedies",
        value=Arm(trap_boost=False),
        reflects=True,
    ),
    ReplayArm(
        name="no_signature",
        description="memory without log signatures",
        value=Arm(signature=False),
        reflects=True,
    ),
    ReplayArm(
        name="poisoned",
        description="memory with its causes swapped",
        value=Poisoned(),
    ),
)
ARMS = {arm.name: arm for arm in _ARMS}

if TYPE_CHECKING:
    ArmName = str
else:  # files and requests accept the registered names alone
    ArmName = Literal[tuple(ARMS)]

_MISSING = {
    "model": "No model is set, so nothing can answer without memory.",
    "labels": "No incident has a category.",
    "reflect": "Reflect is off, so this arm would be the same as `memory`.",
}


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
    return names


def choose_arms(
    asked: Sequence[ArmName] | None, grader: Grader, model: str, *, reflect: bool, labels: bool
) -> tuple[list[ArmName], dict[ArmName, str]]:
    """The arms to run, and why others that were asked for cannot. The verdict's two always run."""
    has = {"model": model != "none", "labels": labels, "reflect": reflect}

    def obstacle(arm: ReplayArm) -> str | None:
        if grader.ranking_only and not arm.searches:
            return "It finds no precedents, which are all that this grader looks at."
        return _MISSING[arm.needs] if arm.needs and not has[arm.needs] else None

    needed = {"memory", grader.baseline(model, prior=labels)}
    wanted = set(asked or ("keyword" if model == "none" else "placebo", "prior"))
    reasons = {name: obstacle(ARMS[name]) for name in wanted - needed}
    arms = [name for name in ARMS if name in needed | wanted and not reasons.get(name)]
    return arms, {name: why for name in ARMS if asked and (why := reasons.get(name))}
