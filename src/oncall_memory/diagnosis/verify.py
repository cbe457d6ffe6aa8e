"""Check a claim against the evidence: citations, failed remedies, specifics and confidence."""

import re
from collections.abc import Sequence

from oncall_memory.diagnosis import citing
from oncall_memory.diagnosis.answers import Confidence, Flag, Precedent, Recommendation
from oncall_memory.diagnosis.causes import dissenters, explanation, same_cause
from oncall_memory.diagnosis.evidence import Evidence
from oncall_memory.diagnosis.reason import Claim
from oncall_memory.diagnosis.remedies import failed_remedies, repeated_failures, repeats
from oncall_memory.diagnosis.specifics import unsupported
from oncall_memory.masking import mask

_MOST_STEPS = 12
# Every view numbers the steps itself.
_LIST_MARK = re.compile(r"(?i)^\s*(?:\d{1,2}[.)]|step \d{1,2}[.:)]|[-*•])\s+")
_REMOVED = "[citation removed]"


def verify(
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
        marked, warnings = _warn(text, evidence)
        warned.append(marked)
        flags += warnings
    confidence, doubts = _check_confidence(claim, cited, shown, evidence, flags)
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


def _warn(advice: str, evidence: Evidence) -> tuple[str, list[Flag]]:
    """The warning goes into the text as well, so that no client can show the advice bare."""
    repeated = repeated_failures(advice, evidence.relevant, evidence.seen.service)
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


def _check_confidence(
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
    followed = [p for p in proven if p in trusted or _follows(claim, p)]
    split = next(
        ((p, others) for p in followed or direct if (others := dissenters(p, direct))), None
    )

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


def _follows(claim: Claim, precedent: Precedent) -> bool:
    if same_cause(claim.likely_root_cause, explanation(precedent), precedent.service):
        return True
    return any(repeats(claim.recommended_fix, action) for action in _worked(precedent))
