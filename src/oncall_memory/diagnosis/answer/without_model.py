"""Answers with no model: one cause for each past incident that is, or may be, this failure."""

import re
from collections.abc import Sequence

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.answer.causes import (
    analogy_note,
    is_history_of,
    on_another_service,
    recommendation,
    share_cause,
)
from oncall_memory.diagnosis.answer.remedies import repeated_failures, untried_fixes, warn
from oncall_memory.diagnosis.models import (
    MOST_CAUSES,
    Cause,
    Confidence,
    Evidence,
    Flag,
    Recommendation,
)
from oncall_memory.matching.failures.probability import CERTAIN
from oncall_memory.matching.profile import telling_terms
from oncall_memory.records.models import Observation
from oncall_memory.records.names import label_for
from oncall_memory.retrieval.models import Precedent
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS, digest_logs
from oncall_memory.text.signature import extract_signature
from oncall_memory.text.tokens import shorten

_MOST_CANDIDATES = 12
_MOST_CITED = 3  # for one cause
_LINE_TOKENS = 60
_LONGEST = 20_000  # characters of a text that are read
_TIMESTAMP = re.compile(r"^\[?\d{4}-\d\d-\d\d[T ][\d:.,+Z-]+\]?\s+")
_SEVERE = re.compile(r"(?i)\b(?:error|fatal|panic|crit(?:ical)?)\b")


class _Candidate:
    """A possible cause: the past incidents that share it, and their fixes still worth trying."""

    def __init__(self, precedent: Precedent, fixes: list[citing.Fix], today: list[str]) -> None:
        self.main = precedent
        self.precedents = [precedent]
        self.fixes = fixes  # those that have not failed today
        self.spent = bool(citing.fixes_of(precedent)) and not fixes
        self.conflict = _unexplained(precedent, today)


async def from_precedents(
    evidence: Evidence, matches: Sequence[Precedent], today: list[str]
) -> Recommendation:
    """Build a diagnosis from similar past incidents, without a language model.

    The top cause comes from `matches`, the incidents judged to be the same failure, unless all were
    ruled out or their fixes failed. `today` holds the error lines of the new report's log.
    """
    sure = {precedent.id for precedent in matches}
    leads = [precedent for precedent in evidence.relevant if precedent.id not in sure]
    ranked = sorted(
        matches,
        key=lambda p: (not p.feedback, on_another_service(p, evidence.seen), -(p.probability or 0)),
    )
    candidates = await _candidates([*ranked, *leads], evidence, today)
    chosen = sorted(candidates, key=lambda candidate: candidate.spent)[:MOST_CAUSES]
    causes, flags = [], list[Flag]()
    has_first = bool(matches and chosen) and not chosen[0].spent
    for at, candidate in enumerate(chosen):
        # A lead may be another failure, so what failed in the matches says nothing of its fix.
        warned_of = matches if has_first and not at else []
        cause, warnings = await _cause(candidate, evidence, warned_of, today)
        causes.append(cause)
        flags += warnings
    fields = {"answered_by": "precedents", "flags": flags}
    if not has_first:
        runbooks = (f"Follow your runbook “{shorten(r.title, 40)}”." for r in evidence.runbooks)
        why = _nothing_fits(evidence, matched=bool(matches), leads=bool(causes))
        nothing = Cause(cause=why, fix=next(runbooks, None))
        return recommendation(nothing, causes, evidence, confidence="low", **fields)
    return recommendation(
        causes[0],
        causes[1:],
        evidence,
        confidence=_confidence(chosen, causes[0], evidence),
        category=label_for(chosen[0].main.category, evidence.labels),
        **fields,
    )


def failure_lines(logs: str) -> list[str]:
    """Pick the log lines that name a failure, or else the severe ones, without timestamps."""
    lines = digest_logs(logs, REMEMBERED_LOG_TOKENS).text.splitlines() if logs else []
    lines = [_TIMESTAMP.sub("", line).strip() for line in lines]
    return [line for line in lines if _failures_in(line)] or list(filter(_SEVERE.search, lines))


async def _candidates(
    precedents: Sequence[Precedent], evidence: Evidence, today: list[str]
) -> list[_Candidate]:
    """Group past incidents by cause, leaving out the causes that a person ruled out."""
    ruled_out = {id for cause in evidence.situation.ruled_out for id in cause.citations}
    found: list[_Candidate] = []
    for precedent in precedents[:_MOST_CANDIDATES]:
        new = _Candidate(precedent, await untried_fixes(precedent, evidence), today)
        # Sentences that were only picked from write-ups are too loose to stand for one another.
        stated = [one for one in found if one.main.root_cause and precedent.root_cause]
        judged = await share_cause(precedent, [one.main for one in stated])
        if twins := [one for one, same in zip(stated, judged, strict=True) if same.sure]:
            twin = twins[0]
            twin.precedents.append(precedent)
            if new.fixes and not any(fix.worked for fix in twin.fixes) and not twin.spent:
                twin.fixes = new.fixes if new.fixes[0].worked else twin.fixes or new.fixes
        else:
            found.append(new)
    found = [one for one in found if ruled_out.isdisjoint(p.id for p in one.precedents)]
    # One that tells neither a cause nor a fix is worth a card only as the sole match. A write-up
    # whose findings are not fit to quote may still be the one to read.
    told = [
        one for one in found if citing.cause_of(one.main) or one.fixes or one.main.found("cause")
    ]
    return told or found[:1]


async def _cause(
    candidate: _Candidate, evidence: Evidence, warned_of: Sequence[Precedent], today: list[str]
) -> tuple[Cause, list[Flag]]:
    """Turn past incidents that share a root cause into one suggested cause, check and fix.

    Also returns warnings if the fix failed in this incident or in the `warned_of` incidents.
    `today` holds the error lines of the new report's log.
    """
    fix, flags = None, list[Flag]()
    if candidate.fixes:
        fix = citing.describe_fixes(candidate.fixes)
        actions = "\n".join(one.action for one in candidate.fixes)
        fix, flags = warn(fix, await repeated_failures(actions, evidence, warned_of))
    # An analogy adds nothing to a cause that the service's own history has.
    own = [p for p in candidate.precedents if not on_another_service(p, evidence.seen)]
    cited = (own or candidate.precedents)[:_MOST_CITED]
    against = [
        "What fixed it has failed today." if candidate.spent else None,
        candidate.conflict and f"It records nothing like today's “{candidate.conflict}”.",
        analogy_note(cited, evidence.seen),
    ]
    cause = Cause(
        cause=citing.cause_of(candidate.main) or "Its record states no cause.",
        check=_check(candidate.main, evidence.seen, today),
        fix=fix,
        against=" ".join(filter(None, against)) or None,
        citations=[precedent.id for precedent in cited],
    )
    return cause, flags


def _confidence(chosen: Sequence[_Candidate], cause: Cause, evidence: Evidence) -> Confidence:
    """Rate the confidence of a diagnosis made without a model as low, medium or high.

    High needs a near-certain match on the same service, whose fix is recorded as having worked.
    """
    first, main = chosen[0], chosen[0].main
    certain = main.feedback or (main.probability or 0) >= CERTAIN
    contradicted = first.conflict and failure_lines(main.logs)
    if main.same_failure != "yes" or contradicted or not citing.cause_of(main):
        return "low"
    if on_another_service(main, evidence.seen) and not certain:
        return "low"
    rivals = [one for one in chosen[1:] if one.main.grade == "direct_match" and not one.spent]
    here = main.grade == "direct_match" and is_history_of(main, evidence.seen.service)
    proven = here and main.root_cause and any(fix.worked for fix in first.fixes)
    unwarned = cause.fix == citing.describe_fixes(first.fixes) if first.fixes else False
    return "high" if certain and proven and unwarned and not (rivals or cause.against) else "medium"


def _nothing_fits(evidence: Evidence, *, matched: bool, leads: bool) -> str:
    """Write the sentence that explains why the history suggests no likely cause."""
    if matched or (evidence.relevant and not leads):
        return "What the history offers has failed or been ruled out today."
    if leads:
        return "No past incident is clearly this failure, though some come near."
    if not evidence.memory_size:
        return "The history is empty, so there is nothing to go on."
    return "No past incident resembles this one."


def _check(precedent: Precedent, seen: Observation, today: list[str]) -> str | None:
    """Suggest how to confirm a past incident's cause: a log line or symptom to look for.

    It picks one that the new report and its error lines (`today`) do not already show.
    """
    told = [seen.title, *seen.symptoms, seen.description[:_LONGEST], *today]
    known = set(telling_terms("\n".join(told)))
    of_the_cause = set(telling_terms(precedent.explanation[:_LONGEST], precedent.service)) - known

    def new_words(sign: str) -> float:
        words = set(telling_terms(sign, precedent.service))
        return len(words - known) / max(3, len(words))

    # Most symptoms tell of the damage, which any cause would do; a write-up's tell its story.
    symptoms = [
        symptom
        for symptom in precedent.symptoms[:20]
        if len(of_the_cause & {*telling_terms(symptom)}) > 1 and not precedent.write_up
    ]
    for signs, wording in (
        (failure_lines(precedent.logs), "Look in the logs for “{}”"),
        (symptoms, "See whether this holds now too: “{}”"),
    ):
        if signs and new_words(sign := max(signs, key=new_words)) >= 0.5:
            return wording.format(shorten(sign, _LINE_TOKENS))
    return None


def _unexplained(precedent: Precedent, today: Sequence[str]) -> str | None:
    """Return an error line from the new report if the past incident had none of its errors."""
    lines = [line for line in today if _failures_in(line)]
    parts = [precedent.title, precedent.summary, *precedent.symptoms, precedent.explanation]
    parts = ["\n".join([*parts, *failure_lines(precedent.logs)]), precedent.write_up[:_LONGEST]]
    recorded = {failure for part in parts if lines for failure in _failures_in(part)}
    if lines and all(recorded.isdisjoint(_failures_in(line)) for line in lines):
        return shorten(lines[-1], _LINE_TOKENS)
    return None


def _failures_in(text: str) -> set[str]:
    """Find the errors that a text names. An HTTP status is left out, since it explains nothing."""
    return {name for name in extract_signature(text).identifiers if not name.startswith("HTTP ")}
