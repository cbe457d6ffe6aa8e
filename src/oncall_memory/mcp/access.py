"""The least role that each tool needs, and who is calling one."""

from contextvars import ContextVar
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from oncall_memory.errors import ForbiddenError
from oncall_memory.incidents import Actor
from oncall_memory.incidents.access import LOCAL_USER
from oncall_memory.settings import Role

# A tool that is missing here is for admins alone.
TOOL_ROLES: dict[str, Role] = {
    "find_precedents": "viewer",
    "list_incidents": "viewer",
    "search_incidents": "viewer",
    "get_incident": "viewer",
    "open_incident": "responder",
    "update_incident": "responder",
    "diagnose_incident": "responder",
    "ask": "responder",
    "recurring_failures": "viewer",
    "diagnose": "responder",
    "compare": "responder",
    "record_resolution": "responder",
}

_caller = ContextVar("caller", default=LOCAL_USER)


class GuardedServer(MCPServer):
    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> Any:
        # Over standard input there is no request, and whoever runs it has the database anyway.
        request = context.request_context.request if context else None
        caller = request.state.caller if request else LOCAL_USER
        try:
            caller.require(TOOL_ROLES.get(name, "admin"))
        except ForbiddenError as error:
            raise ToolError(str(error)) from None
        outer = _caller.set(caller)
        try:
            return await super().call_tool(name, arguments, context)
        finally:
            _caller.reset(outer)


def tool_actor(name: str | None) -> Actor:
    """Who was authenticated or, failing that, the `name` that the agent gave."""
    return _caller.get().actor.or_named(name)
