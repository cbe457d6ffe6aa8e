"""The MCP server, which offers the incident history and diagnoses as tools for AI agents."""

from oncall_memory.app import App
from oncall_memory.diagnosis import tools as diagnosis
from oncall_memory.insights import tools as insights
from oncall_memory.live import tools as live
from oncall_memory.ops.health import VERSION
from oncall_memory.surfaces.mcp_relay import INSTRUCTIONS
from oncall_memory.surfaces.mcp_tools import GuardedServer


def make_server(app: App) -> GuardedServer:
    """Make the MCP server, with every feature's tools."""
    server = GuardedServer("oncall-memory", instructions=INSTRUCTIONS, version=VERSION)
    for feature in (diagnosis, insights, live):
        feature.add_tools(server, app)
    return server
