"""Alert webhooks: who sent a payload, and what it says. Nothing is stored here."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.alerts.payloads import Source, read_payload
    from oncall_memory.integrations.alerts.senders import is_authentic
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Source", "is_authentic", "read_payload"]
