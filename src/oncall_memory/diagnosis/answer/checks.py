"""Check a claim against the evidence: citations, failed remedies, specifics and confidence."""

import re
from collections.abc import Sequence

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.answer.prompt import Claim
from oncall_memory.diagnosis.answer.specifics import unsupported
from oncall_memory.diagnosis.model import (
    Avoid,
    Confidence,
    Evidence,
    Flag,
    Precedent,
    Recommendation,
)
from oncall_memory.incidents import category_key
from oncall_memory.masking import mask
from oncall_memory.matching import (
    NO,
    YES,
    CausePair,
    Judgement,
    RemedyPair,
    same_cause,
    same_remedy,
)

_MOST_STEPS = 12
# Every view numbers the steps itself.
_LIST_MARK = re.compile(r"(?i)^\s*(?:\d{1,2}[.)]|step \d{1,2}[.:)]|[-*•])\s+")
_REMOVED = "[citation removed]"


async def verify(
    claim: Claim, evidence: Evidence, shown: Sequence[Precedent], sources: str | None
) -> Recommendation:
    """`sources` is the text that a model was given; None when code made the claim from `shown`."""
    cited, invented = _resolve_citations(claim.citations, shown)
    flags = [
        Flag(
            kind="invented_citation",
            subject=name,
            message=f"The citation “{name}” was removed: no such precedent was given to the model.",
        )
        for name in invented
    ]
    bare = (_LIST_MARK.sub("", step) for step in claim.runbook)
    steps = [step for step in bare if step.strip()][:_MOST_STEPS]
    texts = [claim.likely_root_cause, claim.recommended_fix, *steps]
    cause, *advice = [_without(invented, mask(text.strip()), sources or "") for text in texts]
    if sources is not None:
        flags += _specifics(cause, advice, sources)

    warned = []
    for text in advice:
        marked, warnings = await _warn(text, evidence)
        warned.append(marked)
        flags += warnings
    confidence, doubts = await _check_confidence(claim, cited, shown, evidence, flags)
    return Recommendation(
        likely_root_cause=cause,
        confidence=confidence,
        historical_evidence=[citing.evidence_line(precedent) for precedent in cited],
        recommended_fix=warned[0],
        citing=citing.citing(cited),
        runbook=warned[1:],
        citations=[precedent.id for precedent in cited],
        avoid=failed_remedies(evidence.relevant),
        model_confidence=claim.confidence,
        answered_by="model",
        flags=flags + doubts,
        category=getattr(claim, "category", None),
    )


def failed_remedies(precedents: Sequence[Precedent]) -> list[Avoid]:
    return [
        Avoid(
            action=remedy.action,
            outcome=remedy.outcome,
            note=remedy.note,
            incident_id=precedent.id,
            occurred_at=precedent.occurred_at,
        )
        for precedent in precedents
        for remedy in precedent.remedies
        if remedy.failed
    ]


async def repeated_failures(
    advice: Sequence[str], precedents: Sequence[Precedent], service: str | None
) -> list[Avoid]:
    """The failed remedies of these precedents that the advice would try again."""
    asked = [
        (failed, RemedyPair(text, failed.action, (service, p.service), _worked(p)))
        for text in advice
        for p in precedents
        for failed in failed_remedies([p])
    ]
    judged = await same_remedy([pair for _, pair in asked])
    return [failed for (failed, _), same in zip(asked, judged, strict=True) if same.possible]


async def share_cause(one: Precedent, others: Sequence[Precedent]) -> list[Judgement]:
    """Whether each gives the cause of `one`. People's labels and links count before its words."""
    pairs = [CausePair(one.explanation, other.explanation, one.service) for other in others]
    judged = await same_cause(pairs)
    for at, other in enumerate(others):
        if len({category_key(one.category), category_key(other.category)} - {None}) > 1:
            judged[at] = NO
        elif (one.duplicate_of or one.id) == (other.duplicate_of or other.id):
            judged[at] = YES
    return judged


async def dissenters(one: Precedent, precedents: Sequence[Precedent]) -> list[Precedent]:
    """The direct matches that give another cause than `one`."""
    direct = [precedent for precedent in precedents if precedent.grade == "direct_match"]
    judged = zip(direct, await share_cause(one, direct), strict=True)
    return [precedent for precedent, same in judged if not same.possible]


def _resolve_citations(
    names: Sequence[str], shown: Sequence[Precedent]
) -> tuple[list[Precedent], list[str]]:
    cited: dict[str, Precedent] = {}
    invented = []
    for name in filter(None, (mask(name.strip()) for name in names)):
        exact = [p for p in shown if p.id == name]
        # Models decorate ids: "[INC-7]", "id: inc-7 (2025-01-02)".
        named = exact or [p for p in shown if _whole(p.id).search(name)]
        cited.update((precedent.id, precedent) for precedent in named)
        if not named:
            invented.append(name)
    return list(cited.values()), list(dict.fromkeys(invented))


def _whole(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE)


def _without(invented: Sequence[str], text: str, sources: str) -> str:
    """Take invented ids out of the prose too. A word or a bare number is no id, and stays."""
    for name in invented:
        is_id = re.search(r"\d", name) and re.search(r"[^\W\d]", name)
        if is_id and not _whole(name).search(sources):
            text = _whole(name).sub(_REMOVED, text)
    return text


def _specifics(cause: str, advice: Sequence[str], sources: str) -> list[Flag]:
    found = unsupported(cause, sources, counts=True)
    found += unsupported("\n".join(advice), sources, counts=False)
    return [
        Flag(
            kind="unsupported_specific",
            subject=name,
            message=f"“{name}” appears in neither the incident nor its precedents.",
        )
        for name in dict.fromkeys(found)
    ]


async def _warn(advice: str, evidence: Evidence) -> tuple[str, list[Flag]]:
    """The warning goes into the text as well, so that no client can show the advice bare."""
    repeated = await repeated_failures([advice], evidence.relevant, evidence.seen.service)
    flags = [
        Flag(
            kind="failed_remedy",
            subject=advice,
            message=f"{citing.failed_before(avoid)}.",
            incident_id=avoid.incident_id,
        )
        for avoid in repeated
    ]
    if not flags:
        return advice, []
    return f"{advice} [Warning: {' '.join(flag.message for flag in flags[:2])}]", flags


async def _check_confidence(
    claim: Claim,
    cited: Sequence[Precedent],
    shown: Sequence[Precedent],
    evidence: Evidence,
    flags: Sequence[Flag],
) -> tuple[Confidence, list[Flag]]:
    """Never above the model's own claim."""
    direct = [p for p in evidence.checked_against if p.grade == "direct_match"]
    proven = [p for p in shown if p.grade == "direct_match" and _worked(p)]
    # Citing is taken on trust, but not from an answer that makes things up.
    trusted = [] if any(flag.kind == "unsupported_specific" for flag in flags) else cited
    followed = [p for p in proven if p in trusted or await _follows(claim, p)]
    splits = [(p, await dissenters(p, direct)) for p in followed or direct]
    split = next(((p, others) for p, others in splits if others), None)

    doubts = []
    if split:
        one, others = split
        names = ", ".join(map(citing.reference, others[:3]))
        # Passages of a write-up can word one cause in two ways.
        differ = "differ" if all(p.root_cause for p in (one, *others)) else "may differ"
        message = (
            f"The direct matches {differ} on the cause: {citing.reference(one)} against {names}."
        )
        doubts.append(Flag(kind="causes_disagree", subject=one.id, message=message))
    if claim.confidence != "high":
        return claim.confidence, doubts

    if not proven:
        why = "no direct match has a fix that WORKED"
    elif not followed:
        why = "the answer does not rest on the direct match whose fix WORKED"
    elif split:
        why = "the direct matches differ on the cause"
    elif any(
        f.kind == "failed_remedy" and f.subject == claim.recommended_fix.strip() for f in flags
    ):
        why = "the advised fix failed before"
    else:
        return "high", doubts
    message = f"Confidence was lowered from high: {why}."
    return "medium", [*doubts, Flag(kind="confidence_lowered", subject="high", message=message)]


def _worked(precedent: Precedent) -> list[str]:
    return [remedy.action for remedy in precedent.remedies if remedy.outcome == "WORKED"]


async def _follows(claim: Claim, precedent: Precedent) -> bool:
    cause = CausePair(claim.likely_root_cause, precedent.explanation, precedent.service)
    fixes = [RemedyPair(claim.recommended_fix, action) for action in _worked(precedent)]
    return any(same.sure for same in await same_cause([cause]) + await same_remedy(fixes))
