"""Finding past incidents: the index, what memory is asked, and graded precedents."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.diagnosis.retrieval.candidates import memory_query
    from oncall_memory.diagnosis.retrieval.document import describe_remedy, to_document
    from oncall_memory.diagnosis.retrieval.history import IncidentIndex
    from oncall_memory.diagnosis.retrieval.precedents import (
        as_precedent,
        by_keyword,
        find_candidates,
        recall_precedents,
    )
    from oncall_memory.diagnosis.retrieval.vectors import PassageVectors
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "IncidentIndex",
    "PassageVectors",
    "as_precedent",
    "by_keyword",
    "describe_remedy",
    "find_candidates",
    "memory_query",
    "recall_precedents",
    "to_document",
]
