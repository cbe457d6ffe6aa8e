"""How an answer refers to past incidents. Code writes this, never a model."""

from collections.abc import Sequence

from oncall_memory.diagnosis.answer.prompt import day
from oncall_memory.diagnosis.model import Avoid, Precedent
from oncall_memory.diagnosis.retrieval import describe_remedy
from oncall_memory.text import shorten

_GRADE_NAMES = {"direct_match": "direct match", "analogy": "analogy", "low": "low relevance"}


def reference(precedent: Precedent) -> str:
    return f"{precedent.id} ({day(precedent.occurred_at)})"


def citing(cited: Sequence[Precedent]) -> str:
    return "; ".join(f"{p.id} ({day(p.occurred_at)}, {_GRADE_NAMES[p.grade]})" for p in cited)


def evidence_line(precedent: Precedent) -> str:
    where = f" on {precedent.service}" if precedent.service else ""
    parts = [f"{reference(precedent)}{where}: {shorten(precedent.title, 60)}"]
    if precedent.root_cause:
        parts.append(f"Cause: {shorten(precedent.root_cause, 120)}")
    elif account := account_of(precedent):
        parts.append(account)
    parts += [describe_remedy(remedy, 60) for remedy in precedent.remedies[:5]]
    return " ".join(map(as_sentence, parts))


def account_of(precedent: Precedent) -> str:
    """What a record with no stated cause has to say, under the name that it gave it."""
    if precedent.excerpts:
        quoted = [e for e in precedent.excerpts if e in precedent.explanation]
        return "Write-up: “" + " … ".join(quoted[:2] or precedent.excerpts[:1]) + "”"
    if precedent.contributing_factors:
        return f"Contributing factors: {shorten(' '.join(precedent.contributing_factors), 160)}"
    return ""


def failed_before(avoid: Avoid) -> str:
    result = "made things worse" if avoid.outcome == "MADE_WORSE" else "failed"
    action = shorten(avoid.action, 40).rstrip(".")
    return f"“{action}” {result} in {avoid.incident_id} ({day(avoid.occurred_at)})"


def as_sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?", "…", "”")) else f"{text}."
