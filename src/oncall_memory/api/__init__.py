"""The HTTP API: parse, call, render."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.api.app import create_app
    from oncall_memory.api.guards import check_listening
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["check_listening", "create_app"]
