"""Working an open incident. The page, the commands, MCP and alerts all call `LiveIncidents`."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.runtime.live.service import LiveIncidents
    from oncall_memory.runtime.live.state import LiveIncident, OpenIncidents, Rediagnosis
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["LiveIncident", "LiveIncidents", "OpenIncidents", "Rediagnosis"]
