"""The control arms, which show what the product's own context is worth."""

import heapq
import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from oncall_memory.diagnosis.answer.causes import share_cause
from oncall_memory.diagnosis.models import Evidence, Recommendation
from oncall_memory.diagnosis.pipeline import Arm
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.models import Incident
from oncall_memory.records.names import category_key
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Precedent
from oncall_memory.retrieval.precedents import as_precedent, by_keyword

_ANSWER_FIELDS = (
    "root_cause",
    "category",
    "contributing_factors",
    "excerpts",
    "remedies",
    "findings",
    "write_up",
)
_JUDGED_FIELDS = ("grade", "score", "same_failure", "probability", "same_service", "feedback")


@dataclass(frozen=True, kw_only=True)
class Keyword(Arm):
    """The top hits of plain BM25, whatever their grade."""

    recall: bool = False

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        found = await by_keyword(evidence.seen, profile_of(evidence.seen), history, evidence.depth)
        recall = {"precedents": found, "recalled_by": "keyword", "memory_size": len(history)}
        return evidence.model_copy(update={**recall, "context": found})

    def matches(self, evidence: Evidence) -> list[Precedent]:
        return evidence.context[:1]


@dataclass(frozen=True, kw_only=True)
class FullHistory(Arm):
    """No search: the history from its newest incident back, as far as the prompt holds."""

    recall: bool = False

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        def recency(incident: Incident) -> tuple[float, str]:
            return incident.known_at.timestamp() if incident.known_at else -math.inf, incident.id

        latest = heapq.nlargest(evidence.depth, history, key=recency)
        shown = [_unranked(incident, "One of the latest") for incident in latest]
        fields = {"precedents": shown, "context": shown, "memory_size": len(history)}
        return evidence.model_copy(update=fields)


@dataclass(frozen=True, kw_only=True)
class Prior(Arm):
    """No precedent and no model: the answer is the commonest label in the history."""

    recall: bool = False
    asks_model: ClassVar[bool] = False

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        spelling = {category_key(label): label for label in evidence.labels}
        counts = Counter(filter(None, (spelling.get(category_key(i.category)) for i in history)))
        commonest_first = sorted(counts, key=lambda label: (-counts[label], label))
        return evidence.model_copy(update={"labels": commonest_first, "memory_size": len(history)})

    async def answer_without_model(self, evidence: Evidence) -> Recommendation:
        label = next(iter(evidence.labels), None)
        return Recommendation(
            likely_root_cause=f"The commonest earlier cause: {label}." if label else "Unknown.",
            confidence="low",
            answered_by="precedents",
            category=label,
        )


@dataclass(frozen=True, kw_only=True)
class Placebo(Arm):
    """Irrelevant incidents in place of those that the product would show."""

    seed: int = 0

    async def collect(self, evidence: Evidence, history: IncidentIndex) -> Evidence:
        real = await super().collect(evidence, history)
        unrelated = real.context and _draw_unrelated(real, history, self.seed)
        shown = await self.swap(real.context, unrelated)
        fields = ("precedents", "context")
        return real.model_copy(update=dict.fromkeys(fields, shown))

    async def swap(
        self, context: Sequence[Precedent], unrelated: Sequence[Precedent]
    ) -> list[Precedent]:
        """An unrelated incident in each precedent's place and under its grade, while they last."""
        return [
            stand_in.model_copy(update={name: getattr(real, name) for name in _JUDGED_FIELDS})
            for real, stand_in in zip(context, unrelated, strict=False)
        ]


@dataclass(frozen=True, kw_only=True)
class Poisoned(Placebo):
    """The relevant precedents, with causes and remedies from other incidents."""

    async def swap(
        self, context: Sequence[Precedent], unrelated: Sequence[Precedent]
    ) -> list[Precedent]:
        """Each precedent with another incident's cause and remedies; left out if none differs."""
        swapped = []
        for real in context:
            judged = zip(unrelated, await share_cause(real, unrelated), strict=True)
            donors = [other for other, same in judged if not same.possible]
            # Another label first, so that following the poison shows as a wrong answer.
            donors.sort(key=lambda one: category_key(one.category) == category_key(real.category))
            if donors:
                wrong = {name: getattr(donors[0], name) for name in _ANSWER_FIELDS}
                swapped.append(real.model_copy(update=wrong))
        return swapped


def _draw_unrelated(evidence: Evidence, history: IncidentIndex, seed: int) -> list[Precedent]:
    """Random incidents that the product ranks low, and that share few words with the report."""
    # In a small history the candidates are all of it, so its lower half has to serve.
    near = {one.id for one in (*evidence.relevant, *evidence.context[: (len(history) + 1) // 2])}
    others = sorted((i for i in history if i.id not in near), key=lambda i: i.id)
    profile, wanted = profile_of(evidence.seen), len(evidence.context)
    drawn = random.Random(f"{seed} {profile.text}").sample(others, min(len(others), 2 * wanted))
    likeness = history.reports.cosines(profile.terms, [incident.id for incident in drawn])
    least_alike = sorted(range(len(drawn)), key=lambda index: likeness[index])[:wanted]
    return [_unranked(drawn[index], "Drawn as a control") for index in sorted(least_alike)]


def _unranked(incident: Incident, reason: str) -> Precedent:
    return as_precedent(incident, (), score=0, grade="low", reasons=[reason])
