"""What replays and trials share: the run folder, its lock and progress, caps and banks."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.runs.banks import Bank, Banks
    from oncall_memory.evaluation.runs.budget import (
        Cap,
        SpendingMeter,
        ask_or_pause,
    )
    from oncall_memory.evaluation.runs.progress import (
        Paused,
        Progress,
        Stage,
        check_folder,
        is_running,
        lock_folder,
        read_progress,
        request_pause,
        save_progress,
        supervise,
    )
    from oncall_memory.evaluation.runs.runlog import (
        JUDGEMENTS,
        MANIFEST,
        REPORT_HTML,
        REPORT_JSON,
        RESULTS,
        VersionedModel,
        append_lines,
        read_json,
        read_lines,
        write_bytes,
        write_json,
        write_lines,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "JUDGEMENTS",
    "MANIFEST",
    "REPORT_HTML",
    "REPORT_JSON",
    "RESULTS",
    "Bank",
    "Banks",
    "Cap",
    "Paused",
    "Progress",
    "SpendingMeter",
    "Stage",
    "VersionedModel",
    "append_lines",
    "ask_or_pause",
    "check_folder",
    "is_running",
    "lock_folder",
    "read_json",
    "read_lines",
    "read_progress",
    "request_pause",
    "save_progress",
    "supervise",
    "write_bytes",
    "write_json",
    "write_lines",
]
