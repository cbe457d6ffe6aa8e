"""Wiring, embedded services and background jobs."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.runtime.app import VERSION, App, Resolution, open_app
    from oncall_memory.runtime.doctor import Check, examine
    from oncall_memory.runtime.health import Health
    from oncall_memory.runtime.recurring import RecurringFailure
    from oncall_memory.runtime.replays import Replays
    from oncall_memory.runtime.saved import (
        SavedAnalysis,
        SavedComparison,
        analyze_and_save,
        compare_and_save,
        load_saved,
    )
    from oncall_memory.runtime.standalone import become_hindsight
    from oncall_memory.runtime.threads import entered
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "VERSION",
    "App",
    "Check",
    "Health",
    "RecurringFailure",
    "Replays",
    "Resolution",
    "SavedAnalysis",
    "SavedComparison",
    "analyze_and_save",
    "become_hindsight",
    "compare_and_save",
    "entered",
    "examine",
    "load_saved",
    "open_app",
]
