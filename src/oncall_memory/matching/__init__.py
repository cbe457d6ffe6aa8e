"""Judging language: whether two texts tell of the same failure, cause or remedy."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.matching.causes import CausePair, causes_alike, same_cause
    from oncall_memory.matching.excerpts import PLANS, excerpts_of, explains
    from oncall_memory.matching.judgement import MAYBE, NO, YES, Answer, Judgement
    from oncall_memory.matching.profile import (
        Profile,
        profile_of,
        seen_text,
        telling_terms,
        write_up_terms,
    )
    from oncall_memory.matching.remedies import RemedyPair, part_of_fix, repeats, same_remedy
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "MAYBE",
    "NO",
    "PLANS",
    "YES",
    "Answer",
    "CausePair",
    "Judgement",
    "Profile",
    "RemedyPair",
    "causes_alike",
    "excerpts_of",
    "explains",
    "part_of_fix",
    "profile_of",
    "repeats",
    "same_cause",
    "same_remedy",
    "seen_text",
    "telling_terms",
    "write_up_terms",
]
