"""Hindsight, the memory engine."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.memory.hindsight.client import HindsightMemory, HindsightServer
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["HindsightMemory", "HindsightServer"]
