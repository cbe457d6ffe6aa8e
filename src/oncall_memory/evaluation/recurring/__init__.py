"""What recurs in a history: the one mechanism behind the report, the pages, MCP and the command."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.recurring.failures import Grouping
    from oncall_memory.evaluation.recurring.model import (
        Occurrence,
        Pairing,
        Reading,
        Recurrence,
        RecurringFailure,
        RecurringPage,
        ServiceOutages,
    )
    from oncall_memory.evaluation.recurring.quotes import stated_cause
    from oncall_memory.evaluation.recurring.reader import HistoryReader
    from oncall_memory.evaluation.recurring.wording import (
        duration,
        frequency,
        outage_count,
        track_record,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Grouping",
    "HistoryReader",
    "Occurrence",
    "Pairing",
    "Reading",
    "Recurrence",
    "RecurringFailure",
    "RecurringPage",
    "ServiceOutages",
    "duration",
    "frequency",
    "outage_count",
    "stated_cause",
    "track_record",
]
