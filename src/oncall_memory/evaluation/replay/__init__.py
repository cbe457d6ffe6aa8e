"""Replay: does memory help on a team's own history?"""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay.arms import parse_arms
    from oncall_memory.evaluation.replay.calls import serve_calls
    from oncall_memory.evaluation.replay.folder import RunFolder
    from oncall_memory.evaluation.replay.labels import (
        Label,
        Labelled,
        Labeller,
        LabelQueue,
        LabelTask,
        category_warnings,
    )
    from oncall_memory.evaluation.replay.leaks import Audit, audit
    from oncall_memory.evaluation.replay.plan import Estimate, GraderPlan, Plan, make_plan
    from oncall_memory.evaluation.replay.prepare import AllLeak, Design, RunLimits
    from oncall_memory.evaluation.replay.report import (
        ReplayCase,
        ReplayReport,
        ReplayStatus,
        follow_grader,
        read_case,
        read_report,
        read_status,
        write_report,
    )
    from oncall_memory.evaluation.replay.run import LEDGER, Replay, open_replay
    from oncall_memory.evaluation.replay.schedule import Source, parse_split
    from oncall_memory.evaluation.replay.survey import Survey
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "LEDGER",
    "AllLeak",
    "Audit",
    "Design",
    "Estimate",
    "GraderPlan",
    "Label",
    "LabelQueue",
    "LabelTask",
    "Labelled",
    "Labeller",
    "Plan",
    "Replay",
    "ReplayCase",
    "ReplayReport",
    "ReplayStatus",
    "RunFolder",
    "RunLimits",
    "Source",
    "Survey",
    "audit",
    "category_warnings",
    "follow_grader",
    "make_plan",
    "open_replay",
    "parse_arms",
    "parse_split",
    "read_case",
    "read_report",
    "read_status",
    "serve_calls",
    "write_report",
]
