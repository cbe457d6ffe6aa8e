"""What the features' MCP tools share: the role check, the caller and the wording of errors."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeVar

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from oncall_memory.access.models import LOCAL_USER, declared_role
from oncall_memory.errors import ForbiddenError, OncallError
from oncall_memory.masking.secrets import mask
from oncall_memory.records.revisions import Actor
from oncall_memory.settings import Role

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# They would fill an agent's context; the permanent link has them.
PROMPTS = {"exchange", "with_memory_exchange", "without_memory_exchange", "seen"}

Title = Annotated[str, Field(description="What is going wrong, in a line.")]
Full = Annotated[bool, Field(description="Every precedent in detail. It is many times as long.")]
ExpectedRevision = Annotated[
    int | None, Field(ge=0, description="Refuse if the record is at another revision.")
]

_caller = ContextVar("caller", default=LOCAL_USER)


def _with_tool_errors(
    tool: Callable[Arguments, Awaitable[Answer]],
) -> Callable[Arguments, Awaitable[Answer]]:
    """Wrap an MCP tool so that an `OncallError` becomes a `ToolError`, with secrets masked."""

    @wraps(tool)
    async def wrapped(*positional: Arguments.args, **named: Arguments.kwargs) -> Answer:
        try:
            return await tool(*positional, **named)
        except OncallError as error:
            raise ToolError(mask(str(error))) from None

    return wrapped


class GuardedServer(MCPServer):
    """An MCP server that checks the caller's role and the arguments' names before each call."""

    def __init__(self, name: str, *, instructions: str, version: str) -> None:
        super().__init__(name, instructions=instructions, version=version)
        self.roles: dict[str, Role | None] = {}

    def add_tool(
        self, fn: Callable[..., Any], name: str | None = None, *more: Any, **options: Any
    ) -> None:
        self.roles[name or fn.__name__] = declared_role(fn)
        super().add_tool(_with_tool_errors(fn), name, *more, **options)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> Any:
        # Over standard input there is no request, and whoever runs it has the database anyway.
        request = context.request_context.request if context else None
        caller = request.state.caller if request else LOCAL_USER
        try:
            caller.require(self.roles.get(name) or "admin")
        except ForbiddenError as error:
            raise ToolError(str(error)) from None
        await self._refuse_unknown_arguments(name, arguments)
        outer = _caller.set(caller)
        try:
            return await super().call_tool(name, arguments, context)
        finally:
            _caller.reset(outer)

    async def _refuse_unknown_arguments(self, name: str, arguments: dict[str, Any]) -> None:
        """Raise `ToolError` for an argument that the MCP tool does not declare."""
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known)):
                named = mask(", ".join(unknown))[:200]
                raise ToolError(f"{name} has no argument {named}. It takes {', '.join(known)}.")


def tool_actor(name: str | None, expected_revision: int | None = None) -> Actor:
    """Return the author of an MCP tool's write: the authenticated caller, or else `name`."""
    return Actor(_caller.get().actor.or_named(name).name, expected_revision=expected_revision)
