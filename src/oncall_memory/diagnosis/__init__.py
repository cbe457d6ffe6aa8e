"""From what was seen to a checked recommendation. Start reading at `pipeline.py`."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.diagnosis.answer import (
        build_request,
        claim_schema,
        day,
        failed_before,
        is_quoted_from,
        memory_block,
        share_cause,
        unsupported,
    )
    from oncall_memory.diagnosis.model import (
        Avoid,
        Comparison,
        Confidence,
        Diagnosis,
        Evidence,
        Exchange,
        Grade,
        Lead,
        Precedent,
        Recall,
        RecalledBy,
        Recommendation,
        RunbookSteps,
        Situation,
    )
    from oncall_memory.diagnosis.pipeline import (
        BUDGET_SHARES,
        IN_CONTEXT,
        NO_MODEL_NOTE,
        Arm,
        NoMemory,
        analyze,
        compare,
        conclude,
        find_precedents,
        gather,
        too_long,
    )
    from oncall_memory.diagnosis.retrieval import (
        IncidentIndex,
        PassageVectors,
        as_precedent,
        by_keyword,
        to_document,
    )
    from oncall_memory.diagnosis.runbooks import RunbookIndex
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "BUDGET_SHARES",
    "IN_CONTEXT",
    "NO_MODEL_NOTE",
    "Arm",
    "Avoid",
    "Comparison",
    "Confidence",
    "Diagnosis",
    "Evidence",
    "Exchange",
    "Grade",
    "IncidentIndex",
    "Lead",
    "NoMemory",
    "PassageVectors",
    "Precedent",
    "Recall",
    "RecalledBy",
    "Recommendation",
    "RunbookIndex",
    "RunbookSteps",
    "Situation",
    "analyze",
    "as_precedent",
    "build_request",
    "by_keyword",
    "claim_schema",
    "compare",
    "conclude",
    "day",
    "failed_before",
    "find_precedents",
    "gather",
    "is_quoted_from",
    "memory_block",
    "share_cause",
    "to_document",
    "too_long",
    "unsupported",
]
