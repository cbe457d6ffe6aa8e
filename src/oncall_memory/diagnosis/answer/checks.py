"""Check a claim against the evidence: its citations, quotations, advice and confidence."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.answer.claim import Claim, named_in, whole
from oncall_memory.diagnosis.answer.conflicts import conflict_with, dissenters
from oncall_memory.diagnosis.answer.leads import leads_and_avoid
from oncall_memory.diagnosis.answer.prompt import Request, memory_block
from oncall_memory.diagnosis.answer.remedies import is_spent, repeated_failures, warn
from oncall_memory.diagnosis.answer.sources import invented_quotations, unsupported
from oncall_memory.diagnosis.models import Avoid, Confidence, Evidence, Flag, Recommendation
from oncall_memory.masking.secrets import mask
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.failures.probability import CERTAIN
from oncall_memory.matching.fitted import Judgement
from oncall_memory.matching.remedies import RemedyPair, same_remedy
from oncall_memory.retrieval.models import Precedent

_MOST_STEPS = 12
# Every view numbers the steps itself.
_LIST_MARK = re.compile(r"(?i)^\s*(?:\d{1,2}[.)]|step \d{1,2}[.:)]|[-*•])\s+")
_REMOVED = "[citation removed]"
_UNLIMITED = 1_000_000
_LEVELS: tuple[Confidence, ...] = ("low", "medium", "high")


class Doubt(NamedTuple):
    """A reason why an answer can be no surer than `ceiling`."""

    ceiling: Confidence
    why: str
    flags: Sequence[Flag] = ()


async def verify(claim: Claim, evidence: Evidence, request: Request) -> Recommendation:
    """Check what a model said. `evidence` already holds its readings."""
    given = {precedent.id for precedent in request.shown}
    shown = [precedent for precedent in evidence.context if precedent.id in given]
    # A reflection is a model's words, so it supports nothing.
    sources = request.prompt.text.partition("<reflection>")[0]
    names = list(dict.fromkeys(filter(None, (mask(name.strip()) for name in claim.citations))))
    invented = [name for name in names if not named_in(name, shown)]
    named = {precedent.id: precedent for name in names for precedent in named_in(name, shown)}
    cited = [precedent for precedent in named.values() if precedent.same_failure != "no"]

    bare = (_LIST_MARK.sub("", step) for step in claim.runbook)
    steps = [step for step in bare if step.strip()][:_MOST_STEPS]
    texts = [claim.likely_root_cause, claim.recommended_fix, *steps]
    cause, fix, *steps = [_without(invented, mask(text.strip()), sources) for text in texts]
    claim = claim.model_copy(
        update={"likely_root_cause": cause, "recommended_fix": fix, "runbook": steps}
    )
    # An answer that takes a sure match's cause and fix rests on it, cited or not.
    sure = [p for p in shown if p.grade == "direct_match" and p.id not in named]
    cited += [precedent for precedent in sure if await _follows(claim, precedent)][: not cited]
    unrelated = [precedent for precedent in named.values() if precedent.same_failure == "no"]
    doubts = [
        *_citation_doubts(invented, unrelated),
        *_report_doubts([] if cited else unrelated, evidence),
        *_source_doubts(claim, sources),
        *await _borrowed(claim, request.report, shown, evidence.seen.service),
    ]
    followed = [precedent for precedent in cited if await _follows(claim, precedent)]
    checked = await finish(claim, evidence, cited, followed, doubts)
    return checked.model_copy(update={"answered_by": "model", "model_confidence": claim.confidence})


async def finish(
    claim: Claim,
    evidence: Evidence,
    cited: Sequence[Precedent],
    followed: Sequence[Precedent],
    doubts: Sequence[Doubt] = (),
    harmless: Collection[str] = (),
) -> Recommendation:
    """Add warnings, leads and evidence to any claim, and lower its confidence to what it earns.

    `followed` are the cited precedents from which it takes both its cause and its fix.
    `harmless` is advice that code wrote, and that only looks at something.
    """
    advice = [claim.recommended_fix, *claim.runbook]
    repeated = [
        [] if text in harmless else await repeated_failures(text, evidence, cited)
        for text in advice
    ]
    places = ["recommended_fix", *(f"runbook.{at}" for at in range(len(claim.runbook)))]
    warned = list(map(warn, advice, repeated, places))
    doubts = [
        *doubts,
        *_repeat_doubts(repeated[0]),
        *await _conflict_doubts(followed or cited, evidence),
        *_support_doubts(followed, evidence),
    ]
    flags = [flag for doubt in doubts for flag in doubt.flags]
    flags += [flag for _, warnings in warned for flag in warnings]
    confidence: Confidence = claim.confidence
    worst = min(doubts, key=lambda doubt: _LEVELS.index(doubt.ceiling), default=None)
    if worst and _LEVELS.index(worst.ceiling) < _LEVELS.index(confidence):
        message = f"Confidence was lowered from {confidence}: {worst.why}."
        flags.append(Flag(kind="confidence_lowered", subject=confidence, message=message))
        confidence = worst.ceiling
    leads, avoid = await leads_and_avoid(evidence, cited)
    return Recommendation(
        likely_root_cause=claim.likely_root_cause,
        confidence=confidence,
        historical_evidence=[citing.evidence_line(precedent) for precedent in cited],
        recommended_fix=warned[0][0],
        citing=citing.citing(cited),
        runbook=[text for text, _ in warned[1:]],
        citations=[precedent.id for precedent in cited],
        leads=leads,
        avoid=avoid,
        flags=flags,
        category=getattr(claim, "category", None),
    )


def _without(invented: Sequence[str], text: str, sources: str) -> str:
    """Take invented ids out of the prose too. A word or a bare number is no id, and stays."""
    for name in invented:
        is_id = re.search(r"\d", name) and re.search(r"[^\W\d]", name)
        if is_id and not whole(name).search(sources):
            text = whole(name).sub(_REMOVED, text)
    return text


async def _follows(claim: Claim, precedent: Precedent) -> bool:
    """Whether the claim takes the precedent's cause, and a fix that WORKED there."""
    cause = CausePair(claim.likely_root_cause, precedent.explanation, precedent.service)
    fixes = [
        RemedyPair(claim.recommended_fix, fix, [precedent.service]) for fix in precedent.worked
    ]
    return (
        any(same.sure for same in await same_remedy(fixes)) and (await same_cause([cause]))[0].sure
    )


def _citation_doubts(invented: Sequence[str], unrelated: Sequence[Precedent]) -> Iterator[Doubt]:
    for name in invented:
        message = f"The citation “{name}” was removed: no such precedent was given to the model."
        flag = Flag(kind="invented_citation", subject=name, message=message)
        yield Doubt("medium", "the model invented a citation", [flag])
    for id in (precedent.id for precedent in unrelated):
        message = f"The citation of {id} was removed: nothing shows that it is the same failure."
        flag = Flag(kind="unverified_citation", subject=id, message=message, incident_id=id)
        yield Doubt("medium", "the model relied on an incident that seems unrelated", [flag])


def _source_doubts(claim: Claim, sources: str) -> Iterator[Doubt]:
    """Advice may name a tool or a command of its own, so there a flag lowers nothing."""
    advice, flagged = "\n".join([claim.recommended_fix, *claim.runbook]), set()
    for text, is_cause in ((claim.likely_root_cause, True), (advice, False)):
        found = [(q, True) for q in invented_quotations(text, sources, of_logs=not is_cause)]
        found += [(name, False) for name in unsupported(text, sources, counts=is_cause)]
        for subject, quoted in found:
            if subject in flagged:
                continue
            flagged.add(subject)
            message = f"“{subject}” appears in neither the incident nor its precedents."
            if quoted:
                flag = Flag(kind="invented_quotation", subject=subject, message=message)
                why = "the cause quotes words that are in no input"
                yield Doubt("low" if is_cause else "high", why, [flag])
            else:
                flag = Flag(kind="unsupported_specific", subject=subject, message=message)
                why = "the cause names something that is in no input"
                yield Doubt("medium" if is_cause else "high", why, [flag])


async def _borrowed(
    claim: Claim, report: str, shown: Sequence[Precedent], service: str | None
) -> list[Doubt]:
    """A cause that comes from nowhere but a candidate that is another failure."""
    cause = claim.likely_root_cause
    related = [precedent for precedent in shown if precedent.same_failure != "no"]
    judged = await same_cause([CausePair(cause, p.explanation, service) for p in shown])
    echoed = [precedent for precedent, same in zip(shown, judged, strict=True) if same.sure]
    if any(precedent in related for precedent in echoed):
        return []
    names = unsupported(cause, report + memory_block(related, "", _UNLIMITED)[0], counts=False)
    for other in shown:
        if other in related:
            continue
        text = memory_block([other], "", _UNLIMITED)[0] if names else ""
        named = any(not unsupported(name, text, counts=False) for name in names)
        if named or (
            other in echoed and not (await same_cause([CausePair(cause, report)]))[0].sure
        ):
            where = f" on {other.service}" if other.service else ""
            message = (
                f"This cause may be borrowed from {citing.reference(other)}{where}, "
                "and nothing shows that to be the same failure."
            )
            flag = Flag(
                kind="borrowed_cause", subject=other.id, message=message, incident_id=other.id
            )
            return [Doubt("low", "the cause is that of an incident that seems unrelated", [flag])]
    return []


def _repeat_doubts(repeated: Sequence[tuple[Avoid, Judgement]]) -> Iterator[Doubt]:
    for avoid, same in repeated:
        if avoid.today:
            why = f"the advised fix {'has' if same.sure else 'may have'} failed today"
            yield Doubt("low" if same.sure else "medium", why)
        elif not avoid.unconfirmed and not avoid.possible_match:
            yield Doubt(
                "medium", f"the advised fix {'' if same.sure else 'may have '}failed before"
            )


def _report_doubts(relied_on: Sequence[Precedent], evidence: Evidence) -> Iterator[Doubt]:
    """What today's report holds against the precedents."""
    conflicts = [conflict_with(precedent, evidence) for precedent in relied_on]
    # If one of them accounts for today's report, another's silence on it means nothing.
    read = [(p, c) for p, c in zip(relied_on, conflicts, strict=True) if c]
    if not all(conflicts):
        read = [(p, c) for p, c in read if p.reading and p.reading.conflicts]
    for precedent, (quote, message, contradicts) in read[:2]:
        flag = Flag(
            kind="conflicting_evidence", subject=quote, message=message, incident_id=precedent.id
        )
        why = f"today's report {'conflicts with' if contradicts else 'goes beyond'} {precedent.id}"
        yield Doubt("low" if contradicts else "medium", why, [flag])


async def _conflict_doubts(relied_on: Sequence[Precedent], evidence: Evidence) -> list[Doubt]:
    doubts = list(_report_doubts(relied_on, evidence))
    if relied_on and await is_spent(relied_on[0], evidence):
        doubts.append(Doubt("low", f"what fixed {relied_on[0].id} has failed today"))

    direct = [p for p in evidence.checked_against if p.grade == "direct_match"]
    for one in [p for p in relied_on if p in direct][:1] or direct[:1]:
        if others := await dissenters(one, direct):
            names = ", ".join(map(citing.reference, others[:3]))
            # Passages of a write-up can word one cause in two ways.
            differ = "differ" if all(p.root_cause for p in (one, *others)) else "may differ"
            against = f"{citing.reference(one)} against {names}"
            message = f"The direct matches {differ} on the cause: {against}."
            flag = Flag(kind="causes_disagree", subject=one.id, message=message)
            doubts.append(Doubt("medium", f"the direct matches {differ} on the cause", [flag]))
    return doubts


def _support_doubts(followed: Sequence[Precedent], evidence: Evidence) -> Iterator[Doubt]:
    """What `high` needs in its favour."""
    proven = [p for p in evidence.context if p.grade == "direct_match" and p.worked]
    rests_on = [precedent for precedent in followed if precedent in proven]
    if not proven:
        yield Doubt("medium", "no direct match has a fix that WORKED")
    elif not rests_on:
        yield Doubt("medium", "the cause and the fix are not those of a direct match")
    elif not any(map(is_certain, rests_on)):
        yield Doubt("medium", f"it is not certain that {rests_on[0].id} is the same failure")


def is_certain(precedent: Precedent) -> bool:
    """By a person's word, or else by the model's checked reading, or else by its probability."""
    reading = precedent.reading
    if precedent.feedback or (reading and reading.confirms):
        return True
    doubted = reading is not None and reading.verdict != "same"
    return not doubted and (precedent.probability or 0) >= CERTAIN
