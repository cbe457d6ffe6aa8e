"""The variants ("arms") that a replay compares, such as with memory, without, or by keyword."""

import heapq
import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal

from oncall_memory.diagnosis.answer.causes import share_cause
from oncall_memory.diagnosis.models import Evidence, Recommendation
from oncall_memory.diagnosis.pipeline import Arm, NoMemory
from oncall_memory.errors import InputError
from oncall_memory.evals.replay.graders import Grader
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.models import Incident
from oncall_memory.records.names import category_key
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Precedent
from oncall_memory.retrieval.precedents import as_precedent, by_keyword

if TYPE_CHECKING:
    from oncall_memory.evals.replay.rows import Manifest


_ANSWER_FIELDS = (
    "root_cause",
    "category",
    "contributing_factors",
    "excerpts",
    "remedies",
    "findings",
    "write_up",
)
_JUDGED_FIELDS = ("grade", "score", "same_failure", "probability", "same_service", "feedback")


@dataclass(frozen=True, kw_only=True)
class Keyword(Arm):
    """A diagnosis strategy for comparison: show the model the top BM25 hits, however weak."""

    recall: bool = False

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        found = await by_keyword(evidence.seen, profile_of(evidence.seen), history, evidence.depth)
        recall = {"precedents": found, "recalled_by": "keyword", "memory_size": len(history)}
        return evidence.model_copy(update={**recall, "context": found})

    def matches(self, evidence: Evidence) -> list[Precedent]:
        return evidence.context[:1]


@dataclass(frozen=True, kw_only=True)
class FullHistory(Arm):
    """A diagnosis strategy for comparison: show the model the newest incidents, with no search."""

    recall: bool = False

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        def recency(incident: Incident) -> tuple[float, str]:
            return incident.known_at.timestamp() if incident.known_at else -math.inf, incident.id

        latest = heapq.nlargest(evidence.depth, history, key=recency)
        shown = [_unranked(incident, "One of the latest") for incident in latest]
        fields = {"precedents": shown, "context": shown, "memory_size": len(history)}
        return evidence.model_copy(update=fields)


@dataclass(frozen=True, kw_only=True)
class Prior(Arm):
    """A diagnosis strategy for comparison: always guess the commonest past cause category."""

    recall: bool = False
    asks_model: ClassVar[bool] = False

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        spelling = {category_key(label): label for label in evidence.labels}
        counts = Counter(filter(None, (spelling.get(category_key(i.category)) for i in history)))
        commonest_first = sorted(counts, key=lambda label: (-counts[label], label))
        return evidence.model_copy(update={"labels": commonest_first, "memory_size": len(history)})

    async def answer_without_model(self, evidence: Evidence) -> Recommendation:
        label = next(iter(evidence.labels), None)
        return Recommendation(
            likely_root_cause=f"The commonest earlier cause: {label}." if label else "Unknown.",
            confidence="low",
            answered_by="precedents",
            category=label,
        )


@dataclass(frozen=True, kw_only=True)
class Placebo(Arm):
    """A control that shows the model unrelated past incidents in place of the matching ones."""

    seed: int = 0

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        real = await super().collect(evidence, history)
        unrelated = real.context and _draw_unrelated(real, history, self.seed)
        shown = await self.swap(real.context, unrelated)
        return real.model_copy(update={"precedents": shown, "context": shown})

    async def swap(
        self, context: Sequence[Precedent], unrelated: Sequence[Precedent]
    ) -> list[Precedent]:
        """Replace each matched incident with an unrelated one that keeps its match scores."""
        return [
            stand_in.model_copy(update={name: getattr(real, name) for name in _JUDGED_FIELDS})
            for real, stand_in in zip(context, unrelated, strict=False)
        ]


@dataclass(frozen=True, kw_only=True)
class Poisoned(Placebo):
    """A control that shows the model the matching past incidents with wrong causes and fixes."""

    async def swap(
        self, context: Sequence[Precedent], unrelated: Sequence[Precedent]
    ) -> list[Precedent]:
        """Give each matched incident the cause and fixes of an unrelated one.

        A match is dropped if every unrelated incident may share its cause.
        """
        swapped = []
        for real in context:
            judged = zip(unrelated, await share_cause(real, unrelated), strict=True)
            donors = [other for other, same in judged if not same.possible]
            # Another label first, so that following the poison shows as a wrong answer.
            donors.sort(key=lambda one: category_key(one.category) == category_key(real.category))
            if donors:
                wrong = {name: getattr(donors[0], name) for name in _ANSWER_FIELDS}
                swapped.append(real.model_copy(update=wrong))
        return swapped


def _draw_unrelated(evidence: Evidence, history: IncidentIndex, seed: int) -> list[Precedent]:
    """Pick random past incidents that rank low for the report and share few words with it."""
    # In a small history the candidates are all of it, so its lower half has to serve.
    near = {one.id for one in (*evidence.relevant, *evidence.context[: (len(history) + 1) // 2])}
    others = sorted((i for i in history if i.id not in near), key=lambda i: i.id)
    profile, wanted = profile_of(evidence.seen), len(evidence.context)
    drawn = random.Random(f"{seed} {profile.text}").sample(others, min(len(others), 2 * wanted))
    likeness = history.reports.cosines(profile.terms, [incident.id for incident in drawn])
    least_alike = sorted(range(len(drawn)), key=lambda index: likeness[index])[:wanted]
    return [_unranked(drawn[index], "Drawn as a control") for index in sorted(least_alike)]


def _unranked(incident: Incident, reason: str) -> Precedent:
    return as_precedent(incident, (), score=0, grade="low", reasons=[reason])


@dataclass(frozen=True)
class ReplayArm:
    """One way of diagnosing that a replay compares: with memory, without, by keyword and so on."""

    name: str
    description: str
    value: Arm
    _: KW_ONLY
    needs: Literal["model", "labels", "reflect"] | None = None
    against: str = ""  # as a baseline, worded to follow "against 3 of 10"
    rival: str = ""  # as a simpler thing that might do as well, worded to begin a sentence

    @property
    def searches(self) -> Literal["memory", "ledger"] | None:
        """Where past incidents are searched for: Hindsight, the ledger by keyword, or nowhere."""
        if isinstance(self.value, NoMemory | FullHistory | Prior):
            return None
        return "memory" if self.value.recall else "ledger"

    @property
    def asks_model(self) -> bool:
        return self.value.asks_model

    def value_for(self, manifest: "Manifest", repeat: int = 0) -> Arm:
        """Build this variant's diagnosis strategy, with the seed and settings in `manifest`."""
        if isinstance(self.value, Placebo):  # it draws afresh for each repeat
            return replace(self.value, seed=manifest.seed * manifest.repeats + repeat)
        # A control must not reflect, since that would tell it of the real precedents.
        reflects = type(self.value) is Arm and self.name != "no_reflect"
        return replace(self.value, reflect=reflects and bool(manifest.settings.get("reflect")))


_ARMS = (
    ReplayArm("memory", "the co-pilot as it ships", Arm()),
    ReplayArm(
        "none", "the same model with no memory", NoMemory(), needs="model", against="without it"
    ),
    ReplayArm("none_again", "no memory, asked a second time", NoMemory(), needs="model"),
    ReplayArm(
        "placebo",
        "unrelated incidents in their place",
        Placebo(),
        rival="Showing unrelated incidents",
    ),
    ReplayArm(
        "keyword",
        "plain keyword retrieval",
        Keyword(),
        against="for plain keyword search",
        rival="Plain keyword search",
    ),
    ReplayArm(
        "full_history",
        "the latest incidents that fit, with no search",
        FullHistory(),
        needs="model",
        rival="Showing the latest incidents, with no search,",
    ),
    ReplayArm(
        "prior",
        "the commonest earlier label",
        Prior(),
        needs="labels",
        against="for always naming the commonest earlier label",
        rival="Naming the commonest earlier label",
    ),
    ReplayArm("no_recall", "memory without Hindsight's recall", Arm(recall=False)),
    ReplayArm("no_reflect", "memory without reflection", Arm(), needs="reflect"),
    ReplayArm(
        "no_trap_boost", "memory without the boost for failed remedies", Arm(trap_boost=False)
    ),
    ReplayArm("no_signature", "memory without log signatures", Arm(signature=False)),
    ReplayArm("poisoned", "memory with its causes swapped", Poisoned()),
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
    """Parse `--arms`, the conditions to replay: comma-separated names, or `all`."""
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
    """Choose the arms that a replay compares. `memory` and its baseline are always among them.

    Returns them, and the reason for each requested one that cannot run. `labels` says whether the
    history has cause categories, and `reflect` whether Hindsight's reflection is on.
    """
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
