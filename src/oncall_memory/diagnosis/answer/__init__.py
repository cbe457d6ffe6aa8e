"""From evidence to a checked recommendation, by a model or from the precedents alone."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.diagnosis.answer.checks import verify
    from oncall_memory.diagnosis.answer.citing import day, failed_before
    from oncall_memory.diagnosis.answer.claim import claim_schema
    from oncall_memory.diagnosis.answer.conflicts import (
        apply_readings,
        dissenters,
        report_lines,
        share_cause,
    )
    from oncall_memory.diagnosis.answer.contrast import contrast_summary
    from oncall_memory.diagnosis.answer.leads import leads_and_avoid
    from oncall_memory.diagnosis.answer.prompt import build_request, memory_block
    from oncall_memory.diagnosis.answer.remedies import (
        failed_today,
        repeated_failures,
        with_warnings,
    )
    from oncall_memory.diagnosis.answer.sources import is_quoted_from, unsupported
    from oncall_memory.diagnosis.answer.without_model import from_precedents
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "apply_readings",
    "build_request",
    "claim_schema",
    "contrast_summary",
    "day",
    "dissenters",
    "failed_before",
    "failed_today",
    "from_precedents",
    "is_quoted_from",
    "leads_and_avoid",
    "memory_block",
    "repeated_failures",
    "report_lines",
    "share_cause",
    "unsupported",
    "verify",
    "with_warnings",
]
