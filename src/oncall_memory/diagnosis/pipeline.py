"""The one path from a report to an answer. Pages, commands, alerts and evaluations all take it.

`gather` masks the report's secrets and finds similar past incidents; `conclude` answers from them.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeVar

from oncall_memory.diagnosis.answer.checks import verify
from oncall_memory.diagnosis.answer.claim import claim_schema
from oncall_memory.diagnosis.answer.contrast import contrast_summary
from oncall_memory.diagnosis.answer.prompt import LINE_TOKENS, DiagnosisRequest, build_request
from oncall_memory.diagnosis.answer.remedies import (
    failed_in,
    failed_today,
    repeated_failures,
    with_warnings,
    without_warning,
)
from oncall_memory.diagnosis.answer.without_model import failure_lines, from_precedents
from oncall_memory.diagnosis.models import (
    NO_MODEL_NOTE,
    Comparison,
    Diagnosis,
    Evidence,
    Exchange,
    Recommendation,
    Situation,
)
from oncall_memory.errors import UnavailableError
from oncall_memory.llm.protocol import Failure, Gateway
from oncall_memory.masking.secrets import mask
from oncall_memory.matching.profile import Profile, profile_of
from oncall_memory.records.intake import offloaded, size_of
from oncall_memory.records.models import Observation
from oncall_memory.retrieval.candidates import memory_query
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.memory import Query, Reflecting
from oncall_memory.retrieval.models import Precedent, Recall
from oncall_memory.retrieval.precedents import recall_precedents
from oncall_memory.text.tokens import shorten

_NO_MODEL = Failure(kind="no_model", message="No model is set. Set ONCALL_MODEL to use one.")
USUAL_DEPTH = 24  # candidates that are ranked, unless the prompt has room for more
_LISTED = 8  # precedents that are returned whatever their grade
_UNBOOSTED = 3  # candidates that keep their failed remedies when the trap boost is off
_REFLECT_DEADLINE = 30.0
_LARGE_TEXT = 20_000  # characters, from which the work on a report leaves the event loop
BUDGET_SHARES = (1.0, 0.6, 0.35)
_TOO_LONG = ("too_large", "prompt_truncated")

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Arm:
    """A configuration of the diagnosis pipeline, as one arm of an experiment.

    The defaults are what the product uses. Evaluations turn a field off or override a method.
    """

    recall: bool = True  # off: candidates come from the ledger's words alone, not from memory
    reflect: bool = False
    trap_boost: bool = True  # off: only the best few candidates tell what failed in them
    signature: bool = True

    asks_model: ClassVar[bool] = True

    def queries(self, seen: Observation) -> list[Query]:
        """List the searches that diagnosing this report will send to the memory store."""
        if not self.recall:
            return []
        seen = seen.seen().masked()
        return [memory_query(seen, profile_of(seen, signature=self.signature))]

    async def search(
        self, seen: Observation, history: IncidentIndex, depth: int = USUAL_DEPTH
    ) -> tuple[Profile, Recall]:
        """Return the report's parsed form, and the past incidents ranked by similarity to it."""
        profile = await _offload_if_large(seen, partial(profile_of, seen, signature=self.signature))
        found = await recall_precedents(seen, profile, history, recall=self.recall, depth=depth)
        return profile, found

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        """Search the history for incidents like the report, and add them to the evidence."""
        profile, recall = await self.search(evidence.seen, history, evidence.depth)
        context = [p for p in recall.precedents if p.feedback is not False]
        if not self.trap_boost:
            context[_UNBOOSTED:] = map(_without_failures, context[_UNBOOSTED:])
        reflection, skipped = "", None
        if self.reflect and any(precedent.same_failure != "no" for precedent in context):
            reflection, skipped = await _reflect(profile, history)
        return evidence.model_copy(
            update={
                **dict(recall),
                "context": context,
                "runbooks": evidence.situation.runbooks,
                "reflection": reflection,
                "notes": [*recall.notes, skipped] if skipped else recall.notes,
            }
        )

    async def answer_without_model(self, evidence: Evidence) -> Recommendation:
        """Diagnose from past incidents alone, when no model is set or the model failed."""
        today = await _offload_if_large(evidence.seen, partial(failure_lines, evidence.seen.logs))
        return await from_precedents(evidence, self.matches(evidence), today)

    def matches(self, evidence: Evidence) -> list[Precedent]:
        """List the past incidents that a diagnosis without a model treats as the same failure."""
        return evidence.matches


@dataclass(frozen=True, kw_only=True)
class NoMemory(Arm):
    """The baseline configuration, which diagnoses a report without any past incidents."""

    recall: bool = False

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        return evidence

    async def answer_without_model(self, evidence: Evidence) -> Recommendation:
        return Recommendation(error=_NO_MODEL, avoid=evidence.failed_today)


WITH_MEMORY, WITHOUT_MEMORY = Arm(), NoMemory()
NOTHING_KNOWN = Situation()


async def find_precedents(seen: Observation, history: IncidentIndex) -> Recall:
    """Find past incidents like a report, and rate how well each matches. No model is called."""
    _, recall = await WITH_MEMORY.search(await _masked(seen), history, depth=0)
    return _shortlisted(recall)


def depth_for(prompt_budget: int) -> int:
    """Return how many past incidents to retrieve to fill a prompt of `prompt_budget` tokens."""
    return max(USUAL_DEPTH, prompt_budget // LINE_TOKENS)


async def analyze(
    seen: Observation,
    history: IncidentIndex,
    gateway: Gateway | None,
    arm: Arm = WITH_MEMORY,
    situation: Situation = NOTHING_KNOWN,
) -> Diagnosis:
    """Diagnose a report. If the model fails, `fallback` holds an answer from past incidents."""
    started = time.perf_counter()
    depth = depth_for(gateway.prompt_budget if gateway else 0)
    evidence = await gather(seen, history, arm, situation=situation, depth=depth)
    (diagnosis,) = await _conclude_together([(evidence, arm)], gateway)
    fallback = await arm.answer_without_model(evidence) if diagnosis.recommendation.error else None
    seconds = time.perf_counter() - started
    return diagnosis.model_copy(update={"fallback": fallback, "seconds": seconds})


async def compare(
    seen: Observation,
    history: IncidentIndex,
    gateway: Gateway | None,
    arm: Arm = WITH_MEMORY,
    situation: Situation = NOTHING_KNOWN,
) -> Comparison:
    """Diagnose one report twice at once, with and without memory."""
    started = time.perf_counter()
    depth = depth_for(gateway.prompt_budget if gateway else 0)
    evidence = await gather(seen, history, arm, situation=situation, depth=depth)
    bare = Evidence(seen=evidence.seen, situation=situation, failed_today=evidence.failed_today)
    arms = [(evidence, arm), (bare, WITHOUT_MEMORY)]
    informed, baseline = await _conclude_together(arms, gateway)
    comparison = await comparison_of(evidence, informed, baseline)
    return comparison.model_copy(update={"seconds": time.perf_counter() - started})


async def comparison_of(evidence: Evidence, informed: Diagnosis, baseline: Diagnosis) -> Comparison:
    """Combine the diagnoses with memory (`informed`) and without (`baseline`) for comparison."""
    bare = baseline.recommendation
    advice = map(without_warning, [*(cause.fix or "" for cause in bare.causes), *bare.runbook])
    matches = [precedent for precedent in informed.precedents if precedent.same_failure == "yes"]
    found = [pair for text in advice for pair in await repeated_failures(text, evidence, matches)]
    # This is told as a point for memory, so it must be sure.
    repeated = list(dict.fromkeys(one for one, same in found if same.sure and not one.today))
    return Comparison(
        **{name: getattr(informed, name) for name in Recall.model_fields},
        changes=informed.changes,
        runbooks=informed.runbooks,
        with_memory=informed.recommendation,
        without_memory=bare,
        contrast_summary=await contrast_summary(informed, bare, repeated),
        baseline_repeats=repeated,
        with_memory_exchange=informed.exchange,
        without_memory_exchange=baseline.exchange,
        seconds=max(informed.seconds, baseline.seconds),
    )


async def gather(
    seen: Observation,
    history: IncidentIndex,
    arm: Arm = WITH_MEMORY,
    labels: Sequence[str] = (),
    situation: Situation = NOTHING_KNOWN,
    depth: int = USUAL_DEPTH,
) -> Evidence:
    """Mask secrets in a report, and collect the past incidents needed to diagnose it.

    `labels` are the categories that the answer may choose from, and `depth` is how many past
    incidents to rank.
    """
    seen = await _masked(seen)
    evidence = Evidence(
        seen=seen,
        situation=situation,
        failed_today=await failed_today(seen, situation.tried),
        depth=depth,
        labels=list(labels),
    )
    return await arm.collect(evidence, history)


async def conclude(
    evidence: Evidence,
    gateway: Gateway | None,
    arm: Arm = WITH_MEMORY,
    budget_share: float = 1.0,
    request: DiagnosisRequest | None = None,
) -> Diagnosis:
    """Produce a checked diagnosis from collected evidence, asking the model if there is one.

    A model's failure is returned in `recommendation.error`. `budget_share` scales the prompt's
    size, and `request` is a prompt that was already built from this evidence.
    """
    started = time.perf_counter()
    if gateway is not None and arm.asks_model:
        build = partial(build_request, evidence, int(gateway.prompt_budget * budget_share))
        request = request or await _offload_if_large(evidence.seen, build)
        evidence, recommendation, exchange, notes = await _ask_model(evidence, gateway, request)
    else:
        recommendation, exchange = await arm.answer_without_model(evidence), None
        notes = [NO_MODEL_NOTE] if arm.asks_model and not recommendation.error else []
    return Diagnosis(
        **dict(_shortlisted(evidence, recommendation)) | {"notes": evidence.notes + notes},
        changes=evidence.situation.changes,
        runbooks=[await with_warnings(r, recommendation.avoid) for r in evidence.runbooks],
        recommendation=recommendation,
        exchange=exchange,
        seconds=time.perf_counter() - started,
    )


def too_long(diagnosis: Diagnosis) -> bool:
    """Whether a diagnosis failed because its prompt was too long for the model."""
    error = diagnosis.recommendation.error
    return error is not None and error.kind in _TOO_LONG


async def _conclude_together(
    arms: Sequence[tuple[Evidence, Arm]], gateway: Gateway | None
) -> list[Diagnosis]:
    """Run several diagnoses concurrently, retrying all with shorter prompts if one is too long."""
    for share in BUDGET_SHARES:
        answers = await asyncio.gather(*(conclude(e, gateway, arm, share) for e, arm in arms))
        if not any(map(too_long, answers)):
            break
    return answers


async def _ask_model(
    evidence: Evidence, gateway: Gateway, request: DiagnosisRequest
) -> tuple[Evidence, Recommendation, Exchange, list[str]]:
    """Send the diagnosis prompt to the model, and check its reply.

    Returns the regraded evidence, the answer, a record of the call, and notes for the user.
    """
    reply = await gateway.ask(request.prompt, claim_schema(tuple(evidence.labels)))
    exchange = Exchange(
        model=gateway.name,
        prompt=request.prompt,
        memory_block=request.memory_block,
        precedents=request.shown,
        raw_reply=mask(reply.raw),
        usage=reply.usage,
        seconds=reply.seconds,
    )
    notes = [*request.notes, *reply.notes]
    if reply.value is None:
        # What failed before is known without the model, and matters just as much.
        avoid = evidence.failed_today + failed_in(evidence.matches)
        return evidence, Recommendation(error=reply.failure, avoid=avoid), exchange, notes
    recommendation, evidence = await verify(reply.value, evidence, request)
    return evidence, recommendation, exchange, notes


async def _reflect(profile: Profile, history: IncidentIndex) -> tuple[str, str | None]:
    """Ask Hindsight's model what past incidents suggest about the report's cause.

    Returns its text, and a note on why the call was skipped, if it was.
    """
    if history.unindexed:  # it could still repeat corrected or retired text
        return "", "Reflect was skipped: indexing is behind."
    if not isinstance(history.memory, Reflecting):
        return "", "Reflect was skipped: this memory does not offer it."
    report = shorten(profile.text, 300)
    question = f"What do past incidents suggest about the cause of this one?\n{report}"
    try:
        async with asyncio.timeout(_REFLECT_DEADLINE):
            return mask(await history.memory.reflect(question)), None
    except TimeoutError:
        return "", "Reflect was skipped: it took too long."
    except UnavailableError as error:
        return "", f"Reflect was skipped: {error} It needs Hindsight to have a model."


async def _masked(seen: Observation) -> Observation:
    seen = seen.seen()
    return await _offload_if_large(seen, seen.masked)


async def _offload_if_large(seen: Observation, work: Callable[[], Result]) -> Result:
    """Run `work` off the event loop if the report is large, so that it holds up no request.

    `work` may go to another process, so it cannot be a lambda.
    """
    size = size_of(seen)
    return await offloaded(size, work) if size > _LARGE_TEXT else work()


def _shortlisted(found: Recall, answer: Recommendation | None = None) -> Recall:
    """Trim search results to the top past incidents, possible matches and any `answer` cites."""
    named = set(answer.incident_ids if answer else ())
    precedents = [
        precedent
        for at, precedent in enumerate(found.precedents)
        if precedent.id in named
        or at < (_LISTED if precedent.same_failure == "no" else USUAL_DEPTH)
    ]
    fields = {name: getattr(found, name) for name in Recall.model_fields}
    return Recall(**fields | {"precedents": precedents})


def _without_failures(precedent: Precedent) -> Precedent:
    remedies = [remedy for remedy in precedent.remedies if not remedy.failed]
    return precedent.model_copy(update={"remedies": remedies})
