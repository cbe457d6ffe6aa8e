"""Says in words how the answers with and without memory differ."""

from itertools import compress

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.models import Avoid, Diagnosis, Recommendation
from oncall_memory.matching.causes import CausePair, same_cause

_PLACES = ("first", "second", "third")
# Rival causes of one incident share most of their words, so the usual bar would call many the same.
_SURELY_THE_SAME = 0.97


async def contrast_summary(
    diagnosis: Diagnosis, baseline: Recommendation, repeated: list[Avoid]
) -> str:
    """Summarise how the diagnosis with memory differs from the `baseline` without it.

    `repeated` lists the remedies that the baseline advises although they failed before.
    """
    informed = diagnosis.recommendation
    if baseline.error and baseline.error.kind == "no_model":
        return "No model is set, so there is no baseline to compare with."
    arms = {"with": informed.error, "without": baseline.error}
    parts = [f"The answer {name} memory failed ({e.kind})." for name, e in arms.items() if e]
    if parts:
        parts.append("The two cannot be compared.")
    elif diagnosis.exchange and not diagnosis.exchange.memory_block:
        return "Memory gave the model nothing, so the prompts were equal and any gap is chance."
    else:
        parts += await _differences(informed, baseline)
    if repeated:
        failures = "; ".join(map(citing.failed_before, repeated[:3]))
        parts.append(f"Without memory, the model advises a remedy that failed before: {failures}.")
    return " ".join(parts)


async def _differences(informed: Recommendation, baseline: Recommendation) -> list[str]:
    """Describe how the answers with and without memory differ, as a list of sentences."""
    first = informed.likely_root_cause
    judged = await same_cause([CausePair(first, one.cause) for one in baseline.causes])
    surely = [same.sure and (same.probability or 1) >= _SURELY_THE_SAME for same in judged]
    parts = []
    if (was := next(compress(_PLACES, surely), None)) == "first":
        parts.append("Both put the same cause first.")
    elif was or (judged and not judged[0].possible):
        without = f"it comes {was}" if was else "another comes first"
        parts.append(f"Memory changed the first cause: without it, {without}.")
    cited = sum(bool(cause.citations) for cause in informed.causes)
    parts.append(f"Causes that draw on past incidents: {cited} of {len(informed.causes)}.")
    if informed.confidence != baseline.confidence:
        parts.append(
            f"Confidence is {informed.confidence} with memory and {baseline.confidence} without."
        )
    return parts
