"""A replay's report, computed from its folder alone."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay.report.shapes import ReplayReport
    from oncall_memory.evaluation.replay.report.status import (
        ReplayCase,
        ReplayStatus,
        read_case,
        read_status,
    )
    from oncall_memory.evaluation.replay.report.summary import (
        follow_grader,
        read_report,
        write_report,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "ReplayCase",
    "ReplayReport",
    "ReplayStatus",
    "follow_grader",
    "read_case",
    "read_report",
    "read_status",
    "write_report",
]
