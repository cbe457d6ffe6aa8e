"""The answer that needs no model: what the precedents themselves say."""

from collections.abc import Sequence

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.answer.checks import finish, is_certain
from oncall_memory.diagnosis.answer.citing import Fix
from oncall_memory.diagnosis.answer.claim import Claim
from oncall_memory.diagnosis.answer.conflicts import share_cause
from oncall_memory.diagnosis.answer.leads import open_possibilities, sign_of
from oncall_memory.diagnosis.answer.remedies import is_spent, untried_fixes
from oncall_memory.diagnosis.models import Evidence, Recommendation
from oncall_memory.records.names import label_for
from oncall_memory.retrieval.models import Precedent
from oncall_memory.text.signature import extract_signature
from oncall_memory.text.tokens import shorten

_MOST_CAUSES = 3
_MOST_CITED = 5
_IF_SO = "If it is:"


async def from_precedents(evidence: Evidence, matches: Sequence[Precedent]) -> Recommendation:
    """Answer from `matches`, which are taken to be the same failure, best first.

    Once what fixed them has failed today, the answer moves on to the next lead.
    """
    spent = [precedent for precedent in matches if await is_spent(precedent, evidence)]
    rest = [precedent for precedent in matches if precedent not in spent]
    if spent and not rest:
        rest = (await open_possibilities(evidence, spent))[:1]
        rest = [precedent for precedent in rest if not await is_spent(precedent, evidence)]
    # An analogy adds nothing to the answer once the service's own history has one.
    peers = ([p for p in rest if p.grade == "direct_match"] or rest)[:_MOST_CITED]
    if peers:
        claim, main, followed = await _claim(peers, evidence)
    else:
        claim, main, followed = _no_claim(evidence, moved_on=bool(spent)), None, []
    if spent:
        moved_on = f"What fixed {citing.reference(spent[0])} has failed today."
        cause = f"{moved_on} {claim.likely_root_cause}"
        claim = claim.model_copy(update={"likely_root_cause": cause})
    looks = [step for step in claim.runbook if not step.startswith(_IF_SO)]
    looks += [] if peers else [claim.recommended_fix]
    checked = await finish(claim, evidence, peers, followed, harmless=looks)
    return checked.model_copy(
        update={
            "answered_by": "precedents",
            # Nobody claimed `high`: it was only the ceiling that the checks started from.
            "flags": [flag for flag in checked.flags if flag.kind != "confidence_lowered"],
            "category": label_for(main.category, evidence.labels) if main else None,
        }
    )


async def _claim(
    peers: Sequence[Precedent], evidence: Evidence
) -> tuple[Claim, Precedent, list[Precedent]]:
    """The claim, the precedent that it names first, and those whose cause and fix it takes."""
    fixes = {precedent.id: await untried_fixes(precedent, evidence) for precedent in peers}
    telling = [p for p in peers if p.explanation or fixes[p.id]] or peers[:1]
    main, rivals = telling[0], [telling[0]]
    for precedent in telling[1:]:
        # Sentences that were only picked from write-ups are too loose to stand for one another.
        stated = [rival for rival in rivals if rival.root_cause or precedent.root_cause]
        if not any(same.sure for same in await share_cause(precedent, stated)):
            rivals.append(precedent)
    rivals = rivals[:_MOST_CAUSES]
    # A fix is offered only for the cause that it was applied to.
    judged = zip(peers, await share_cause(main, peers), strict=True)
    offers = [fixes[p.id] for p, same in judged if same.sure and fixes[p.id]]
    best = fixes[main.id] = min(offers, key=lambda offer: not offer[0].worked, default=[])

    explained_here = main.grade == "direct_match" and main.explanation
    steps = []
    for precedent in rivals:
        steps.append(f"Check whether the cause of {citing.reference(precedent)} is present now.")
        if check := sign_of(precedent, evidence):
            steps[-1] += f" {check}"
        own = fixes[precedent.id]
        steps += map(_step, [fix for fix in own if fix.worked][:3] or own[:1])
    claim = Claim(
        likely_root_cause=_cause(rivals),
        recommended_fix=_advice(best, main),
        runbook=[*steps, "Confirm that the symptoms are gone, and record what you tried."],
        citations=[],
        confidence=("high" if main.root_cause else "medium") if explained_here else "low",
    )
    return claim, main, [offer[0].precedent for offer in offers if offer[0].worked]


def _cause(rivals: Sequence[Precedent]) -> str:
    main = rivals[0]
    if len(explained := [p for p in rivals if p.explanation]) > 1:
        stated = all(p.root_cause for p in explained)
        opening = "This has had more than one cause." if stated else "The earlier accounts:"
        accounts = (f"{citing.reference(p)}: {citing.cause_of(p)}" for p in explained)
        return "\n".join([opening, *accounts])
    where = f" on {main.service}" if not main.same_service and main.service else ""
    if cause := citing.cause_of(main):
        opening = "Possibly as in"
        if main.grade == "direct_match" and main.root_cause:
            opening = "As in" if is_certain(main) else "Probably as in"
        return f"{opening} {citing.reference(main)}{where}: {cause}"
    told = f" {citing.write_up_says(main.excerpts[:1])}" if main.excerpts else ""
    return f"This resembles {citing.reference(main)}{where}, which states no root cause.{told}"


def _advice(fixes: Sequence[Fix], main: Precedent) -> str:
    if not fixes:
        return f"No fix that worked is on record. Read {citing.reference(main)} before acting."
    fix, source = citing.describe_fixes(fixes), citing.reference(fixes[0].precedent)
    if fixes[0].quoted:
        return f"Possibly what fixed {source}. {fix}"
    result = "This worked" if fixes[0].worked else "This is recorded, but unverified,"
    return f"{fix} {result} in {source}."


def _step(fix: Fix) -> str:
    if fix.quoted:
        return f"Read how {citing.reference(fix.precedent)} was fixed, before acting."
    return f"{_IF_SO} {citing.as_sentence(shorten(fix.action, 120))}"


def _no_claim(evidence: Evidence, *, moved_on: bool) -> Claim:
    seen = evidence.seen
    service = seen.service or "the affected service"
    told = [seen.title, *evidence.telling_lines, *seen.symptoms, seen.description]
    signature = extract_signature("\n".join(told))
    clues = ", ".join((*signature.error_types, *signature.codes)[:3])
    others = [name for name in signature.components if name != service.lower()]
    dependencies = ", ".join(others[:4]) or f"what {service} depends on"
    changed = f"List what changed in {service} just before it began: deploys, settings, traffic."
    if changes := evidence.situation.changes:
        latest = f"“{shorten(changes[0].summary, 60)}” at {changes[0].at:%H:%M} UTC"
        changed = f"See whether it began with a recent change. The latest is {latest}."
    fix = "There is no fix to recommend yet. Start with the steps."
    if moved_on:
        cause = "The cause is probably another, and the history offers no other."
    elif evidence.relevant:
        cause = "Not known yet. No past incident is clearly this failure, but see the leads."
        fix = "Make each lead's check first, and use its fix only if the check bears it out."
    else:
        why = (
            "no past incident resembles this one"
            if evidence.memory_size
            else "the history is empty"
        )
        cause = f"Unknown. There is nothing to go on: {why}."
    if evidence.runbooks:
        leads = " Then make each lead's check." if evidence.relevant and not moved_on else ""
        fix = f"Follow your runbook “{shorten(evidence.runbooks[0].title, 40)}”.{leads}"
    return Claim(
        likely_root_cause=cause,
        recommended_fix=fix,
        runbook=[
            changed,
            f"Find the first {clues or 'error'} in the logs, and read the lines before it.",
            f"Check the health of {dependencies}.",
            f"Compare the resource use of {service} with a normal day.",
            "Record the cause and what you tried, so that the next person has a precedent.",
        ],
        citations=[],
        confidence="low",
    )
