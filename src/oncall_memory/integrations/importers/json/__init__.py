"""JSON and JSON Lines: our own records, GitHub issues and status pages."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.importers.json.importer import JSON
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["JSON"]
