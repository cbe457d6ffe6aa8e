"""The findings of stored write-ups: who has read each, and what a person made of them."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.findings.decisions import Acceptance, ReviewDecision
    from oncall_memory.incidents.findings.guesses import without_guesses
    from oncall_memory.incidents.findings.store import FindingStore, ReviewCounts, StoredWriteUp
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Acceptance",
    "FindingStore",
    "ReviewCounts",
    "ReviewDecision",
    "StoredWriteUp",
    "without_guesses",
]
