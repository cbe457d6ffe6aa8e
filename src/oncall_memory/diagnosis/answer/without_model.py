"""The answer that needs no model: what the precedents themselves say."""

import asyncio
from collections.abc import Sequence

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.answer.checks import share_cause, verify
from oncall_memory.diagnosis.answer.prompt import Claim
from oncall_memory.diagnosis.model import Evidence, Precedent, Recommendation
from oncall_memory.incidents import Remedy, label_for
from oncall_memory.matching import seen_text
from oncall_memory.text import extract_signature, shorten

_MOST_CAUSES = 3


async def from_precedents(evidence: Evidence) -> Recommendation:
    if not evidence.context:
        return await asyncio.to_thread(_nothing_to_go_on, evidence)  # it may digest long logs
    # An analogy adds nothing to the answer once the service's own history has one.
    peers = [p for p in evidence.context if p.grade == evidence.context[0].grade]
    telling = [p for p in peers if p.explanation or _best_fix([p])] or peers[:1]
    lead, rivals = telling[0], telling[:1]
    for precedent in telling:
        if not any(same.sure for same in await share_cause(precedent, rivals)):
            rivals.append(precedent)
    # A fix is offered only for the cause that it was applied to.
    judged = zip(peers, await share_cause(lead, peers), strict=True)
    fix = _best_fix([precedent for precedent, same in judged if same.sure])

    claim = Claim(
        likely_root_cause=_cause(rivals[:_MOST_CAUSES]),
        recommended_fix=_advice(fix, lead),
        runbook=_runbook(rivals[:_MOST_CAUSES], fix),
        citations=[precedent.id for precedent in peers],
        confidence="high" if lead.grade == "direct_match" and lead.explanation else "low",
    )
    checked = await verify(claim, evidence, peers, sources=None)
    return checked.model_copy(
        update={
            "answered_by": "precedents",
            "model_confidence": None,
            # Nobody claimed `high`: it was only the ceiling that the checks started from.
            "flags": [flag for flag in checked.flags if flag.kind != "confidence_lowered"],
            "category": label_for(lead.category, evidence.labels),
        }
    )


def _cause(rivals: Sequence[Precedent]) -> str:
    lead = rivals[0]
    if len(explained := [p for p in rivals if p.explanation]) > 1:
        stated = all(p.root_cause for p in explained)
        opening = "This has had more than one cause." if stated else "The earlier accounts:"
        return "\n".join([opening, *(f"{citing.reference(p)}: {_account(p)}" for p in explained)])
    where = f" on {lead.service}" if lead.grade != "direct_match" and lead.service else ""
    opening = "As in" if lead.grade == "direct_match" else "Possibly as in"
    if lead.root_cause:
        return f"{opening} {citing.reference(lead)}{where}: {_account(lead)}"
    return f"This resembles {citing.reference(lead)}{where}, which states no root cause. " + (
        citing.account_of(lead)
    )


def _account(precedent: Precedent) -> str:
    if precedent.root_cause:
        return citing.as_sentence(shorten(precedent.root_cause, 300))
    return citing.account_of(precedent)


def _best_fix(precedents: Sequence[Precedent]) -> tuple[Precedent, Remedy] | None:
    tried = [(p, remedy) for p in precedents for remedy in p.remedies if not remedy.failed]
    return min(tried, key=lambda pair: pair[1].outcome != "WORKED", default=None)


def _advice(fix: tuple[Precedent, Remedy] | None, lead: Precedent) -> str:
    if fix is None:
        return f"No fix that worked is on record. Read {citing.reference(lead)} before acting."
    precedent, remedy = fix
    result = "This worked" if remedy.outcome == "WORKED" else "This is recorded, but unverified,"
    action = citing.as_sentence(shorten(remedy.action, 300))
    return f"{action} {result} in {citing.reference(precedent)}."


def _runbook(rivals: Sequence[Precedent], fix: tuple[Precedent, Remedy] | None) -> list[str]:
    steps = []
    for precedent in rivals:
        steps.append(f"Check whether the cause of {citing.reference(precedent)} is present now.")
        own = fix if precedent is rivals[0] else _best_fix([precedent])
        if own:
            worked = [r for r in own[0].remedies if r.outcome == "WORKED"] or [own[1]]
            steps += [f"If it is: {citing.as_sentence(shorten(r.action, 120))}" for r in worked[:3]]
    return [*steps, "Confirm that the symptoms are gone, and record what you tried."]


def _nothing_to_go_on(evidence: Evidence) -> Recommendation:
    seen = evidence.seen
    service = seen.service or "the affected service"
    signature = extract_signature(seen_text(seen))
    clues = ", ".join((*signature.error_types, *signature.codes)[:3])
    others = [name for name in signature.components if name != service.lower()]
    dependencies = ", ".join(others[:4]) or f"what {service} depends on"
    why = "no past incident resembles this one" if evidence.memory_size else "the history is empty"
    return Recommendation(
        likely_root_cause=f"Unknown. There is nothing to go on: {why}.",
        confidence="low",
        recommended_fix="There is no fix to recommend yet. Start with the checks in the runbook.",
        runbook=[
            f"List what changed in {service} just before it began: deploys, settings, traffic.",
            f"Find the first {clues or 'error'} in the logs, and read the lines before it.",
            f"Check the health of {dependencies}.",
            f"Compare the resource use of {service} with a normal day.",
            "Record the cause and what you tried, so that the next person has a precedent.",
        ],
        answered_by="precedents",
    )
