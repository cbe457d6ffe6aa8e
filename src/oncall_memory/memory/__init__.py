"""Document memory, which knows nothing of incidents."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.memory.keyword import KeywordMemory
    from oncall_memory.memory.protocol import Document, Hit, Memory, Query, Reflecting
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Document", "Hit", "KeywordMemory", "Memory", "Query", "Reflecting"]
