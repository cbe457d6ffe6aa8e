"""Finds remedies that failed in this or a past incident, and warns of advice that repeats them."""

from collections.abc import Iterable, Sequence

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.models import Avoid, Evidence, Flag
from oncall_memory.matching.attempts import find_failed_attempts
from oncall_memory.matching.fitted import Judgement
from oncall_memory.matching.remedies import RemedyPair, same_remedy
from oncall_memory.records.models import Observation, Remedy
from oncall_memory.retrieval.models import Precedent
from oncall_memory.runbooks.models import RunbookSteps

_MOST_TODAY = 20  # the latest
_WARNING = " [Warning: "

Repeat = tuple[Avoid, Judgement]  # a failed remedy, and how surely some advice repeats it


async def failed_today(seen: Observation, tried: Sequence[Remedy]) -> list[Avoid]:
    """List the remedies that have already failed during the current incident.

    They come from the outcomes recorded in `tried`, and from the report's own text.
    """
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


def failed_in(precedents: Iterable[Precedent]) -> list[Avoid]:
    """List the remedies that people recorded as failed in these past incidents.

    Failures that were only guessed from a postmortem's text are left out, as many are wrong.
    """
    return [
        Avoid(
            **dict(remedy),
            incident_id=precedent.id,
            occurred_at=precedent.occurred_at,
            possible_match=precedent.same_failure != "yes",
        )
        for precedent in precedents
        for remedy in precedent.remedies
        if remedy.failed
    ]


async def repeated_failures(
    advice: str, evidence: Evidence, precedents: Sequence[Precedent]
) -> list[Repeat]:
    """Find remedies in `advice` that failed in the current incident or in these past ones."""
    service = evidence.seen.service
    asked = [(one, RemedyPair(advice, one.action, [service])) for one in evidence.failed_today]
    for past in precedents:
        fixes = past.worked or [remedy.action for remedy in past.remedies if not remedy.failed]
        asked += [
            (one, RemedyPair(advice, one.action, [service, past.service], fixes))
            for one in failed_in([past])
        ]
    judged = await same_remedy([pair for _, pair in asked])
    return [(one, same) for (one, _), same in zip(asked, judged, strict=True) if same.possible]


def warn(advice: str, repeated: Sequence[Repeat]) -> tuple[str, list[Flag]]:
    """Append a warning to advice that repeats failed remedies. Returns it and a flag for each."""
    flags = [
        Flag(
            kind="failed_remedy",
            subject=advice,
            message=("" if same.sure else "This may repeat a failure. ")
            + citing.as_sentence(citing.failed_before(avoid)),
            incident_id=avoid.incident_id or None,
        )
        for avoid, same in sorted(repeated, key=lambda repeat: not repeat[1].sure)
    ]
    return f"{advice}{_WARNING}{flags[0].message}]" if flags else advice, flags


def without_warning(advice: str) -> str:
    """Take the warning about a failed remedy off a piece of advice."""
    return advice.partition(_WARNING)[0]


async def with_warnings(runbook: RunbookSteps, avoid: Sequence[Avoid]) -> RunbookSteps:
    """Copy a runbook, adding a warning for each failed remedy that one of its steps repeats."""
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


async def untried_fixes(precedent: Precedent, evidence: Evidence) -> list[citing.Fix]:
    """List a past incident's fixes, except those that already failed in the current incident."""
    services = [evidence.seen.service, precedent.service]
    tried = "\n".join(avoid.action for avoid in reversed(evidence.failed_today))
    fixes = citing.fixes_of(precedent)
    if not (tried and fixes):
        return fixes
    # A write-up's best two sentences tell of one fix, even where only one of them is shown.
    actions = [fix.action for fix in fixes] + (
        precedent.found("fix")[:2] if fixes[0].quoted else []
    )
    # A write-up's sentence, confirmed or not, tells of more than its act: one act is enough.
    pairs = [
        RemedyPair(tried, action, services, whole=action not in precedent.write_up, done=True)
        for action in actions
    ]
    failed = [same.sure for same in await same_remedy(pairs)]
    if fixes[0].quoted:
        return [] if any(failed) else fixes
    return [fix for fix, gone in zip(fixes, failed, strict=True) if not gone]
