"""What speaks against a precedent: today's report, the model's reading, or another precedent."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from oncall_memory.diagnosis.answer.claim import Claim, ClaimedReading, named_in
from oncall_memory.diagnosis.answer.sources import is_quoted_from
from oncall_memory.diagnosis.models import Evidence
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.fitted import NO, YES, Judgement
from oncall_memory.matching.profile import telling_terms
from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident, Observation
from oncall_memory.records.names import category_key
from oncall_memory.retrieval.models import Precedent, Reading
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS, digest_logs
from oncall_memory.text.signature import extract_signature
from oncall_memory.text.stemming import sentences
from oncall_memory.text.tokens import shorten

_LINE_TOKENS = 70
_LONGEST = 20_000
_ACCOUNTED_FOR = 0.6  # the share of a line's words that a record must hold
_TIMESTAMP = re.compile(r"^\[?\d{4}-\d\d-\d\d[T ][\d:.,+Z-]+\]?\s+")
_SEVERE = re.compile(r"(?i)\b(?:error|fatal|panic|crit(?:ical)?)\b")


class Conflict(NamedTuple):
    quote: str  # from today's report
    message: str
    contradicts: bool  # the precedent showed something else, and is not merely silent on it


def telling_lines(logs: str) -> list[str]:
    """The lines that name a failure, or else the severe ones."""
    lines = digest_logs(logs, REMEMBERED_LOG_TOKENS).text.splitlines() if logs else []
    lines = [_TIMESTAMP.sub("", line) for line in lines]
    return [line for line in lines if _failures_in(line)] or list(filter(_SEVERE.search, lines))


def report_lines(seen: Observation) -> list[str]:
    """What a precedent should account for: the telling log lines, or the failures named."""
    told = sentences("\n".join([seen.title, *seen.symptoms, seen.description])[:_LONGEST])
    return telling_lines(seen.logs) or [line for line in told if _failures_in(line)]


def conflict_with(precedent: Precedent, evidence: Evidence) -> Conflict | None:
    """A line of today's report that the model found against it, or that its record cannot explain.

    A record may simply have left the line out, so this lowers confidence and never the grade.
    """
    if precedent.reading and (quote := precedent.reading.conflicts):
        message = (
            f"Today's report says “{quote}”, which the model finds at odds with {precedent.id}."
        )
        return Conflict(quote, message, contradicts=True)
    logged = telling_lines(precedent.logs)
    parts = [precedent.title, precedent.summary, *precedent.symptoms, *logged]
    parts = ["\n".join([*parts, precedent.explanation]), precedent.write_up[:_LONGEST]]
    named = {failure for part in parts for failure in _failures_in(part)}
    words = set(telling_terms("\n".join(parts)))
    lines = evidence.telling_lines
    if not lines or any(_accounted_for(line, named, words) for line in lines):
        return None
    if not logged and not (evidence.seen.logs and _failures_in(lines[0])):
        return None  # there is nothing firm on either side to compare
    quote = shorten(lines[-1].strip(), _LINE_TOKENS)
    then = (
        f"had “{shorten(logged[-1].strip(), _LINE_TOKENS)}”"
        if logged
        else "records nothing like it"
    )
    message = f"Today's report has “{quote}”; {precedent.id} {then}."
    return Conflict(quote, message, contradicts=bool(logged))


async def apply_readings(
    claim: Claim, evidence: Evidence, shown: Sequence[Precedent], report: str
) -> Evidence:
    """Move each judgement one step towards the model's, if it quotes `report` in support.

    One step, since a small model calls anything the same. A person's feedback is never moved.
    """
    readings = {
        precedent.id: _checked(claimed, report, evidence.seen.service)
        for claimed in claim.readings
        for precedent in named_in(claimed.id, shown)[:1]
    }
    same = [p for p in shown if p.id in readings and readings[p.id].verdict == "same"]
    # To call failures with different causes all the same one is to be sure of none.
    undecided = bool(same) and not all(j.possible for j in await share_cause(same[0], same))
    if undecided:
        readings |= {p.id: readings[p.id].model_copy(update={"verdict": "possibly"}) for p in same}
    read = {p.id: _regraded(p, readings[p.id]) for p in shown if p.id in readings}
    lists = ("precedents", "context", "checked_against")
    return evidence.model_copy(
        update={name: [read.get(p.id, p) for p in getattr(evidence, name)] for name in lists}
    )


async def share_cause(one: Precedent, others: Sequence[Precedent]) -> list[Judgement]:
    """Whether each gives the cause of `one`. People's labels and links count before its words."""
    pairs = [CausePair(one.explanation, other.explanation, one.service) for other in others]
    judged = await same_cause(pairs)
    problems = Problems(
        Incident.model_construct(id=p.id, title=p.title, duplicate_of=p.duplicate_of, group=p.group)
        for p in (one, *others)
    )
    for at, other in enumerate(others):
        if len({category_key(one.category), category_key(other.category)} - {None}) > 1:
            judged[at] = NO
        elif problems.same(one.id, other.id):
            judged[at] = YES
    return judged


async def dissenters(one: Precedent, precedents: Sequence[Precedent]) -> list[Precedent]:
    """The direct matches that give, or may give, another cause than `one`."""
    direct = [precedent for precedent in precedents if precedent.grade == "direct_match"]
    return [
        other
        for other, same in zip(direct, await share_cause(one, direct), strict=True)
        if not same.possible or (not same.sure and one.explanation and other.explanation)
    ]


def _failures_in(text: str) -> set[str]:
    """A status says only that a request failed, so it explains nothing."""
    return {name for name in extract_signature(text).identifiers if not name.startswith("HTTP ")}


def _accounted_for(line: str, named: set[str], words: set[str]) -> bool:
    if failures := _failures_in(line):
        return not failures.isdisjoint(named)
    own = {term for term in telling_terms(_SEVERE.sub("", line)) if not term[0].isdigit()}
    return len(own & words) >= _ACCOUNTED_FOR * len(own)


def _checked(claimed: ClaimedReading, report: str, service: str | None) -> Reading:
    def kept(quote: str) -> str | None:
        quote = quote.strip(' \n"“”')
        real = telling_terms(quote, service) and is_quoted_from(quote, report)
        return shorten(quote, _LINE_TOKENS) if real else None

    agrees, conflicts = kept(claimed.agrees), kept(claimed.conflicts)
    if agrees == conflicts:  # the same words cannot speak both for and against
        agrees = conflicts = None
    return Reading(verdict=claimed.verdict, agrees=agrees, conflicts=conflicts)


def _regraded(precedent: Precedent, reading: Reading) -> Precedent:
    was, reason = precedent.same_failure, None
    now = was
    if precedent.feedback is None and reading.confirms and was != "yes":
        now = "yes" if was == "maybe" else "maybe"
        reason = f"Raised by the model, for today's “{reading.agrees}”"
    elif precedent.feedback is None and reading.conflicts and reading.verdict != "same":
        now = "maybe" if was == "yes" else "no" if reading.verdict == "different" else was
        reason = f"Lowered by the model, for today's “{reading.conflicts}”" if now != was else None
    grade = "low" if now != "yes" else "direct_match" if precedent.same_service else "analogy"
    reasons = [*precedent.reasons, reason] if reason else precedent.reasons
    changed = {"same_failure": now, "grade": grade, "reading": reading, "reasons": reasons}
    return precedent.model_copy(update=changed)
