"""Readers that turn a team's files into incident records. They store nothing."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.importers.reader import read_files, read_paths
    from oncall_memory.integrations.importers.reading import Notice, Preview, Reading, ReadOptions
    from oncall_memory.text import decode
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Notice", "Preview", "ReadOptions", "Reading", "decode", "read_files", "read_paths"]
