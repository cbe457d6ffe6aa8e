"""Readers that turn a team's files into incident records, and the report of an import."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.importers.reader import read_files, read_paths
    from oncall_memory.integrations.importers.reading import Notice, Reading, ReadOptions
    from oncall_memory.integrations.importers.report import ImportReport, ReadRecord, import_reading
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "ImportReport",
    "Notice",
    "ReadOptions",
    "ReadRecord",
    "Reading",
    "import_reading",
    "read_files",
    "read_paths",
]
