"""The statistics of paired comparisons: tests, intervals, verdicts and sample sizes."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.stats.paired import (
        Pair,
        agreement,
        compare,
        compare_family,
        difference_interval,
        rate_by_event,
    )
    from oncall_memory.evaluation.stats.sample_size import (
        FEWEST_EVENTS,
        detectable_effect,
        events_for_margin,
        events_needed,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "FEWEST_EVENTS",
    "Pair",
    "agreement",
    "compare",
    "compare_family",
    "detectable_effect",
    "difference_interval",
    "events_for_margin",
    "events_needed",
    "rate_by_event",
]
