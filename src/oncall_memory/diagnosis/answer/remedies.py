"""What failed, today or in a precedent, and the warnings on advice that would try it again."""

from collections.abc import Sequence

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.answer.citing import Fix
from oncall_memory.diagnosis.models import Avoid, Evidence, Flag
from oncall_memory.matching.attempts import find_failed_attempts
from oncall_memory.matching.fitted import Judgement
from oncall_memory.matching.remedies import RemedyPair, same_remedy
from oncall_memory.records.models import Observation, Remedy
from oncall_memory.retrieval.models import Precedent
from oncall_memory.runbooks.models import RunbookSteps

_MOST_TODAY = 20  # the latest
_UNCONFIRMED = "The write-up says this. Nobody has confirmed that it failed."


async def failed_today(seen: Observation, tried: Sequence[Remedy]) -> list[Avoid]:
    """The failures recorded on the open incident, then any others that the report tells of."""
    failed = [Avoid(**dict(one), incident_id="", today=True) for one in tried if one.failed]
    # Apart, or a result in the description would be taken for that of a title's "restarting".
    parts = await find_failed_attempts([seen.title, "\n".join(seen.symptoms), seen.description])
    attempts = [attempt for part in parts for attempt in part]
    for attempt in attempts[-_MOST_TODAY:]:
        # A recorded outcome is a person's word, whatever the description seems to say.
        known = [one.action for one in tried if one.outcome != "UNVERIFIED"]
        known += [one.action for one in failed if one.unconfirmed]
        pairs = [RemedyPair(one, attempt.action, [seen.service], done=True) for one in known]
        if not any(same.sure for same in await same_remedy(pairs)):
            told = {"action": attempt.action, "note": attempt.result, "unconfirmed": True}
            failed.append(Avoid(**told, outcome="FAILED", incident_id="", today=True))
    return failed[-_MOST_TODAY:]


def failed_remedies(precedents: Sequence[Precedent]) -> list[Avoid]:
    """What failed in these precedents, the surest first."""
    found = [avoid for precedent in precedents for avoid in _failed_in(precedent)]
    return sorted(found, key=lambda avoid: (avoid.unconfirmed, avoid.possible_match))


async def repeated_failures(
    advice: str, evidence: Evidence, cited: Sequence[Precedent] = ()
) -> list[tuple[Avoid, Judgement]]:
    """The failed remedies that the advice may try again, today's first."""
    service, followed = evidence.seen.service, [fix for p in cited for fix in p.worked]
    asked = [(one, RemedyPair(advice, one.action, [service])) for one in evidence.failed_today]
    offered = [fix.action for past in evidence.relevant for fix in citing.fixes_of(past)]
    is_a_fix = any(fix[:200] in advice for fix in (*offered, *followed))
    for past in evidence.relevant:
        fixes = [fix.action for fix in citing.fixes_of(past)] + followed
        for one in _failed_in(past):
            # A sentence that only may tell of a failure never counts against a fix.
            if not (one.unconfirmed and is_a_fix):
                asked.append((one, RemedyPair(advice, one.action, [service, past.service], fixes)))
    judged = await same_remedy([pair for _, pair in asked])
    # Maybe the same act as one that only maybe failed is too little to warn of.
    return [
        (one, same)
        for (one, _), same in zip(asked, judged, strict=True)
        if (same.sure if one.unconfirmed and not one.today else same.possible)
    ]


def warn(
    advice: str, repeated: Sequence[tuple[Avoid, Judgement]], place: str = ""
) -> tuple[str, list[Flag]]:
    """The warning goes into the text as well, so that no client can show the advice bare."""
    flags = [
        Flag(
            kind="failed_remedy",
            subject=advice,
            message=("" if same.sure else "This may repeat a failure. ")
            + citing.as_sentence(citing.failed_before(avoid)),
            incident_id=avoid.incident_id or None,
            places=[place],
        )
        for avoid, same in repeated
    ]
    if not flags:
        return advice, []
    return f"{advice} [Warning: {' '.join(flag.message for flag in flags[:2])}]", flags


async def with_warnings(runbook: RunbookSteps, avoid: Sequence[Avoid]) -> RunbookSteps:
    """The steps must stay as written, so the warnings go beside them."""
    asked = [
        (one, RemedyPair(step, one.action))
        for one in avoid[:_MOST_TODAY]
        if one.today or not (one.unconfirmed or one.possible_match)
        for step in runbook.steps
    ]
    judged = zip(asked, await same_remedy([pair for _, pair in asked]), strict=True)
    # For each step, only the first failure that it repeats.
    first = {pair.advice: one for (one, pair), same in reversed(list(judged)) if same.possible}
    repeated = dict.fromkeys(reversed(first.values()))
    warnings = [f"A step may repeat a failure. {citing.failed_before(one)}." for one in repeated]
    return runbook.model_copy(update={"warnings": warnings})


async def untried_fixes(precedent: Precedent, evidence: Evidence) -> list[Fix]:
    """Its fixes, without those that surely failed today in full."""
    services = [evidence.seen.service, precedent.service]
    tried = "\n".join(avoid.action for avoid in reversed(evidence.failed_today))
    fixes = citing.fixes_of(precedent)
    if not tried:
        return fixes
    # A write-up's sentence, confirmed or not, tells of more than its act: one act is enough.
    pairs = [
        RemedyPair(
            tried, fix.action, services, whole=fix.action not in precedent.write_up, done=True
        )
        for fix in fixes
    ]
    failed = [same.sure for same in await same_remedy(pairs)]
    if any(failed) and fixes[0].quoted:
        return []  # a write-up's best two sentences tell of one fix
    return [fix for fix, gone in zip(fixes, failed, strict=True) if not gone]


async def is_spent(precedent: Precedent, evidence: Evidence) -> bool:
    """Whether what fixed the precedent has failed today, which speaks against its cause."""
    return bool(citing.fixes_of(precedent)) and not await untried_fixes(precedent, evidence)


def _failed_in(precedent: Precedent) -> list[Avoid]:
    failed = [(remedy, False) for remedy in precedent.remedies if remedy.failed]
    # The strongest false alarms are the fix itself.
    known = {*precedent.found("fix")[:1], *(remedy.action for remedy in precedent.remedies)}
    quotes = [quote for quote in precedent.found("failed") if quote not in known]
    quotes = quotes[: 2 if precedent.same_failure == "yes" else 1]
    failed += [(Remedy(action=q, outcome="FAILED", note=_UNCONFIRMED), True) for q in quotes]
    return [
        Avoid(
            **dict(remedy),
            incident_id=precedent.id,
            occurred_at=precedent.occurred_at,
            possible_match=precedent.same_failure != "yes",
            unconfirmed=unconfirmed,
        )
        for remedy, unconfirmed in failed
    ]
