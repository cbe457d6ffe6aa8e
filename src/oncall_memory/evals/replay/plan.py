"""What a replay of this history could show, and at what cost, before anything is spent."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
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
from oncall_memory.evals.replay.schedule import Schedule, Source
from oncall_memory.evals.runs.statistics import detectable_effect, events_for_margin, events_needed
from oncall_memory.llm.protocol import Prompt
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.models import FrozenModel
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.precedents import by_keyword
from oncall_memory.settings import Settings
from oncall_memory.text.tokens import estimate_tokens

Item = TypeVar("Item")

_CASES = 20
_REMEMBERED = 200
# Assumed lengths of what the models write.
_ANSWER_TOKENS = 400
_CAUSE_TOKENS = 60
_RULING_TOKENS = 150


class CostEstimate(FrozenModel):
    retains: int = Field(description="Documents put into fresh banks. They take no model.")
    calls: int
    judge_calls: int = Field(description="At most: answers that read the same share one.")
    tokens: int = Field(description="In and out, the judge's too.")
    most_tokens: int = Field(description="If every call filled its budget, with no second try.")


def estimate(prepared: Prepared, settings: Settings) -> CostEstimate:
    manifest = prepared.manifest
    questions = len(manifest.cases) * manifest.repeats
    asking = [ARMS[a] for a in manifest.arms if manifest.model != "none" and ARMS[a].asks_model]
    judge_calls = questions * len(manifest.arms) if GRADERS[manifest.grader].needs_judge else 0
    sample = _spread(prepared.cases, _CASES)
    tokens = 0.0
    if asking:
        bare, informed = _prompt_tokens(prepared, sample, settings.prompt_tokens)
        prompts = (bare if isinstance(arm.value, NoMemory) else informed for arm in asking)
        tokens += questions * sum(prompt + _ANSWER_TOKENS for prompt in prompts)
    if judge_calls:
        prompt = fmean(_judge_tokens(case, settings.prompt_tokens) for case in sample)
        tokens += judge_calls * (prompt + _CAUSE_TOKENS + _RULING_TOKENS)
    for case in manifest.to_draft:
        asked = draft_prompt(prepared.schedule.incidents[case], settings.prompt_tokens)
        tokens += _size(asked) + _RULING_TOKENS
    calls = questions * len(asking) + len(manifest.to_draft)
    most = (calls + judge_calls) * (settings.prompt_tokens + settings.completion_tokens)
    return CostEstimate(
        retains=prepared.schedule.only(manifest.cases).retains,
        calls=calls,
        judge_calls=judge_calls,
        tokens=min(round(tokens), most),
        most_tokens=most,
    )


def _prompt_tokens(prepared: Prepared, sample: list[CaseRow], budget: int) -> tuple[float, float]:
    """The mean prompt without memory, and with the nearest incidents by keyword."""
    history = IncidentIndex(None)
    for incident in _spread(list(prepared.schedule.incidents.values()), _REMEMBERED):
        history.add(incident)
    bare: list[int] = []
    informed: list[int] = []
    labels = prepared.manifest.labels
    for case in sample:
        found = asyncio.run(
            by_keyword(case.seen, profile_of(case.seen), history, depth_for(budget))
        )
        context = [precedent for precedent in found if precedent.id != case.case]
        for sizes, shown in ((bare, []), (informed, context)):
            sizes.append(
                _size(
                    build_request(
                        Evidence(seen=case.seen, context=shown, labels=labels), budget
                    ).prompt
                )
            )
    return fmean(bare), fmean(informed)


def _judge_tokens(case: CaseRow, budget: int) -> int:
    blank = ResultRow(case=case.case, arm="none", repeat=0, status="ok")
    return _size(judge_prompt(blind_item("", case, blank, all_causes=True), budget))


def _size(prompt: Prompt) -> int:
    return estimate_tokens(prompt.instructions) + estimate_tokens(prompt.text)


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[len(items) * n // count] for n in range(count)]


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
    cost: CostEstimate | None = None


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
    grader: GraderName | None = Field(
        description="The one that a run would take, usable yet or not."
    )
    graders: list[GraderPlan]
    margin: float
    needed: list[SampleSize]
    needed_for_margin: int = Field(description="Events that can show no meaningful effect.")
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class _LaidOut(Source):
    """Finding twins is the slow part, and is the same for every grader."""

    laid_out: Schedule
    rows: list[CaseRow]

    def schedule(self, split: str, seed: int = 0) -> Schedule:
        return self.laid_out


def make_plan(source: Source, design: Design, settings: Settings) -> Plan:
    """Each grader's figures come from the preparation that a run itself starts with."""
    schedule = source.schedule(design.split, design.seed)
    rows = list(case_rows(schedule, list(categories(schedule.incidents.values()))))
    source = _LaidOut(source.name, source.incidents, source.refused, laid_out=schedule, rows=rows)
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
        graders=[_with(grader, source, design, settings) for grader in GRADERS.values()],
        margin=design.margin,
        needed=[SampleSize(effect=effect, events=events_needed(effect)) for effect in _EFFECTS],
        needed_for_margin=events_for_margin(design.margin),
        notes=[*found.notes, *category_warnings(schedule.incidents.values())],
    )


def _with(grader: Grader, source: _LaidOut, design: Design, settings: Settings) -> GraderPlan:
    rows = source.rows
    count = sum(not grader.gradable(case) for case in rows)
    missing = [f"{count:,} of {len(rows):,} cases {grader.lacking}."] if count else []
    try:
        prepared = prepare(source, design.model_copy(update={"grader": grader.name}), settings)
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
        cost=estimate(prepared, settings),
    )
