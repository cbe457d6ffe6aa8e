"""Whether two statements of a cause say the same thing."""

import math
from collections.abc import Sequence
from functools import lru_cache

from oncall_memory.diagnosis.answers import Precedent
from oncall_memory.diagnosis.excerpts import explains
from oncall_memory.diagnosis.profile import telling_terms
from oncall_memory.text.words import terms

# Errs towards "different": that lowers confidence, where a wrong "same" would raise it.
_ALIKE = 0.45
_LONGEST_CAUSE = 4_000
_EMPTY_WORDS = frozenset(terms("cause root due led result because fail failure error new bad"))


def same_cause(one: str | None, other: str | None, service: str | None = None) -> bool | None:
    """By the words they share. None when either says nothing."""
    a, b = _cause_terms(one or "", service), _cause_terms(other or "", service)
    if not a or not b:
        return None
    shared = len(a & b)
    restates = shared >= 3 and shared >= 0.8 * min(len(a), len(b))
    return restates or shared / math.sqrt(len(a) * len(b)) >= _ALIKE


def explanation(precedent: Precedent) -> str:
    """The stated cause, or else whatever the record offers towards one."""
    offered = [*filter(explains, precedent.excerpts), *precedent.contributing_factors]
    return precedent.root_cause or " ".join(offered)


def disagree(one: Precedent, other: Precedent) -> bool:
    """People's labels and links count before our reading of their words."""
    if one.category and other.category and one.category.casefold() != other.category.casefold():
        return True
    if (one.duplicate_of or one.id) == (other.duplicate_of or other.id):
        return False
    return same_cause(explanation(one), explanation(other), one.service) is False


def agree(one: Precedent, other: Precedent) -> bool:
    """Not merely the absence of disagreement: a record that says nothing agrees with no other."""
    if disagree(one, other):
        return False
    linked = (one.duplicate_of or one.id) == (other.duplicate_of or other.id)
    return linked or bool(same_cause(explanation(one), explanation(other), one.service))


def dissenters(one: Precedent, precedents: Sequence[Precedent]) -> list[Precedent]:
    """The direct matches that give another cause than `one`."""
    return [p for p in precedents if p.grade == "direct_match" and disagree(one, p)]


@lru_cache(maxsize=4096)
def _cause_terms(text: str, service: str | None) -> frozenset[str]:
    found = telling_terms(text[:_LONGEST_CAUSE], service)
    # Counts and versions differ from one occurrence of a cause to the next.
    return frozenset(t for t in found if t not in _EMPTY_WORDS and not t.lstrip("v")[:1].isdigit())
