"""The MCP server: parse, call, render."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.mcp.route import MCP_PATHS, McpRoute
    from oncall_memory.mcp.server import make_server
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["MCP_PATHS", "McpRoute", "make_server"]
