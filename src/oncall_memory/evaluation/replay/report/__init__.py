"""A replay's report, computed from its folder alone."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay.report.explain import headline, warnings
    from oncall_memory.evaluation.replay.report.shapes import ReplayReport
    from oncall_memory.evaluation.replay.report.status import (
        ReplayCase,
        ReplayStatus,
        read_case,
        read_status,
    )
    from oncall_memory.evaluation.replay.report.summary import read_report, write_report
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "ReplayCase",
    "ReplayReport",
    "ReplayStatus",
    "headline",
    "read_case",
    "read_report",
    "read_status",
    "warnings",
    "write_report",
]
