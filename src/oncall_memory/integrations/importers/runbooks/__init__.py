"""Runbooks from documents: when each applies, and its steps."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.importers.runbooks.reader import (
        read_runbook_files,
        read_runbook_paths,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["read_runbook_files", "read_runbook_paths"]
