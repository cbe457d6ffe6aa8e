"""What happened on an incident while it was open, with times and authors."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.timeline.log import append, forget_title, read
    from oncall_memory.incidents.timeline.model import Event, Update
    from oncall_memory.incidents.timeline.store import JoinedLogs, Story, Timelines
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Event", "JoinedLogs", "Story", "Timelines", "Update", "append", "forget_title", "read"]
