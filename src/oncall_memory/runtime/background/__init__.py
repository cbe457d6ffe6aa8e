"""Work that goes on beside requests: feeding Hindsight, following the ledger, and jobs."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.runtime.background.index_sync import IndexSync
    from oncall_memory.runtime.background.indexing import HindsightWatch, Indexing
    from oncall_memory.runtime.background.responder import responding
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["HindsightWatch", "IndexSync", "Indexing", "responding"]
