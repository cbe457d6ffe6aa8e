"""What a replay of this history could show, and at what cost, before anything is spent."""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from pydantic import Field

from oncall_memory.errors import InputError
from oncall_memory.evaluation.replay.cases import Schedule
from oncall_memory.evaluation.replay.categories import category_warnings
from oncall_memory.evaluation.replay.estimate import Estimate, estimate
from oncall_memory.evaluation.replay.leak_audit import audit
from oncall_memory.evaluation.replay.options import Design
from oncall_memory.evaluation.replay.outcomes import baseline_for, gradable
from oncall_memory.evaluation.replay.prepare import prepare
from oncall_memory.evaluation.replay.rows import ArmName, GraderName
from oncall_memory.evaluation.replay.source import Source
from oncall_memory.evaluation.stats import detectable_effect, events_for_margin, events_needed
from oncall_memory.incidents import FrozenModel
from oncall_memory.settings import Settings

_EFFECTS = (0.3, 0.2, 0.1)


class GraderPlan(FrozenModel):
    grader: GraderName
    usable: bool = Field(description="A run with it could reach a verdict.")
    missing: list[str] = Field(description="What keeps it, or some cases, from being used.")
    cases: int = Field(default=0, description="Those that would enter the verdict.")
    events: int = 0
    detectable: float | None = Field(
        default=None, description="The smallest effect that they find four times in five."
    )
    arms: list[ArmName] = []
    baseline: ArmName | None = None
    cost: Estimate | None = None


class SampleSize(FrozenModel):
    effect: float
    events: int = Field(description="Independent incidents that find it four times in five.")


class Plan(FrozenModel):
    source: str
    split: str
    model: str
    judge_model: str
    records: int
    cases: int
    clean: int = Field(description="Cases with no leak.")
    leaks: dict[str, int] = Field(description="By kind.")
    unusable: dict[str, int] = Field(description="Records that are no case, by reason.")
    retrospective: int = Field(description="Cases whose symptoms were written afterwards.")
    grader: GraderName | None = Field(description="The one that a run would take, if any.")
    graders: list[GraderPlan]
    margin: float
    needed: list[SampleSize]
    needed_for_margin: int = Field(description="Events that can show no meaningful effect.")
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class _LaidOut(Source):
    """Finding twins is the slow part, and is the same for every grader."""

    laid_out: Schedule

    def schedule(self, split: str, seed: int = 0) -> Schedule:
        return self.laid_out


def make_plan(source: Source, design: Design, settings: Settings) -> Plan:
    """Each grader's figures come from the preparation that a run itself starts with."""
    schedule = source.schedule(design.split, design.seed)
    source = _LaidOut(source.name, source.incidents, source.refused, laid_out=schedule)
    found = audit(schedule)
    try:
        chosen = prepare(source, design, settings).manifest.grader
    except InputError:
        chosen = None
    return Plan(
        source=source.name,
        split=schedule.split,
        model=settings.model,
        judge_model=settings.judge_model,
        records=schedule.records,
        cases=found.cases,
        clean=found.clean,
        leaks=Counter(leak.kind for leak in found.leaks),
        unusable=found.unusable,
        retrospective=sum(case.incident.retrospective for case in schedule.cases),
        grader=chosen,
        graders=[_with(grader, source, design, settings) for grader in get_args(GraderName)],
        margin=design.margin,
        needed=[SampleSize(effect=effect, events=events_needed(effect)) for effect in _EFFECTS],
        needed_for_margin=events_for_margin(design.margin),
        notes=[*found.notes, *category_warnings(schedule.incidents.values())],
    )


def _with(grader: GraderName, source: _LaidOut, design: Design, settings: Settings) -> GraderPlan:
    missing = _lacking(grader, source.laid_out)
    try:
        prepared = prepare(source, design.model_copy(update={"grader": grader}), settings)
    except InputError as error:
        reason = str(error).partition(" `oncall eval plan`")[0]
        return GraderPlan(grader=grader, usable=False, missing=[reason, *missing])
    manifest = prepared.manifest
    baseline = baseline_for(grader, manifest.model)
    no_baseline = baseline == "prior" and not manifest.labels
    if no_baseline:
        missing.insert(0, "With no model and no categories, no baseline answers. Set ONCALL_MODEL.")
    cases = [case for case in prepared.cases if gradable(case, grader)]
    events = len({case.event for case in cases})
    return GraderPlan(
        grader=grader,
        usable=not no_baseline,
        missing=missing,
        cases=len(cases),
        events=events,
        detectable=detectable_effect(events),
        arms=manifest.arms,
        baseline=baseline,
        cost=estimate(prepared, settings),
    )


def _lacking(grader: GraderName, schedule: Schedule) -> list[str]:
    cases = schedule.cases
    if grader == "label":
        count = sum(not case.incident.category for case in cases)
        what = "have no cause category. `oncall eval label` asks for them"
    elif grader == "precedent":
        count = sum(not case.linked for case in cases)
        what = "are linked to no earlier incident. `oncall eval label` proposes recurrences"
    else:
        count = sum(not (case.incident.root_cause or case.incident.category) for case in cases)
        what = "state no root cause or category"
    return [f"{count:,} of {len(cases):,} cases {what}."] if count else []
