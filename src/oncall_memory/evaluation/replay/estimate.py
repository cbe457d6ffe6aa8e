"""What a replay would cost, from sample prompts that are built and never sent."""

from collections.abc import Sequence
from statistics import fmean
from typing import TypeVar

from pydantic import Field

from oncall_memory.diagnosis import IncidentIndex, build_request, by_keyword, profile_of
from oncall_memory.evaluation.replay.arms import uses_model
from oncall_memory.evaluation.replay.graders import blind_item, judge_prompt
from oncall_memory.evaluation.replay.prepare import Prepared
from oncall_memory.evaluation.replay.rows import CaseRow, ResultRow
from oncall_memory.incidents import FrozenModel
from oncall_memory.llm import Prompt
from oncall_memory.settings import Settings
from oncall_memory.text import estimate_tokens

Item = TypeVar("Item")

_CASES = 20
_REMEMBERED = 200
_PRECEDENTS = 3
# Assumed lengths of what the models write.
_ANSWER_TOKENS = 400
_CAUSE_TOKENS = 60
_RULING_TOKENS = 150


class Estimate(FrozenModel):
    retains: int = Field(description="Documents put into fresh banks. They take no model.")
    calls: int
    judge_calls: int = Field(description="At most: answers that read the same share one.")
    tokens: int = Field(description="In and out, the judge's too.")
    most_tokens: int = Field(description="If every call filled its budget, with no second try.")


def estimate(prepared: Prepared, settings: Settings) -> Estimate:
    manifest = prepared.manifest
    questions = len(manifest.cases) * manifest.repeats
    asking = [arm for arm in manifest.arms if manifest.model != "none" and uses_model(arm)]
    judge_calls = questions * len(manifest.arms) if manifest.grader == "judge" else 0
    sample = _spread(prepared.cases, _CASES)
    tokens = 0.0
    if asking:
        bare, informed = _prompt_tokens(prepared, sample, settings.prompt_tokens)
        prompts = (bare if arm in ("none", "none_again") else informed for arm in asking)
        tokens += questions * sum(prompt + _ANSWER_TOKENS for prompt in prompts)
    if judge_calls:
        prompt = fmean(_judge_tokens(case, settings.prompt_tokens) for case in sample)
        tokens += judge_calls * (prompt + _CAUSE_TOKENS + _RULING_TOKENS)
    calls = questions * len(asking)
    most = (calls + judge_calls) * (settings.prompt_tokens + settings.completion_tokens)
    return Estimate(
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
        found = by_keyword(case.seen, profile_of(case.seen), history)
        context = [precedent for precedent in found if precedent.id != case.case][:_PRECEDENTS]
        for sizes, shown in ((bare, []), (informed, context)):
            sizes.append(
                _size(build_request(case.seen, shown, labels=labels, budget=budget).prompt)
            )
    return fmean(bare), fmean(informed)


def _judge_tokens(case: CaseRow, budget: int) -> int:
    blank = ResultRow(case=case.case, arm="none", repeat=0, status="ok")
    return _size(judge_prompt(blind_item("", case, blank), budget))


def _size(prompt: Prompt) -> int:
    return estimate_tokens(prompt.instructions) + estimate_tokens(prompt.text)


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[len(items) * n // count] for n in range(count)]
