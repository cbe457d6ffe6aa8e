"""Messages to Slack."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.slack.client import SlackError, is_configured, post
    from oncall_memory.integrations.slack.messages import (
        Message,
        again_message,
        cleared_message,
        diagnosis_message,
        refired_message,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Message",
    "SlackError",
    "again_message",
    "cleared_message",
    "diagnosis_message",
    "is_configured",
    "post",
    "refired_message",
]
