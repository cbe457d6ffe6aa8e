"""Quotes past incidents for an answer. Code writes these words, never a model."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from oncall_memory.diagnosis.models import Avoid
from oncall_memory.matching.language import is_pasted, tells_of_work_done
from oncall_memory.records.models import FindingKind
from oncall_memory.retrieval.models import Precedent
from oncall_memory.text.stemming import terms
from oncall_memory.text.tokens import estimate_tokens, shorten

_SECTION = 400  # characters, from which a stated cause or fix is a whole section of a write-up
_CAUSE_TOKENS, _FIX_TOKENS = 90, 70
_DATE = r"(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4})"
_ZONE = r"(?: ?(?:[AaPp][Mm]|Z|UTC|GMT|[A-Z]{1,2}[SDE]T)\b)*"
_CLOCK = rf"(?:{_DATE}[ T,]*\d\d?[:.]|~?\d\d?:)\d\d(?::\d\d)?(?!:?\d){_ZONE}"
# A timeline's clock or span of time, or a list's bullet, at the start of a line.
_LEADING_CLOCK = re.compile(
    rf"(?m)^[ *\[(•-]*(?:(?:At|Around) )?{_CLOCK}(?: ?[-–] ?{_CLOCK})?[ \t*\]):,|–—-]+|^ *[•*-] +"
)
_TIMED = re.compile(r"[^a-z]{0,20}\d[:.]\d\d")
_LINK = re.compile(r"https?://([^\s/]+)[^\s)]*")
_NEXT_BULLET = re.compile(r"(?<!:) • ")  # where a list has lost its line breaks
_REPEATED_SHARE = 0.6  # of a sentence's words, from which it only says another one again


class Fix(NamedTuple):
    """A past incident's fix, and whether it is known to have worked."""

    action: str
    worked: bool = False
    quoted: bool = False  # a sentence of the write-up, which nobody has confirmed as the fix


def day(moment: datetime | None) -> str:
    return moment.date().isoformat() if moment else "undated"


def plain_quote(quote: str) -> str:
    """Tidy a postmortem quotation: one line, no timestamp, short links, one bullet at most."""
    line = _without_clock(quote)
    return without_links(_NEXT_BULLET.split(line, maxsplit=1)[0].replace(": • ", ": "))


def without_links(text: str) -> str:
    """Cut each web address in the text to its host. One address can fill a whole line."""
    return _LINK.sub(r"\1", text)


def _repeats(sentence: str, said: Sequence[str]) -> bool:
    """Whether `sentence` has mostly the same words as one of the sentences in `said`."""
    own = set(terms(plain_quote(sentence)))
    others = (set(terms(plain_quote(other))) for other in said)
    return any(other <= own or len(own & other) >= _REPEATED_SHARE * len(own) for other in others)


def cause_quotes(precedent: Precedent) -> list[str]:
    """Pick up to two postmortem sentences that explain a past incident's cause.

    Returns none if the incident already has a short `root_cause`.
    """
    if precedent.root_cause and len(precedent.root_cause) <= _SECTION:
        return []
    explaining = [excerpt for excerpt in precedent.excerpts if excerpt in precedent.explanation]
    # The likeliest fix is no second sentence on the cause.
    found = _credible(precedent, "cause") or [q for q in explaining if not is_pasted(q)]
    said = [precedent.title, *precedent.found("fix")[:1]]
    return found[:1] + [q for q in found[1:2] if q not in said and not _repeats(q, found[:1])]


def cause_of(precedent: Precedent) -> str | None:
    """Return a past incident's root cause, or else a quotation or its contributing factors."""
    if quotes := cause_quotes(precedent):
        return _quoted(quotes, _CAUSE_TOKENS)
    if precedent.root_cause:
        return _stated(precedent.root_cause, _CAUSE_TOKENS)
    if factors := " ".join(precedent.contributing_factors):
        return _stated(f"Contributing factors: {factors}", _CAUSE_TOKENS)
    return None


def fixes_of(precedent: Precedent) -> list[Fix]:
    """List the fixes that worked in a past incident or, if none did, its likeliest ones."""
    if worked := precedent.worked:
        return [Fix(action, worked=True) for action in worked]
    # A fix names the things that its cause does, so only the very same sentence is a repeat.
    best = precedent.found("fix")[:1]
    failed = [remedy.action for remedy in precedent.remedies if remedy.failed]
    causes = cause_quotes(precedent) + [q for q in precedent.found("cause")[:2] if q not in best]
    found: list[Fix] = []
    for quote in _credible(precedent, "fix")[:2]:
        said = [fix.action for fix in found]
        if not (_overlaps(quote, causes) or quote in failed or _repeats(quote, said)):
            found.append(Fix(quote, quoted=True))
    tried = [remedy.action for remedy in precedent.remedies if not remedy.failed]
    # An importer makes a remedy of a whole section, which often tells the cause as well.
    sections = [a for a in tried if len(a) > _SECTION or a.partition("\n")[0] in precedent.write_up]
    recorded = [Fix(action) for action in tried if action not in sections]
    return (
        recorded
        or found
        or [Fix(action, quoted=True) for action in sections[:1] if not _overlaps(action, causes)]
    )


def describe_fixes(fixes: Sequence[Fix]) -> str:
    """Format a past incident's fixes as advice, marking any that are quoted or unverified."""
    if fixes[0].quoted:
        return _quoted([fix.action for fix in fixes], _FIX_TOKENS)
    if fixes[0].worked:
        return " ".join(_stated(fix.action, _FIX_TOKENS) for fix in fixes[:3])
    return f"{_stated(fixes[0].action, _FIX_TOKENS)} Nobody recorded whether this worked."


def failed_before(avoid: Avoid, *, named: bool = False) -> str:
    """Write a sentence, without a full stop, on which remedy failed and in which incident.

    With `named`, the incident's id is left out because the reader already knows it.
    """
    action = shorten(_without_clock(avoid.action), 40).rstrip(".")
    where = f"in {avoid.incident_id} ({day(avoid.occurred_at)})"
    where += ", a possible match" if avoid.possible_match else ""
    where = "today" if avoid.today else "then" if named else where
    if avoid.unconfirmed:
        source = "report" if avoid.today else "write-up"
        return f"“{action}” did not help {where}, going by the {source}"
    result = "made things worse" if avoid.outcome == "MADE_WORSE" else "failed"
    return f"“{action}” {result} {where}"


def as_sentence(text: str) -> str:
    """Add a full stop to the text, unless it has an ending."""
    return text if text.endswith((".", "!", "?", "…", "”", "。")) else f"{text}."


def _reads_as(kind: FindingKind, quote: str) -> bool:
    """Whether a quotation can serve as a cause or a fix. Pasted chat and alerts cannot."""
    is_done = tells_of_work_done(plain_quote(quote), timed=bool(_TIMED.match(quote)))
    return not is_pasted(quote) and (kind != "fix" or is_done)


def _credible(precedent: Precedent, kind: FindingKind) -> list[str]:
    """List a past incident's cause or fix sentences that are reliable enough to quote.

    The classifier picks a sentence even from a postmortem that states no cause or fix, so its picks
    are filtered.
    """
    return [
        finding.quote
        for finding in precedent.findings
        if finding.kind == kind and (finding.by == "model" or _reads_as(kind, finding.quote))
    ]


def _overlaps(text: str, others: Sequence[str]) -> bool:
    return any(text in other or other in text for other in others)


def _without_clock(text: str) -> str:
    return " ".join(_LEADING_CLOCK.sub("", text).split())


def _stated(text: str, tokens: int) -> str:
    return as_sentence(shorten(_without_clock(text), tokens))


def _quoted(quotes: Sequence[str], tokens: int) -> str:
    """Put the first quote in quotation marks, adding the second if both fit in `tokens`."""
    first, *others = (plain_quote(quote).strip('"“”') for quote in quotes[:2])
    others = [quote for quote in others if estimate_tokens(first + quote) <= tokens]
    return " ".join(f"“{quote}”" for quote in (shorten(first, tokens), *others))
