"""Builds a diagnosis from possible causes, which come from a model or from past incidents."""

from collections.abc import Sequence
from typing import Any

from oncall_memory.diagnosis.answer.remedies import failed_in
from oncall_memory.diagnosis.answer.sources import is_quoted_from
from oncall_memory.diagnosis.models import Avoid, Cause, Evidence, Lead, Recommendation
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.fitted import NO, YES, Judgement
from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident, Observation
from oncall_memory.records.names import category_key
from oncall_memory.retrieval.models import Precedent

_DESCRIBING = ("probability", "title", "service", "occurred_at", "source_url")


def recommendation(
    first: Cause, others: Sequence[Cause], evidence: Evidence, **fields: Any
) -> Recommendation:
    """Build a diagnosis's answer from its likeliest cause and the alternative causes.

    Each failed remedy is listed once, under the cause whose past incidents recorded it. `fields`
    are the answer's other fields.
    """
    by_id = {precedent.id: precedent for precedent in evidence.context}
    behind_leads = {id for cause in others for id in cause.citations}
    matches = [p.id for p in evidence.matches if p.id not in behind_leads]
    listed = {avoid.action.casefold() for avoid in evidence.failed_today}

    def not_yet_listed(ids: Sequence[str]) -> list[Avoid]:
        failed = failed_in(by_id[id] for id in dict.fromkeys(ids))
        found = [avoid for avoid in failed if avoid.action.casefold() not in listed]
        listed.update(avoid.action.casefold() for avoid in found)
        return found

    avoid = not_yet_listed([*first.citations, *matches])
    leads = [
        Lead(
            **dict(cause) | {"avoid": not_yet_listed(cause.citations)},
            **{
                name: getattr(by_id[id], name) for id in cause.citations[:1] for name in _DESCRIBING
            },
            incident_id=next(iter(cause.citations), None),
        )
        for cause in others
    ]
    return Recommendation(
        likely_root_cause=first.cause or "",
        check=first.check,
        recommended_fix=first.fix or "",
        against=first.against,
        citations=first.citations,
        avoid=evidence.failed_today + avoid,
        leads=leads,
        **fields,
    )


def on_another_service(precedent: Precedent, seen: Observation) -> bool:
    """Whether a past incident and the new report name two different services."""
    return bool(seen.service and precedent.service) and not precedent.same_service


def is_history_of(precedent: Precedent, service: str | None) -> bool:
    """Whether a past incident was on `service` or, if it names no service, mentions it."""
    if service is None or precedent.same_service:
        return True
    told = "\n".join([precedent.title, precedent.summary, precedent.explanation])
    return precedent.service is None and is_quoted_from(service, told)


def analogy_note(cited: Sequence[Precedent], seen: Observation) -> str | None:
    """Write the warning for a cause that only other services' incidents support."""
    if cited and all(on_another_service(precedent, seen) for precedent in cited):
        return f"Only an analogy: that was on {cited[0].service}, not {seen.service}."
    return None


async def share_cause(one: Precedent, others: Sequence[Precedent]) -> list[Judgement]:
    """Judge whether each past incident in `others` has the same cause as `one`.

    Categories and duplicate links that people set override the comparison of the texts.
    """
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
