"""How an answer speaks of past incidents. Code writes this, never a model."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from oncall_memory.diagnosis.models import Avoid
from oncall_memory.retrieval.document import describe_remedy
from oncall_memory.retrieval.models import Precedent
from oncall_memory.text.tokens import shorten

_SECTION = 400  # characters, from which a stated cause or fix is a whole section of a write-up
_QUOTED_TOKENS = 160
_GRADE_NAMES = {"direct_match": "direct match", "analogy": "analogy", "low": "possible match"}


class Fix(NamedTuple):
    """What a precedent offers as its fix, and on whose word."""

    precedent: Precedent
    action: str
    worked: bool = False
    quoted: bool = False  # a sentence of the write-up, which nobody has confirmed as the fix


def day(moment: datetime | None) -> str:
    return moment.date().isoformat() if moment else "undated"


def reference(precedent: Precedent) -> str:
    return f"{precedent.id} ({day(precedent.occurred_at)})"


def citing(cited: Sequence[Precedent]) -> str:
    return "; ".join(f"{p.id} ({day(p.occurred_at)}, {_GRADE_NAMES[p.grade]})" for p in cited)


def evidence_line(precedent: Precedent) -> str:
    where = f" on {precedent.service}" if precedent.service else ""
    parts = [f"{reference(precedent)}{where}: {shorten(precedent.title, 60)}"]
    if precedent.root_cause:
        parts.append(f"Cause: {shorten(precedent.root_cause, 120)}")
    elif cause := cause_of(precedent):
        parts.append(cause)
    parts += [describe_remedy(remedy, 60) for remedy in precedent.remedies[:5]]
    return " ".join(map(as_sentence, parts))


def cause_of(precedent: Precedent) -> str | None:
    """The stated cause, or else what the record offers towards one, under the name it gave it."""
    stated, found = precedent.root_cause, _sentences_on(precedent, "cause")
    if stated and (len(stated) <= _SECTION or not found):
        return as_sentence(shorten(stated, 300))
    if quoted := found or [e for e in precedent.excerpts if e in precedent.explanation][:2]:
        return write_up_says(quoted)
    if precedent.contributing_factors:
        factors = shorten(" ".join(precedent.contributing_factors), _QUOTED_TOKENS)
        return as_sentence(f"Contributing factors: {factors}")
    return None


def fixes_of(precedent: Precedent) -> list[Fix]:
    """Those that WORKED; failing that, what is merely recorded or what the write-up says."""
    if worked := precedent.worked:
        return [Fix(precedent, action, worked=True) for action in worked]
    found = [Fix(precedent, quote, quoted=True) for quote in _sentences_on(precedent, "fix")]
    tried = [remedy.action for remedy in precedent.remedies if not remedy.failed]
    # An importer makes a remedy of a whole section, which often tells the cause as well.
    sections = [a for a in tried if len(a) > _SECTION or a.partition("\n")[0] in precedent.write_up]
    recorded = [Fix(precedent, action) for action in tried if action not in sections]
    return recorded or found or [Fix(precedent, action, quoted=True) for action in sections[:1]]


def _sentences_on(precedent: Precedent, kind: str) -> list[str]:
    """The best finding of a kind, and the next unless it may as well be of the other kind."""
    found, other = precedent.found(kind), precedent.found("fix" if kind == "cause" else "cause")
    return found[:1] + [quote for quote in found[1:2] if quote not in other[:2]]


def describe_fixes(fixes: Sequence[Fix]) -> str:
    """Of one precedent. A write-up's best two sentences are given together."""
    if fixes[0].quoted:
        return write_up_says([fix.action for fix in fixes])
    return as_sentence(shorten(fixes[0].action, 300))


def write_up_says(quotes: Sequence[str]) -> str:
    return "The write-up says: " + " ".join(f"“{shorten(q, _QUOTED_TOKENS)}”" for q in quotes)


def failed_before(avoid: Avoid) -> str:
    """A remedy to avoid as a sentence without its full stop, no surer than what is known."""
    where = f"{avoid.incident_id} ({day(avoid.occurred_at)})"
    if avoid.unconfirmed and not avoid.today:
        return f"Possibly no help in {where}; the write-up says: “{shorten(avoid.action, 80)}”"
    action = shorten(avoid.action, 40).rstrip(".")
    if avoid.today and avoid.unconfirmed:
        return f"“{action}” did not help today, going by the report"
    result = "made things worse" if avoid.outcome == "MADE_WORSE" else "failed"
    if avoid.today:
        return f"“{action}” {result} today"
    return f"“{action}” {result} in {where}{', a possible match' if avoid.possible_match else ''}"


def as_sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?", "…", "”", "。")) else f"{text}."
