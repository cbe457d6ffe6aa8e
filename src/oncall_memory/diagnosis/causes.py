"""Whether two precedents give the same cause."""

from collections.abc import Sequence

from oncall_memory.diagnosis.answers import Precedent
from oncall_memory.incidents import category_key
from oncall_memory.matching import causes_alike as same_cause
from oncall_memory.matching import explains


def explanation(precedent: Precedent) -> str:
    """The stated cause, or else whatever the record offers towards one."""
    offered = [*filter(explains, precedent.excerpts), *precedent.contributing_factors]
    return precedent.root_cause or " ".join(offered)


def disagree(one: Precedent, other: Precedent) -> bool:
    """People's labels and links count before our reading of their words."""
    if len({category_key(one.category), category_key(other.category)} - {None}) > 1:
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


__all__ = ["agree", "disagree", "dissenters", "explanation", "same_cause"]
