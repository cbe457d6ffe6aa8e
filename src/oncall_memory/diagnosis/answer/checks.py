"""Checks the facts in a model's reply: its ids, quotations, specifics and failed remedies.

What the reply means is the model's to judge, and is never overruled here.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oncall_memory.diagnosis.answer.causes import (
    analogy_note,
    is_history_of,
    on_another_service,
    recommendation,
)
from oncall_memory.diagnosis.answer.claim import Claim, ClaimedLead, ClaimedReading
from oncall_memory.diagnosis.answer.prompt import DiagnosisRequest
from oncall_memory.diagnosis.answer.remedies import Repeat, repeated_failures, warn
from oncall_memory.diagnosis.answer.sources import invented_quotations, is_quoted_from, unsupported
from oncall_memory.diagnosis.models import (
    MOST_CAUSES,
    Cause,
    Confidence,
    Evidence,
    Flag,
    Recommendation,
)
from oncall_memory.masking.secrets import mask
from oncall_memory.matching.profile import telling_terms
from oncall_memory.records.models import Observation
from oncall_memory.retrieval.models import Precedent, Reading
from oncall_memory.text.tokens import shorten

_MOST_STEPS = 12
_QUOTATION_TOKENS = 70
_LIST_MARK = re.compile(r"(?i)^\s*(?:\d{1,2}[.)]|step \d{1,2}[.:)]|[-*•])\s+")
_LEVELS: tuple[Confidence, ...] = ("low", "medium", "high")
_JUDGEMENTS = {"same": "yes", "possibly": "maybe", "different": "no"}


class Ceiling(NamedTuple):
    """An upper limit on a diagnosis's confidence, with the reason for it."""

    confidence: Confidence
    why: str


async def verify(
    claim: Claim, evidence: Evidence, request: DiagnosisRequest
) -> tuple[Recommendation, Evidence]:
    """Check a model's diagnosis for invented facts and for advice that has failed before.

    Returns the checked answer, and the evidence with the model's grade of each past incident.
    """
    # A reading never silences a warning: what failed in a match counts, whatever the model says.
    matched = {precedent.id for precedent in evidence.relevant}
    evidence = _with_readings(claim, evidence, request)
    checker = _Checker(evidence, request)
    first = ClaimedLead(
        cause=claim.likely_root_cause,
        check=claim.check,
        fix=claim.recommended_fix,
        citations=claim.citations,
    )
    claimed = _distinct([first, *claim.leads], evidence)
    cited = [checker.cited(one.citations) for one in claimed]
    matched |= {p.id for p in evidence.relevant} | {p.id for each in cited for p in each}
    checker.warned_of = [precedent for precedent in evidence.context if precedent.id in matched]

    causes = [
        await checker.cause(one, cited[at], is_first=not at) for at, one in enumerate(claimed)
    ]
    stands = claimed[0] is first  # or else it was ruled out, and its steps go with it
    steps = [_LIST_MARK.sub("", step) for step in claim.runbook if stands]  # views number them
    runbook = [await checker.advice(step) for step in steps[:_MOST_STEPS] if step.strip()]

    confidence: Confidence = claim.confidence
    ceilings = [*checker.ceilings(claimed[0]), *_citation_ceilings(cited[0], evidence.seen)]
    if not stands or _is_ruled_out(first, evidence):
        ceilings.append(Ceiling("low", "the model's first cause was ruled out"))
    lowest = min(ceilings, key=lambda ceiling: _LEVELS.index(ceiling.confidence), default=None)
    if lowest and _LEVELS.index(lowest.confidence) < _LEVELS.index(confidence):
        message = f"Confidence was lowered from {confidence}: {lowest.why}."
        checker.flags.append(Flag(kind="confidence_lowered", subject=confidence, message=message))
        confidence = lowest.confidence
    answer = recommendation(
        causes[0],
        causes[1:],
        evidence,
        runbook=runbook,
        confidence=confidence,
        model_confidence=claim.confidence,
        answered_by="model",
        flags=list(dict.fromkeys(checker.flags)),
        category=getattr(claim, "category", None),
    )
    return answer, evidence


class _Checker:
    """Checks one model reply against its prompt, and collects the faults found in `flags`."""

    def __init__(self, evidence: Evidence, request: DiagnosisRequest) -> None:
        self.flags: list[Flag] = []
        self.warned_of: list[Precedent] = []  # whose failed remedies no advice may repeat unwarned
        self._evidence = evidence
        self._shown = evidence.context[: len(request.shown)]
        # A reflection is a model's words, so it supports nothing.
        self._sources = request.prompt.text.partition("<reflection>")[0]
        self._invented: list[str] = []
        self._repeats: dict[str, list[Repeat]] = {}

    def cited(self, names: Sequence[str]) -> list[Precedent]:
        """Look up the past incidents that the model cited, and flag any invented id."""
        found: dict[str, Precedent] = {}
        for name in filter(None, (mask(name.strip()) for name in names)):
            named = _named_in(name, self._shown)
            found |= {precedent.id: precedent for precedent in named}
            if not named:
                self._invented.append(name)
                message = (
                    f"The citation “{name}” was removed: the model was given no such incident."
                )
                self.flags.append(Flag(kind="invented_citation", subject=name, message=message))
        return list(found.values())

    async def cause(
        self, claimed: ClaimedLead, cited: Sequence[Precedent], *, is_first: bool
    ) -> Cause:
        """Check a cause that the model proposed, and return it cleaned up for display."""
        cause = self._cleaned(claimed.cause)
        self.flags += self._unsourced(cause, is_advice=False, strict=is_first)
        against = analogy_note(cited, self._evidence.seen)
        if _is_ruled_out(claimed, self._evidence):
            against = "It was ruled out today."
        return Cause(
            cause=cause,
            check=self._cleaned(claimed.check) or None,
            fix=await self.advice(claimed.fix) or None,
            against=against,
            citations=[precedent.id for precedent in cited],
        )

    async def advice(self, claimed: str) -> str:
        """Return the model's suggested fix or step, with a warning if it has failed before."""
        text = self._cleaned(claimed)
        self._repeats[claimed] = await repeated_failures(text, self._evidence, self.warned_of)
        warned, flags = warn(text, self._repeats[claimed])
        self.flags += [*self._unsourced(text, is_advice=True), *flags]
        return warned

    def ceilings(self, first: ClaimedLead) -> Iterator[Ceiling]:
        """Yield a confidence cap for each flaw in the model's top cause, like a made-up quote."""
        if self._invented:
            yield Ceiling("medium", "the model invented a citation")
        for flag in self._unsourced(self._cleaned(first.cause), is_advice=False, strict=True):
            if flag.kind == "invented_quotation":
                yield Ceiling("low", "the cause quotes words that are in no input")
            else:
                yield Ceiling("medium", "the cause names something that is in no input")
        for avoid, same in self._repeats[first.fix]:
            failed = "has failed" if same.sure else "may have failed"
            if avoid.today:
                yield Ceiling("low" if same.sure else "medium", f"the fix {failed} today")
            elif not avoid.possible_match:
                yield Ceiling("medium", f"the fix {failed} before")

    def _cleaned(self, text: str) -> str:
        """Mask secrets in the model's text, and remove the incident ids that it invented."""
        text = mask(text.strip())
        for name in self._invented:
            is_id = re.search(r"\d", name) and re.search(r"[^\W\d]", name)
            if is_id and not _whole_name_pattern(name).search(self._sources):
                text = _whole_name_pattern(name).sub("[citation removed]", text)
        return text

    def _unsourced(self, text: str, *, is_advice: bool, strict: bool = False) -> Iterator[Flag]:
        """Flag quotations, names and numbers in the model's text that its prompt lacks.

        Unless `strict`, only names with a digit (hosts, versions, tickets) are flagged, since most
        others are settings of well-known software.
        """
        said = "“{}” is in neither the report nor the past incidents.".format
        for quotation in invented_quotations(text, self._sources, of_logs=is_advice):
            yield Flag(kind="invented_quotation", subject=quotation, message=said(quotation))
        for name in unsupported(text, self._sources, counts=not is_advice):
            if strict or re.search(r"\d", name):
                yield Flag(kind="unsupported_specific", subject=name, message=said(name))


def _citation_ceilings(cited: Sequence[Precedent], seen: Observation) -> Iterator[Ceiling]:
    """Cap confidence at medium unless a cited incident had this failure on this service."""
    same = [precedent for precedent in cited if precedent.reading and precedent.reading.confirms]
    if not same:
        yield Ceiling("medium", "no cited incident is shown to be the same failure")
    elif not any(is_history_of(precedent, seen.service) for precedent in same):
        yield Ceiling("medium", f"no cited incident is of {seen.service}")


def _distinct(claimed: Sequence[ClaimedLead], evidence: Evidence) -> list[ClaimedLead]:
    """Keep up to three of the model's causes, dropping repeats and, if possible, ruled-out ones."""
    by_text: dict[str, ClaimedLead] = {}
    for one in claimed:
        by_text.setdefault(one.cause.strip(" .\n").casefold(), one)
    stated = [one for text, one in by_text.items() if text] or [claimed[0]]
    return ([one for one in stated if not _is_ruled_out(one, evidence)] or stated)[:MOST_CAUSES]


def _is_ruled_out(claimed: ClaimedLead, evidence: Evidence) -> bool:
    """Whether the cause repeats, word for word, one that a person ruled out."""
    ruled_out = [one.cause for one in evidence.situation.ruled_out if one.cause]
    return any(is_quoted_from(claimed.cause, cause) for cause in ruled_out)


def _with_readings(claim: Claim, evidence: Evidence, request: DiagnosisRequest) -> Evidence:
    """Add to the evidence the model's opinion on whether each past incident matches."""
    seen, shown = evidence.seen, evidence.context[: len(request.shown)]
    read = {
        precedent.id: _regraded(precedent, _reading(claimed, request.report, seen.service), seen)
        for claimed in claim.readings
        for precedent in _named_in(claimed.id, shown)[:1]
    }
    lists = ("precedents", "context")
    return evidence.model_copy(
        update={name: [read.get(p.id, p) for p in getattr(evidence, name)] for name in lists}
    )


def _reading(claimed: ClaimedReading, report: str, service: str | None) -> Reading:
    """Copy a model's opinion of a past incident, dropping quotations that the report lacks."""

    def checked(quotation: str) -> str | None:
        quotation = quotation.strip(' \n"“”')
        is_real = telling_terms(quotation, service) and is_quoted_from(quotation, report)
        return shorten(quotation, _QUOTATION_TOKENS) if is_real else None

    agrees, conflicts = checked(claimed.agrees), checked(claimed.conflicts)
    if agrees == conflicts:  # the same words cannot speak both for and against
        agrees = conflicts = None
    return Reading(verdict=claimed.verdict, agrees=agrees, conflicts=conflicts)


def _regraded(precedent: Precedent, reading: Reading, seen: Observation) -> Precedent:
    """Update whether a past incident matches the report, using the model's opinion of it.

    The opinion counts only if it quotes the report, and never overrides a person's feedback.
    """
    changed: dict[str, object] = {"reading": reading}
    grounds = {"same": reading.agrees, "different": reading.conflicts}
    quotation = grounds.get(reading.verdict, reading.conflicts or reading.agrees)
    judged = _JUDGEMENTS[reading.verdict]
    if quotation and precedent.feedback is None and judged != precedent.same_failure:
        match = "analogy" if on_another_service(precedent, seen) else "direct_match"
        reason = f"The model judges it “{reading.verdict}”, for today's “{quotation}”"
        changed |= {
            "same_failure": judged,
            "grade": match if judged == "yes" else "low",
            "reasons": [*precedent.reasons, reason],
        }
    return precedent.model_copy(update=changed)


def _named_in(name: str, shown: Sequence[Precedent]) -> list[Precedent]:
    """Find the past incidents that a citation such as "[INC-7]" or "inc-7 (May)" refers to."""
    exact = [precedent for precedent in shown if precedent.id == name.strip()]
    return exact or [
        precedent for precedent in shown if _whole_name_pattern(precedent.id).search(name)
    ]


def _whole_name_pattern(name: str) -> re.Pattern[str]:
    """Make a pattern that finds the name in any case, but not as part of a longer one."""
    return re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE)
