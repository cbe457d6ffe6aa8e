"""What memory changed: how the answers with and without it differ, in words."""

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.models import Avoid, Diagnosis, Recommendation
from oncall_memory.matching.causes import CausePair, same_cause

_PLACES = ("first", "second", "third")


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


async def _differences(informed: Recommendation, baseline: Recommendation) -> list[str]:
    parts = []
    for place, cause in zip(_PLACES, informed.causes, strict=False):
        judged = await same_cause([CausePair(cause.cause, one.cause) for one in baseline.causes])
        was = next((p for p, same in zip(_PLACES, judged, strict=False) if same.sure), None)
        source = f", from {', '.join(cause.citations)}" if cause.citations else ""
        if was == place == "first":
            parts.append("Both put the same cause first.")
        elif place == "first":
            without = f"it comes {was}" if was else "another comes first"
            parts.append(f"Memory changed the first cause{source}: without it, {without}.")
        elif source and not was:
            parts.append(f"Memory gave the {place} cause{source}.")
    if not informed.incident_ids:
        parts.append("No cause rests on a past incident.")
    if informed.confidence != baseline.confidence:
        parts.append(
            f"Confidence is {informed.confidence} with memory and {baseline.confidence} without."
        )
    return parts
