"""The one path from a report to an answer. Pages, commands and evaluations all take it."""

import time

from oncall_memory.diagnosis.answers import Diagnosis, Exchange, Recall, Recommendation
from oncall_memory.diagnosis.evidence import Evidence, gather, offload_if_large
from oncall_memory.diagnosis.from_precedents import from_precedents
from oncall_memory.diagnosis.history import IncidentIndex
from oncall_memory.diagnosis.prompt import build_request
from oncall_memory.diagnosis.reason import claim_schema
from oncall_memory.diagnosis.remedies import failed_remedies
from oncall_memory.diagnosis.verify import verify
from oncall_memory.incidents import Observation
from oncall_memory.llm import Failure, Gateway
from oncall_memory.masking import mask

NO_MODEL_NOTE = "No model is set, so this answer is built from the precedents alone."
_NO_MODEL = Failure(kind="no_model", message="No model is set. Set ONCALL_MODEL to use one.")


async def find_precedents(seen: Observation, history: IncidentIndex) -> Recall:
    return recall_of(await gather(seen, history))


async def answer(
    evidence: Evidence, gateway: Gateway | None, *, budget_share: float = 1.0
) -> Diagnosis:
    """Reason and verify. A failure is returned as one, never replaced by another answer."""
    started = time.perf_counter()
    exchange = None
    notes: list[str] = []
    if evidence.arm.context == "prior":
        recommendation = _from_prior(evidence)
    elif gateway is not None:
        recommendation, exchange, notes = await _from_model(evidence, gateway, budget_share)
    elif evidence.arm.context == "none":
        recommendation = Recommendation(error=_NO_MODEL)
    else:
        recommendation = await offload_if_large(evidence.seen, lambda: from_precedents(evidence))
        notes = [NO_MODEL_NOTE]
    return Diagnosis(
        **{**dict(recall_of(evidence)), "notes": evidence.notes + notes},
        recommendation=recommendation,
        exchange=exchange,
        seconds=time.perf_counter() - started,
    )


def recall_of(source: Recall) -> Recall:
    return Recall(**{name: getattr(source, name) for name in Recall.model_fields})


async def _from_model(
    evidence: Evidence, gateway: Gateway, budget_share: float
) -> tuple[Recommendation, Exchange, list[str]]:
    request = await offload_if_large(
        evidence.seen,
        lambda: build_request(
            evidence.seen,
            evidence.context,
            reflection=evidence.reflection,
            labels=evidence.labels,
            budget=int(gateway.prompt_budget * budget_share),
        ),
    )
    reply = await gateway.ask(request.prompt, claim_schema(tuple(evidence.labels)))
    exchange = Exchange(
        model=gateway.name,
        prompt=request.prompt,
        memory_block=request.memory_block,
        raw_reply=mask(reply.raw),
        usage=reply.usage,
        seconds=reply.seconds,
    )
    if reply.value is None:
        # What failed before is known without the model, and matters just as much.
        failed = Recommendation(error=reply.failure, avoid=failed_remedies(evidence.relevant))
        return failed, exchange, request.notes
    # A reflection is a model's words, so it supports nothing.
    sources = request.prompt.text.partition("<reflection>")[0]
    return verify(reply.value, evidence, request.shown, sources), exchange, request.notes


def _from_prior(evidence: Evidence) -> Recommendation:
    label = evidence.prior_label
    return Recommendation(
        likely_root_cause=f"The commonest earlier cause: {label}." if label else "Unknown.",
        confidence="low",
        answered_by="precedents",
        category=label,
    )
