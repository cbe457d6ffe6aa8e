"""Wiring, embedded services and background jobs."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.runtime.app import App, open_app
    from oncall_memory.runtime.diagnoses import SavedAnalysis, SavedComparison
    from oncall_memory.runtime.doctor import Check, examine, examine_model
    from oncall_memory.runtime.findings import ReviewQueue, ReviewTask
    from oncall_memory.runtime.health import VERSION, Health
    from oncall_memory.runtime.rate_limit import RateLimit
    from oncall_memory.runtime.records import Deletion, Resolution
    from oncall_memory.runtime.replays import Replays
    from oncall_memory.runtime.standalone import become_hindsight
    from oncall_memory.runtime.threads import entered
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "VERSION",
    "App",
    "Check",
    "Deletion",
    "Health",
    "RateLimit",
    "Replays",
    "Resolution",
    "ReviewQueue",
    "ReviewTask",
    "SavedAnalysis",
    "SavedComparison",
    "become_hindsight",
    "entered",
    "examine",
    "examine_model",
    "open_app",
]
