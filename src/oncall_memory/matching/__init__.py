"""Judging language: whether two texts tell of the same failure, cause or remedy."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.matching.causes import CausePair, causes_alike, same_cause
    from oncall_memory.matching.excerpts import PLANS, excerpts_of, explains
    from oncall_memory.matching.failures import Candidate, same_failure, signature_reasons
    from oncall_memory.matching.judgement import MAYBE, NO, YES, Answer, Judgement
    from oncall_memory.matching.profile import (
        Profile,
        profile_of,
        seen_text,
        telling_terms,
        write_up_terms,
    )
    from oncall_memory.matching.remedies import RemedyPair, repeats, same_remedy
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "MAYBE",
    "NO",
    "PLANS",
    "YES",
    "Answer",
    "Candidate",
    "CausePair",
    "Judgement",
    "Profile",
    "RemedyPair",
    "causes_alike",
    "excerpts_of",
    "explains",
    "profile_of",
    "repeats",
    "same_cause",
    "same_failure",
    "same_remedy",
    "seen_text",
    "signature_reasons",
    "telling_terms",
    "write_up_terms",
]
