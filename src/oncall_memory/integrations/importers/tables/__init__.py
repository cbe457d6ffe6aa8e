"""CSV files and workbooks: a team's own sheets, and the exports of ticket tools."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.importers.tables.importer import CSV, WORKBOOK
    from oncall_memory.integrations.importers.tables.tickets import add_row
    from oncall_memory.integrations.importers.tables.tools import tool_of
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["CSV", "WORKBOOK", "add_row", "tool_of"]
