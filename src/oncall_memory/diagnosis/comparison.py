"""One incident, answered with and without memory."""

import time

from oncall_memory.diagnosis import citing
from oncall_memory.diagnosis.analysis import answer_together
from oncall_memory.diagnosis.answers import Avoid, Comparison, Diagnosis, Recommendation
from oncall_memory.diagnosis.arm import WITH_MEMORY, WITHOUT_MEMORY, Arm
from oncall_memory.diagnosis.evidence import Evidence, gather
from oncall_memory.diagnosis.history import IncidentIndex
from oncall_memory.diagnosis.pipeline import recall_of
from oncall_memory.diagnosis.remedies import repeated_failures, repeats
from oncall_memory.incidents import Observation
from oncall_memory.llm import Gateway
from oncall_memory.matching import causes_alike as same_cause
from oncall_memory.text import shorten


async def compare(
    seen: Observation, history: IncidentIndex, gateway: Gateway | None, arm: Arm = WITH_MEMORY
) -> Comparison:
    started = time.perf_counter()
    evidence = await gather(seen, history, arm)
    bare = Evidence(seen=evidence.seen, arm=WITHOUT_MEMORY)
    informed, baseline = await answer_together([evidence, bare], gateway)
    repeated = _repeated_by(baseline.recommendation, evidence)
    return Comparison(
        **dict(recall_of(informed)),
        with_memory=informed.recommendation,
        without_memory=baseline.recommendation,
        contrast_summary=" ".join(_contrast(informed, baseline.recommendation, repeated)),
        baseline_repeats=repeated,
        with_memory_exchange=informed.exchange,
        without_memory_exchange=baseline.exchange,
        seconds=time.perf_counter() - started,
    )


def _repeated_by(baseline: Recommendation, evidence: Evidence) -> list[Avoid]:
    advice = [baseline.recommended_fix, *baseline.runbook]
    precedents, service = evidence.relevant, evidence.seen.service
    found = [avoid for text in advice for avoid in repeated_failures(text, precedents, service)]
    return list(dict.fromkeys(found))


def _contrast(diagnosis: Diagnosis, baseline: Recommendation, repeated: list[Avoid]) -> list[str]:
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
            parts += _differences(informed, baseline)
    if repeated:
        failures = "; ".join(map(citing.failed_before, repeated[:3]))
        parts.append(f"Without memory, the model advises a remedy that failed before: {failures}.")
    if any(flag.kind == "failed_remedy" for flag in informed.flags):
        parts.append("The answer with memory includes a remedy that failed before; it is flagged.")
    return parts + _what_memory_gave(diagnosis)


def _differences(informed: Recommendation, baseline: Recommendation) -> list[str]:
    causes = informed.likely_root_cause, baseline.likely_root_cause
    fixes = informed.recommended_fix, baseline.recommended_fix
    agree_on_cause = causes[0] == causes[1] or same_cause(*causes)
    agree_on_fix = fixes[0].startswith(fixes[1]) or (repeats(*fixes) and repeats(*fixes[::-1]))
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
        return ["Memory held no relevant precedent."]
    return [] if informed.error else ["The model cited none of the precedents that it was given."]
