"""A diagnosis for a person who is waiting for it."""

import asyncio
import time
from collections.abc import Sequence

from oncall_memory.diagnosis.answers import Diagnosis
from oncall_memory.diagnosis.arm import WITH_MEMORY, Arm
from oncall_memory.diagnosis.evidence import Evidence, gather
from oncall_memory.diagnosis.history import IncidentIndex
from oncall_memory.diagnosis.pipeline import answer
from oncall_memory.incidents import Observation
from oncall_memory.llm import Gateway

_BUDGET_SHARES = (1.0, 0.6, 0.35)
_TOO_LONG = ("too_large", "prompt_truncated")


async def analyze(
    seen: Observation, history: IncidentIndex, gateway: Gateway | None, arm: Arm = WITH_MEMORY
) -> Diagnosis:
    """If the model fails, the precedents' own answer comes beside the error, as `fallback`."""
    started = time.perf_counter()
    evidence = await gather(seen, history, arm)
    (diagnosis,) = await answer_together([evidence], gateway)
    fallback = None
    if diagnosis.recommendation.error:
        fallback = (await answer(evidence, None)).recommendation
    seconds = time.perf_counter() - started
    return diagnosis.model_copy(update={"fallback": fallback, "seconds": seconds})


async def answer_together(arms: Sequence[Evidence], gateway: Gateway | None) -> list[Diagnosis]:
    """Answer concurrently. If one prompt is too long, all shrink, so that they stay comparable."""
    for share in _BUDGET_SHARES:
        answers = await asyncio.gather(*(answer(a, gateway, budget_share=share) for a in arms))
        errors = [diagnosis.recommendation.error for diagnosis in answers]
        if not any(error and error.kind in _TOO_LONG for error in errors):
            break
    return answers
