"""From evidence to a checked recommendation, by a model or from the precedents alone."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.diagnosis.answer.checks import (
        dissenters,
        failed_remedies,
        repeated_failures,
        share_cause,
        verify,
    )
    from oncall_memory.diagnosis.answer.citing import failed_before
    from oncall_memory.diagnosis.answer.contrast import contrast_summary
    from oncall_memory.diagnosis.answer.prompt import build_request, claim_schema, day, memory_block
    from oncall_memory.diagnosis.answer.specifics import unsupported
    from oncall_memory.diagnosis.answer.without_model import from_precedents
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "build_request",
    "claim_schema",
    "contrast_summary",
    "day",
    "dissenters",
    "failed_before",
    "failed_remedies",
    "from_precedents",
    "memory_block",
    "repeated_failures",
    "share_cause",
    "unsupported",
    "verify",
]
