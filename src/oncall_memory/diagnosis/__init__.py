"""From what was seen to a checked recommendation, a step a file."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.diagnosis.analysis import analyze
    from oncall_memory.diagnosis.answers import (
        Avoid,
        Comparison,
        Confidence,
        Diagnosis,
        Exchange,
        Grade,
        Precedent,
        Recall,
        RecalledBy,
        Recommendation,
    )
    from oncall_memory.diagnosis.arm import Arm
    from oncall_memory.diagnosis.causes import same_cause
    from oncall_memory.diagnosis.citing import failed_before
    from oncall_memory.diagnosis.comparison import compare
    from oncall_memory.diagnosis.controls import by_keyword
    from oncall_memory.diagnosis.document import to_document
    from oncall_memory.diagnosis.evidence import Evidence, gather, offload_if_large, query_for
    from oncall_memory.diagnosis.extract import Extract, extractor_version
    from oncall_memory.diagnosis.history import IncidentIndex
    from oncall_memory.diagnosis.pipeline import NO_MODEL_NOTE, answer, find_precedents
    from oncall_memory.diagnosis.prompt import build_request, day
    from oncall_memory.diagnosis.reason import claim_schema
    from oncall_memory.diagnosis.remedies import repeats
    from oncall_memory.diagnosis.specifics import unsupported
    from oncall_memory.matching import PLANS, explains, profile_of, seen_text, telling_terms
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "NO_MODEL_NOTE",
    "PLANS",
    "Arm",
    "Avoid",
    "Comparison",
    "Confidence",
    "Diagnosis",
    "Evidence",
    "Exchange",
    "Extract",
    "Grade",
    "IncidentIndex",
    "Precedent",
    "Recall",
    "RecalledBy",
    "Recommendation",
    "analyze",
    "answer",
    "build_request",
    "by_keyword",
    "claim_schema",
    "compare",
    "day",
    "explains",
    "extractor_version",
    "failed_before",
    "find_precedents",
    "gather",
    "offload_if_large",
    "profile_of",
    "query_for",
    "repeats",
    "same_cause",
    "seen_text",
    "telling_terms",
    "to_document",
    "unsupported",
]
