"""The MCP tools for insights and recurring failures."""

from datetime import date
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.app import App
from oncall_memory.insights.report import Scope
from oncall_memory.surfaces.mcp_tools import READS

_LISTED = 3  # incidents for each figure, so that the answer fits a model's context


def add_tools(server: MCPServer, app: App) -> None:
    """Add the tools `recurring_failures` and `insights` to the MCP server."""

    @server.tool(annotations=READS)
    @needs("viewer")
    async def recurring_failures(
        service: str | None = None, limit: Annotated[int, Field(ge=1, le=100)] = 10
    ) -> dict[str, Any]:
        """List the failures that came back, the commonest first, with their hours and what worked
        and failed; and outages by service. `possible` members only resemble the others."""
        found = await app.recurring.find(service)
        return found.page(limit).model_dump(mode="json")

    @server.tool(annotations=READS)
    @needs("viewer")
    async def insights(
        since: date | None = None, until: date | None = None, service: str | None = None
    ) -> dict[str, Any]:
        """Say what is most worth fixing, with its undone action items; and incidents and hours by
        quarter, trigger and service. Nobody has confirmed what is `proposed`, and an item whose
        status is `unknown` may be done."""
        report = await app.insights(Scope(since, until, service), _LISTED)
        rows = {"rows": {"__all__": {"incidents"}}}
        brief = dict.fromkeys(("by_quarter", "by_trigger", "by_service"), rows)
        return report.model_dump(mode="json", exclude={**brief, "failures": True})
