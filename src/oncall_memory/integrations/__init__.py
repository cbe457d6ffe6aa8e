"""Readers and writers for other tools' formats."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.senders import has_webhook_secret, is_authentic
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["has_webhook_secret", "is_authentic"]
