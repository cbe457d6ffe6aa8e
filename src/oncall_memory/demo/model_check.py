"""Tries the team's own model on the sample incidents, whose right answers are known."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean

from oncall_memory.demo.sample import sample_history, sample_presets
from oncall_memory.diagnosis.models import Diagnosis
from oncall_memory.diagnosis.pipeline import analyze
from oncall_memory.llm.protocol import Gateway
from oncall_memory.retrieval.history import IncidentIndex

# The incidents that each preset should cite. Those with none have no precedent in the sample.
_PRECEDENTS = {
    "recurrence": {"sample-001", "sample-011", "sample-026"},
    "analogy": {"sample-002", "sample-017"},
    "look-alike": set[str](),
    "cold-start": set[str](),
}


@dataclass(frozen=True)
class ModelResult:
    """Which of the demo's sample incidents a model failed on, missed or was misled by.

    The confidence that the model stated is judged, before any check lowers it.
    """

    asked: list[str]
    failures: dict[str, str]
    with_precedent: list[str]
    missed: list[str]
    misled: list[str]
    cost: str | None
    notes: list[str]


async def try_model(gateway: Gateway, progress: Callable[[str], None]) -> ModelResult:
    """Test a model by having it diagnose the demo's sample incidents, whose answers are known.

    It makes one call for each, and uses neither the team's history nor Hindsight.
    """
    history = IncidentIndex(None)
    for incident in sample_history():
        history.add(incident)
    answers: dict[str, Diagnosis] = {}
    for preset in sample_presets():
        progress(f"Asking {gateway.name}: {preset.incident.title}")
        answers[preset.name] = await analyze(preset.incident, history, gateway)
    failures = {n: e.message for n, a in answers.items() if (e := a.recommendation.error)}
    good = {name: answer for name, answer in answers.items() if name not in failures}
    return ModelResult(
        asked=list(answers),
        failures=failures,
        with_precedent=[name for name in answers if _PRECEDENTS[name]],
        missed=[n for n, a in good.items() if _PRECEDENTS[n] and not _PRECEDENTS[n] & _cited(a)],
        misled=[n for n, a in good.items() if not _PRECEDENTS[n] and _is_misled(a)],
        cost=_cost(list(good.values())),
        notes=list({n: n for a in answers.values() for n in a.notes if gateway.name in n}),
    )


def _cited(answer: Diagnosis) -> set[str]:
    return set(answer.recommendation.citations)


def _is_misled(answer: Diagnosis) -> bool:
    calls_same = any(p.reading and p.reading.verdict == "same" for p in answer.precedents)
    is_sure = answer.recommendation.model_confidence == "high"
    return calls_same or (is_sure and bool(_cited(answer)))


def _cost(answers: list[Diagnosis]) -> str | None:
    calls = [answer.exchange for answer in answers if answer.exchange]
    if not calls:
        return None
    read, written = (
        mean(getattr(call.usage, side) for call in calls)
        for side in ("input_tokens", "output_tokens")
    )
    seconds = mean(call.seconds for call in calls)
    return f"{read:,.0f} tokens in and {written:,.0f} out, in {seconds:.1f} s"
