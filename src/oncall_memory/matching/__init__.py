"""Judging language: whether two texts tell of the same failure, cause or remedy."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.matching.attempts import Attempt, find_failed_attempts
    from oncall_memory.matching.causes import CausePair, same_cause
    from oncall_memory.matching.embedding import (
        DIMENSIONS,
        Vectors,
        embed,
        embed_blocking,
        readable,
    )
    from oncall_memory.matching.embedding_files import (
        FULL_GRAPH,
        MODEL_ID,
        QUANTIZED_GRAPH,
        fetch_model,
        has_model,
        model_folder,
    )
    from oncall_memory.matching.excerpts import PLANS, excerpts_of, explains
    from oncall_memory.matching.failures import (
        CERTAIN,
        Candidate,
        Extract,
        Report,
        describe_match,
        extractor_version,
        feature_table,
        passages_of,
        same_failure,
    )
    from oncall_memory.matching.judgement import MAYBE, NO, YES, Answer, Judgement
    from oncall_memory.matching.profile import (
        Profile,
        profile_of,
        seen_text,
        telling_terms,
    )
    from oncall_memory.matching.remedies import RemedyPair, same_remedy
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "CERTAIN",
    "DIMENSIONS",
    "FULL_GRAPH",
    "MAYBE",
    "MODEL_ID",
    "NO",
    "PLANS",
    "QUANTIZED_GRAPH",
    "YES",
    "Answer",
    "Attempt",
    "Candidate",
    "CausePair",
    "Extract",
    "Judgement",
    "Profile",
    "RemedyPair",
    "Report",
    "Vectors",
    "describe_match",
    "embed",
    "embed_blocking",
    "excerpts_of",
    "explains",
    "extractor_version",
    "feature_table",
    "fetch_model",
    "find_failed_attempts",
    "has_model",
    "model_folder",
    "passages_of",
    "profile_of",
    "readable",
    "same_cause",
    "same_failure",
    "same_remedy",
    "seen_text",
    "telling_terms",
]
