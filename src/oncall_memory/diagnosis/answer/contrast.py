"""What memory changed: how the answers with and without it differ, in words."""

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.models import Avoid, Diagnosis, Recommendation
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.fitted import Judgement

_PLACES = ("first", "second", "third")
# Rival causes of one incident share most of their words, so the usual bar would call many the same.
_SURELY_THE_SAME = 0.97


async def contrast_summary(
    diagnosis: Diagnosis, baseline: Recommendation, repeated: list[Avoid]
) -> str:
    """How the two lists of causes differ. `repeated` failed before, and the baseline advises it."""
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


def _is_surely(same: Judgement) -> bool:
    return same.sure and (same.probability is None or same.probability >= _SURELY_THE_SAME)


async def _differences(informed: Recommendation, baseline: Recommendation) -> list[str]:
    """What can be said with confidence. Where it is unclear whether causes differ, nothing is."""
    first = informed.likely_root_cause
    judged = await same_cause([CausePair(first, one.cause) for one in baseline.causes])
    places = (p for p, same in zip(_PLACES, judged, strict=False) if _is_surely(same))
    parts = []
    if (was := next(places, None)) == "first":
        parts.append("Both put the same cause first.")
    elif was or (judged and not judged[0].possible):
        without = f"it comes {was}" if was else "another comes first"
        parts.append(f"Memory changed the first cause: without it, {without}.")
    drawn = [p for p, cause in zip(_PLACES, informed.causes, strict=False) if cause.citations]
    *others, last = drawn or [""]
    which = f"{', '.join(others)} and {last} causes" if others else f"{last} cause"
    parts.append(f"Past incidents are behind {f'the {which}' if drawn else 'no cause'}.")
    if informed.confidence != baseline.confidence:
        parts.append(
            f"Confidence is {informed.confidence} with memory and {baseline.confidence} without."
        )
    return parts
