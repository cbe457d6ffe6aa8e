"""What the tools share."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Annotated, ParamSpec, TypeVar

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from oncall_memory.errors import OncallError
from oncall_memory.masking import mask

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# They would fill an agent's context; the permanent link has them.
PROMPTS = {"exchange", "with_memory_exchange", "without_memory_exchange", "seen"}

Title = Annotated[str, Field(description="What is going wrong, in a line.")]
ExpectedRevision = Annotated[
    int | None, Field(ge=0, description="Refuse if the record is at another revision.")
]


def told_plainly(
    tool: Callable[Arguments, Awaitable[Answer]],
) -> Callable[Arguments, Awaitable[Answer]]:
    """Give the agent our own errors in their words, masked."""

    @wraps(tool)
    async def wrapped(*positional: Arguments.args, **named: Arguments.kwargs) -> Answer:
        try:
            return await tool(*positional, **named)
        except OncallError as error:
            raise ToolError(mask(str(error))) from None

    return wrapped
