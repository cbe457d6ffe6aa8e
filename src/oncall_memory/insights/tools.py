"""The MCP tool for recurring failures."""

from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.app import App
from oncall_memory.surfaces.mcp_tools import (
    READS,
)


def add_tools(server: MCPServer, app: App) -> None:
    @server.tool(annotations=READS)
    @needs("viewer")
    async def recurring_failures(
        service: str | None = None, limit: Annotated[int, Field(ge=1, le=100)] = 10
    ) -> dict[str, Any]:
        """The failures that came back, the commonest first, with their hours and what worked and
        failed; and outages by service. `possible` members only resemble the others."""
        found = await app.recurring.find(service)
        return found.page(limit).model_dump(mode="json")
