"""Whether two statements of a cause say the same thing."""

import asyncio
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from oncall_memory.matching.fitted import (
    MAYBE,
    NO,
    YES,
    Features,
    Judgement,
    Meanings,
    judgement,
    meanings_of,
    probability,
)
from oncall_memory.matching.language import denied_words
from oncall_memory.matching.profile import telling_terms
from oncall_memory.text.stemming import terms

YES_FROM, MAYBE_FROM = 0.75, 0.25
_NEARLY_THE_SAME = 0.65  # the share of words in common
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


class CausePair(NamedTuple):
    """Two descriptions of a root cause, to be checked for whether they mean the same."""

    one: str | None
    other: str | None
    service: str | None = None  # sharing its name says nothing of the cause


async def same_cause(pairs: Sequence[CausePair]) -> list[Judgement]:
    """Judge whether each pair of texts describes the same root cause: yes, maybe or no."""
    return await asyncio.to_thread(lambda: list(map(_judge, pairs))) if pairs else []


def cause_features(one: str, other: str, service: str | None, meanings: Meanings) -> Features:
    """Measure how far two causes agree in their words and, if both are embedded, in meaning."""
    a, b = _cause_terms(one, service), _cause_terms(other, service)
    shared = len(a & b)
    features = {
        "words": shared / math.sqrt(len(a) * len(b)),
        "restates": shared / max(3, min(len(a), len(b))),
    }
    if one in meanings and other in meanings:
        features["meaning"] = float(meanings[one] @ meanings[other])
    return features


def _judge(pair: CausePair) -> Judgement:
    one, other, service = pair.one or "", pair.other or "", pair.service
    if not _cause_terms(one, service) or not _cause_terms(other, service):
        return MAYBE
    if one == other:
        return YES
    features = cause_features(one, other, service, meanings_of([one, other]))
    if features["words"] >= _NEARLY_THE_SAME and _opposed(one, other):
        return NO  # embeddings put opposites side by side
    return judgement(probability("cause", features), yes=YES_FROM, maybe=MAYBE_FROM)


def _opposed(one: str, other: str) -> bool:
    """Whether two descriptions of a cause contradict each other, as "high" and "low" do."""
    a, b = (set(re.findall(r"[a-z]+", text[:_LONGEST_CAUSE].casefold())) for text in (one, other))
    only_a, only_b = a - b, b - a
    turned = any(
        (only_a & up and only_b & down) or (only_a & down and only_b & up)
        for up, down in _OPPOSITES
    )
    denied = denied_words(one[:_LONGEST_CAUSE]) ^ denied_words(other[:_LONGEST_CAUSE])
    return bool(turned or denied & a & b)


@lru_cache(maxsize=4096)
def _cause_terms(text: str, service: str | None) -> frozenset[str]:
    found = telling_terms(text[:_LONGEST_CAUSE], service)
    # Counts and versions differ from one occurrence of a cause to the next.
    return frozenset(t for t in found if t not in _EMPTY_WORDS and not t.lstrip("v")[:1].isdigit())
