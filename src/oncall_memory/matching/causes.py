"""Whether two statements of a cause say the same thing."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from oncall_memory.matching.judgement import MAYBE, NO, YES, Judgement
from oncall_memory.matching.profile import telling_terms
from oncall_memory.text import terms

# Errs towards "different": that lowers confidence, where a wrong "same" would raise it.
_ALIKE = 0.45
_LONGEST_CAUSE = 4_000
_EMPTY_WORDS = frozenset(terms("cause root due led result because fail failure error new bad"))
_OPPOSITES = [
    (frozenset(up.split()), frozenset(down.split()))
    for up, down in (
        ("high higher large big raised increased", "low lower small lowered reduced decreased"),
        ("long longer many", "short shorter few"),
        ("enabled", "disabled"),
    )
]
_DENIAL = re.compile(r"(?:\bnot|\bnever|n['’]t) (?:been |yet )?([a-z]+)")


class CausePair(NamedTuple):
    one: str | None
    other: str | None
    service: str | None = None  # sharing its name says nothing of the cause


async def same_cause(pairs: Sequence[CausePair]) -> list[Judgement]:
    """Whether each pair states one cause. Maybe, when either says nothing."""
    return [{True: YES, False: NO, None: MAYBE}[causes_alike(*pair)] for pair in pairs]


def causes_alike(one: str | None, other: str | None, service: str | None = None) -> bool | None:
    """By the words they share. None when either says nothing."""
    a, b = _cause_terms(one or "", service), _cause_terms(other or "", service)
    if not a or not b:
        return None
    if _opposed(one or "", other or ""):
        return False
    shared = len(a & b)
    restates = shared >= 3 and shared >= 0.8 * min(len(a), len(b))
    return restates or shared / math.sqrt(len(a) * len(b)) >= _ALIKE


def _opposed(one: str, other: str) -> bool:
    """Nearly the same words, but one says high where the other says low, or denies it."""
    a, b = (set(re.findall(r"[a-z]+", text[:_LONGEST_CAUSE].casefold())) for text in (one, other))
    only_a, only_b = a - b, b - a
    turned = any(
        (only_a & up and only_b & down) or (only_a & down and only_b & up)
        for up, down in _OPPOSITES
    )
    denied = _denied(one) ^ _denied(other)
    return bool(turned or denied & a & b)


def _denied(text: str) -> set[str]:
    return set(_DENIAL.findall(text[:_LONGEST_CAUSE].casefold()))


@lru_cache(maxsize=4096)
def _cause_terms(text: str, service: str | None) -> frozenset[str]:
    found = telling_terms(text[:_LONGEST_CAUSE], service)
    # Counts and versions differ from one occurrence of a cause to the next.
    return frozenset(t for t in found if t not in _EMPTY_WORDS and not t.lstrip("v")[:1].isdigit())
