"""Alert webhooks: what each sender's payload says. Nothing is stored here."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.alerts.payloads import Source, read_payload
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Source", "read_payload"]
