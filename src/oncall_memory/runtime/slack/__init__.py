"""Working an incident from Slack: a thin layer over `LiveIncidents`."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.runtime.slack.conversation import Conversation
    from oncall_memory.runtime.slack.listeners import listening
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Conversation", "listening"]
