"""How the answers with and without memory differ, in words."""

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.models import Avoid, Diagnosis, Recommendation
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.remedies import RemedyPair, same_remedy
from oncall_memory.text.tokens import shorten


async def contrast_summary(
    diagnosis: Diagnosis, baseline: Recommendation, repeated: list[Avoid]
) -> str:
    informed = diagnosis.recommendation
    parts = []
    if baseline.error and baseline.error.kind == "no_model":
        parts.append("No model is set, so there is no baseline to compare with.")
    else:
        for name, arm in (("with", informed), ("without", baseline)):
            if arm.error:
                parts.append(f"The answer {name} memory failed ({arm.error.kind}).")
        if parts:
            parts.append("The two cannot be compared.")
        else:
            parts += await _differences(informed, baseline)
    if repeated:
        failures = "; ".join(map(citing.failed_before, repeated[:3]))
        parts.append(f"Without memory, the model advises a remedy that failed before: {failures}.")
    if any(flag.kind == "failed_remedy" and flag.incident_id for flag in informed.flags):
        parts.append("The answer with memory includes a remedy that failed before; it is flagged.")
    return " ".join(parts + _what_memory_gave(diagnosis))


async def _differences(informed: Recommendation, baseline: Recommendation) -> list[str]:
    causes = informed.likely_root_cause, baseline.likely_root_cause
    fixes = informed.recommended_fix, baseline.recommended_fix
    (cause,) = await same_cause([CausePair(*causes)])
    both_ways = await same_remedy([RemedyPair(*fixes), RemedyPair(*fixes[::-1])])
    agree_on_cause = causes[0] == causes[1] or cause.sure
    agree_on_fix = fixes[0].startswith(fixes[1]) or all(same.sure for same in both_ways)
    if agree_on_cause and agree_on_fix:
        parts = ["The two answers agree on the cause and the fix."]
    elif agree_on_cause:
        parts = [f"The two answers agree on the cause but differ on the fix: {_both(*fixes)}"]
    else:
        parts = [f"The two answers differ on the cause: {_both(*causes)}"]
    if informed.confidence != baseline.confidence:
        parts.append(
            f"Confidence is {informed.confidence} with memory and {baseline.confidence} without."
        )
    return parts


def _both(informed: str, baseline: str) -> str:
    one, other = (shorten(text, 45).rstrip(".") for text in (informed, baseline))
    return f"with memory, “{one}”; without, “{other}”."


def _what_memory_gave(diagnosis: Diagnosis) -> list[str]:
    informed = diagnosis.recommendation
    if diagnosis.exchange and not diagnosis.exchange.memory_block:
        return ["Memory gave the model nothing, so the prompts were equal and any gap is chance."]
    if informed.citations:
        return [f"The answer with memory cites {informed.citing}."]
    if diagnosis.exchange is None:
        return [f"Memory held {'only leads' if informed.leads else 'no relevant precedent'}."]
    return [] if informed.error else ["The model cited none of the precedents that it was given."]
