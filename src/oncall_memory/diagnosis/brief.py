"""Shortens answers for an agent's context: the answer first, and about 2,000 tokens in all."""

from typing import Any

from oncall_memory.diagnosis.answer.citing import cause_of, describe_fixes, fixes_of
from oncall_memory.diagnosis.models import Comparison, Diagnosis, Recommendation
from oncall_memory.diagnosis.outline import first_steps, nearest
from oncall_memory.retrieval.models import Precedent, Recall
from oncall_memory.text.tokens import shorten

_MOST_ITEMS = 5
_TEXT_TOKENS = 60
_SHORTENED = ("title", "action", "note", "summary", "root_cause", "reasons")
_NAMING = {"id", "title", "service", "occurred_at", "source_url"}
_GRADING = {"grade", "same_failure", "probability"}
# Its past incident is among the precedents.
_OF_A_LEAD: Any = {"__all__": _NAMING | {"probability"}}
# What a saved diagnosis adds: its link, and how it differs from the last.
_AS_THEY_ARE = {"id", "created_at", "since_last", "notes", "recalled_by", "memory_size"}


def brief_answer(found: Diagnosis | Comparison) -> dict[str, Any]:
    """Summarise a diagnosis, or a pair with and without memory, as compact JSON for an agent."""
    if isinstance(found, Comparison):
        answer = found.with_memory
        reply: dict[str, Any] = {
            "contrast_summary": found.contrast_summary,
            "with_memory": _answer(answer),
            "without_memory": _answer(found.without_memory),
        }
    else:
        answer = found.fallback or found.recommendation
        fallback = found.fallback and _answer(found.fallback)
        reply = {"recommendation": _answer(found.recommendation), "fallback": fallback}
    named = [p for p in found.precedents if p.id in answer.incident_ids]
    named += nearest(answer, found.precedents)
    return reply | {
        "precedents": [_cut(p.model_dump(mode="json", include=_NAMING | _GRADING)) for p in named],
        "changes": _cut([change.model_dump(mode="json") for change in found.changes]),
        "runbooks": [
            first_steps(runbook).model_dump(mode="json") for runbook in found.runbooks[:1]
        ],
        **found.model_dump(mode="json", include=_AS_THEY_ARE),
    }


def brief_recall(found: Recall) -> dict[str, Any]:
    """Shorten a search result to the top few past incidents, with their causes and remedies."""
    precedents = [_precedent(precedent) for precedent in found.precedents[:_MOST_ITEMS]]
    return {"precedents": precedents, **found.model_dump(mode="json", include=_AS_THEY_ARE)}


def _answer(answer: Recommendation) -> dict[str, Any]:
    told = answer.model_dump(mode="json", exclude={"leads": _OF_A_LEAD})
    for cause in (told, *told["leads"]):
        cause["avoid"] = _cut(cause["avoid"])
    return told | {"flags": told["flags"][:_MOST_ITEMS]}


def _precedent(precedent: Precedent) -> dict[str, Any]:
    fields = _NAMING | _GRADING | {"root_cause", "remedies", "reasons"}
    told: dict[str, Any] = _cut(precedent.model_dump(mode="json", include=fields))
    if not precedent.root_cause:
        told["possibly_the_cause"] = cause_of(precedent)
    if (fixes := fixes_of(precedent)) and fixes[0].quoted:
        told["possibly_the_fix"] = describe_fixes(fixes)
    return told


def _cut(value: Any, name: str = "") -> Any:
    """Copy a value with its lists cut to their first items, and its long texts shortened."""
    if isinstance(value, dict):
        return {key: _cut(part, key) for key, part in value.items()}
    if isinstance(value, list):
        return [_cut(item, name) for item in value[:_MOST_ITEMS]]
    return shorten(value, _TEXT_TOKENS) if value and name in _SHORTENED else value
