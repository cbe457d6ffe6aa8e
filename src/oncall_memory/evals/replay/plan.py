"""Estimates what a replay of a history could show, and at what cost, before it is run."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TypeVar

from pydantic import Field

from oncall_memory.diagnosis.answer.prompt import build_request
from oncall_memory.diagnosis.models import Evidence
from oncall_memory.diagnosis.pipeline import NoMemory, depth_for
from oncall_memory.errors import InputError
from oncall_memory.evals.replay.arms import ARMS, ArmName
from oncall_memory.evals.replay.drafts import draft_prompt
from oncall_memory.evals.replay.graders import GRADERS, Grader, GraderName
from oncall_memory.evals.replay.grading.blind import blind_item
from oncall_memory.evals.replay.grading.judge import judge_prompt
from oncall_memory.evals.replay.labels import categories, category_warnings
from oncall_memory.evals.replay.leaks import audit
from oncall_memory.evals.replay.prepare import Design, Prepared, case_rows, prepare
from oncall_memory.evals.replay.rows import CaseRow, ResultRow
from oncall_memory.evals.replay.schedule import ReplaySource
from oncall_memory.evals.runs.budget import prompt_size
from oncall_memory.evals.runs.statistics import detectable_effect, events_for_margin, events_needed
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.models import FrozenModel
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Precedent
from oncall_memory.retrieval.precedents import by_keyword
from oncall_memory.settings import Settings

Item = TypeVar("Item")

_EFFECTS = (0.3, 0.2, 0.1)
_CASES = 20  # of which the prompts are measured
_REMEMBERED = 200
# Assumed lengths of what the models write.
_ANSWER_TOKENS = 400
_CAUSE_TOKENS = 60
_RULING_TOKENS = 150


class CostEstimate(FrozenModel):
    """The calls and tokens that a replay is expected to take."""

    retains: int = Field(description="Documents put into fresh banks. They take no model.")
    calls: int
    judge_calls: int = Field(description="At most: answers that read the same share one.")
    tokens: int = Field(description="In and out, the judge's too.")
    most_tokens: int = Field(description="If every call filled its budget, with no second try.")


def _estimate(prepared: Prepared, settings: Settings) -> CostEstimate:
    manifest, budget = prepared.manifest, settings.prompt_tokens
    questions = len(manifest.cases) * manifest.repeats
    asking = [ARMS[a] for a in manifest.arms if manifest.model != "none" and ARMS[a].asks_model]
    judge_calls = questions * len(manifest.arms) if GRADERS[manifest.grader].needs_judge else 0
    sample = _spread(prepared.cases, _CASES)
    tokens = 0.0
    if asking:
        bare, informed = asyncio.run(_prompt_tokens(prepared, sample, budget))
        prompts = (bare if isinstance(arm.value, NoMemory) else informed for arm in asking)
        tokens += questions * sum(prompt + _ANSWER_TOKENS for prompt in prompts)
    if judge_calls:
        blank = ResultRow(case="", arm="none", repeat=0, status="ok")
        items = (blind_item("", case, blank, all_causes=True) for case in sample)
        prompt = fmean(prompt_size(judge_prompt(item, budget)) for item in items)
        tokens += judge_calls * (prompt + _CAUSE_TOKENS + _RULING_TOKENS)
    for case in manifest.to_draft:
        asked = draft_prompt(prepared.schedule.incidents[case], budget)
        tokens += prompt_size(asked) + _RULING_TOKENS
    calls = questions * len(asking) + len(manifest.to_draft)
    most = (calls + judge_calls) * (budget + settings.completion_tokens)
    return CostEstimate(
        retains=prepared.schedule.only(manifest.cases).retains,
        calls=calls,
        judge_calls=judge_calls,
        tokens=min(round(tokens), most),
        most_tokens=most,
    )


async def _prompt_tokens(prepared: Prepared, sample: list[CaseRow], budget: int) -> list[float]:
    """Estimate a diagnosis prompt's mean tokens, as [without memory, with memory]."""
    history = IncidentIndex(None)
    for incident in _spread(list(prepared.schedule.incidents.values()), _REMEMBERED):
        history.add(incident)

    def size(case: CaseRow, shown: list[Precedent]) -> int:
        evidence = Evidence(seen=case.seen, context=shown, labels=prepared.manifest.labels)
        return prompt_size(build_request(evidence, budget).prompt)

    informed = []
    for case in sample:
        found = await by_keyword(case.seen, profile_of(case.seen), history, depth_for(budget))
        informed.append(size(case, [one for one in found if one.id != case.case]))
    return [fmean(size(case, []) for case in sample), fmean(informed)]


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[len(items) * n // count] for n in range(count)]


class GraderPlan(FrozenModel):
    """A replay's forecast for one grading method: gradable incidents, detectable gain and cost."""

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
    cost: CostEstimate | None = None


class SampleSize(FrozenModel):
    """How many independent incidents it takes to detect an effect of this size."""

    effect: float
    events: int = Field(description="Independent incidents that find it four times in five.")


class Plan(FrozenModel):
    """A forecast of a replay: its usable cases, statistical power and cost for each grader."""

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
    grader: GraderName | None = Field(description="The one a run would take, usable or not.")
    graders: list[GraderPlan]
    margin: float
    needed: list[SampleSize]
    needed_for_margin: int = Field(description="Events that can show no meaningful effect.")
    notes: list[str]


def make_plan(source: ReplaySource, design: Design, settings: Settings) -> Plan:
    """Estimate a replay's cases, graders and token cost without running it."""
    schedule = source.schedule(design.split, design.seed)
    rows = list(case_rows(schedule, list(categories(schedule.incidents.values()))))
    found = audit(schedule)
    try:
        chosen = prepare(source, design, settings, schedule).manifest.grader
    except InputError:
        chosen = None

    def prepared_for(grader: Grader) -> Prepared:
        return prepare(
            source, design.model_copy(update={"grader": grader.name}), settings, schedule
        )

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
        graders=[_grader_plan(grader, rows, prepared_for, settings) for grader in GRADERS.values()],
        margin=design.margin,
        needed=[SampleSize(effect=effect, events=events_needed(effect)) for effect in _EFFECTS],
        needed_for_margin=events_for_margin(design.margin),
        notes=[*found.notes, *category_warnings(schedule.incidents.values())],
    )


def _grader_plan(
    grader: Grader,
    rows: list[CaseRow],
    prepared_for: Callable[[Grader], Prepared],
    settings: Settings,
) -> GraderPlan:
    count = sum(not grader.gradable(case) for case in rows)
    missing = [f"{count:,} of {len(rows):,} cases {grader.lacking}."] if count else []
    try:
        prepared = prepared_for(grader)
    except InputError as error:
        return GraderPlan(grader=grader.name, usable=False, missing=[str(error), *missing])
    manifest = prepared.manifest
    leaking = set() if manifest.lookup_test else {leak.case for leak in manifest.leaks}
    cases = [one for one in prepared.cases if grader.gradable(one) and one.case not in leaking]
    events = len({case.event for case in cases})
    return GraderPlan(
        grader=grader.name,
        usable=bool(cases),
        missing=missing,
        cases=len(cases),
        events=events,
        detectable=detectable_effect(events),
        arms=manifest.arms,
        baseline=grader.baseline(manifest.model, prior="prior" in manifest.arms),
        cost=_estimate(prepared, settings),
    )
