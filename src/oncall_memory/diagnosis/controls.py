"""The contexts of the control arms, which show what the product's own context is worth."""

import random
from collections import Counter
from collections.abc import Sequence

from oncall_memory.diagnosis.answers import Precedent
from oncall_memory.diagnosis.causes import disagree
from oncall_memory.diagnosis.grade import Grader
from oncall_memory.diagnosis.history import IncidentIndex
from oncall_memory.diagnosis.precedents import SHOWN, as_precedent, began_after
from oncall_memory.diagnosis.prompt import memory_block
from oncall_memory.diagnosis.recall import measure
from oncall_memory.incidents import Observation, category_key
from oncall_memory.matching import Profile
from oncall_memory.text import estimate_tokens

_DRAWN = 40
_UNLIMITED = 1_000_000
_ANSWER_FIELDS = ("root_cause", "category", "contributing_factors", "excerpts", "remedies")


def by_keyword(seen: Observation, profile: Profile, history: IncidentIndex) -> list[Precedent]:
    """BM25's order, graded as usual so that the same checks apply to the answer."""
    candidates = measure(seen, profile, history, ())
    grader = Grader.for_report(profile, seen.service, history, candidates)
    by_id = {candidate.past.incident.id: candidate for candidate in candidates}
    found = [(by_id[id], score) for id, score in history.reports.search(profile.terms, SHOWN)]
    return [
        as_precedent(
            candidate.past.incident,
            profile.terms,
            score=score,
            grade=grader.grade(candidate),
            reasons=grader.reasons(candidate),
        )
        for candidate, score in found
        if not began_after(candidate.past.incident, seen)
    ]


def commonest_label(history: IncidentIndex, labels: Sequence[str]) -> str | None:
    spelling = {category_key(label): label for label in labels}
    counts = Counter(filter(None, (spelling.get(category_key(i.category)) for i in history)))
    return min(counts, key=lambda label: (-counts[label], label), default=None)


def draw_unrelated(
    profile: Profile, history: IncidentIndex, precedents: Sequence[Precedent], seed: int
) -> list[Precedent]:
    """Random incidents from the half of the history that is least like the report."""
    relevant = {precedent.id for precedent in precedents if precedent.grade != "low"}
    others = sorted((i for i in history if i.id not in relevant), key=lambda i: i.id)
    drawn = random.Random(f"{seed} {profile.text}").sample(others, min(len(others), 2 * _DRAWN))
    likeness = history.reports.cosines(profile.terms, [incident.id for incident in drawn])
    order = sorted(range(len(drawn)), key=lambda index: likeness[index])
    return [
        as_precedent(drawn[index], (), score=0, grade="low", reasons=["Drawn as a control"])
        for index in sorted(order[: (len(order) + 1) // 2])
    ]


def placebo(context: Sequence[Precedent], unrelated: Sequence[Precedent]) -> list[Precedent]:
    """For each precedent, the unrelated incident nearest in length, under the same grade."""
    lengths = {precedent.id: _length(precedent) for precedent in (*context, *unrelated)}
    pool, chosen = list(unrelated), []
    for real in context[: len(pool)]:
        gaps = [abs(lengths[other.id] - lengths[real.id]) for other in pool]
        stand_in = pool.pop(gaps.index(min(gaps)))
        chosen.append(stand_in.model_copy(update={"grade": real.grade, "score": real.score}))
    return chosen


def poisoned(context: Sequence[Precedent], unrelated: Sequence[Precedent]) -> list[Precedent]:
    """Each precedent with another incident's cause and remedies; left out if none differs."""
    swapped = []
    for real in context:
        donors = [other for other in unrelated if disagree(real, other)]
        # Another label, where there is one, so that following the poison shows as a wrong answer.
        donors.sort(key=lambda other: category_key(other.category) == category_key(real.category))
        if donors:
            wrong = {name: getattr(donors[0], name) for name in _ANSWER_FIELDS}
            swapped.append(real.model_copy(update=wrong))
    return swapped


def _length(precedent: Precedent) -> int:
    return estimate_tokens(memory_block([precedent], "", _UNLIMITED)[0])
