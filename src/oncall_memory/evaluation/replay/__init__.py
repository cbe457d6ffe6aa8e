"""Replay: does memory help on a team's own history?"""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay.arms import parse_arms
    from oncall_memory.evaluation.replay.calls import serve_calls
    from oncall_memory.evaluation.replay.categories import category_warnings
    from oncall_memory.evaluation.replay.estimate import Estimate
    from oncall_memory.evaluation.replay.explain import headline, warnings
    from oncall_memory.evaluation.replay.folder import RunFolder
    from oncall_memory.evaluation.replay.labels import (
        Label,
        Labelled,
        Labeller,
        LabelQueue,
        LabelTask,
        cause_in_short,
    )
    from oncall_memory.evaluation.replay.leak_audit import Audit, audit
    from oncall_memory.evaluation.replay.opening import LEDGER, open_replay
    from oncall_memory.evaluation.replay.options import Design, RunLimits
    from oncall_memory.evaluation.replay.plan import GraderPlan, Plan, make_plan
    from oncall_memory.evaluation.replay.prepare import AllLeak
    from oncall_memory.evaluation.replay.report import ReplayReport
    from oncall_memory.evaluation.replay.reporting import read_report, write_report
    from oncall_memory.evaluation.replay.rows import GraderName
    from oncall_memory.evaluation.replay.run import Replay
    from oncall_memory.evaluation.replay.source import Source
    from oncall_memory.evaluation.replay.splits import parse_split
    from oncall_memory.evaluation.replay.status import (
        ReplayCase,
        ReplayStatus,
        read_case,
        read_status,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "LEDGER",
    "AllLeak",
    "Audit",
    "Design",
    "Estimate",
    "GraderName",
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
    "audit",
    "category_warnings",
    "cause_in_short",
    "headline",
    "make_plan",
    "open_replay",
    "parse_arms",
    "parse_split",
    "read_case",
    "read_report",
    "read_status",
    "serve_calls",
    "warnings",
    "write_report",
]
