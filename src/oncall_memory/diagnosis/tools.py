"""The MCP tools that find precedents, diagnose and compare."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp.server.mcpserver import MCPServer

from oncall_memory.access.models import needs
from oncall_memory.app import App
from oncall_memory.records.models import Observation, validate
from oncall_memory.retrieval.models import Recall
from oncall_memory.settings import Role
from oncall_memory.surfaces.mcp_tools import (
    PROMPTS,
    READS,
    Title,
)


def add_tools(server: MCPServer, app: App) -> None:
    def asking(
        name: str, role: Role, about: str, ask: Callable[[Observation], Awaitable[Recall]]
    ) -> None:
        @server.tool(name, description=about, annotations=READS)
        @needs(role)
        async def tool(
            title: Title,
            service: str | None = None,
            description: str = "",
            symptoms: list[str] | None = None,
            logs: str = "",
            occurred_at: str | None = None,
        ) -> dict[str, Any]:
            seen = validate(
                Observation, {n: v for n, v in locals().items() if n in Observation.model_fields}
            )
            return (await ask(seen)).model_dump(mode="json", exclude=PROMPTS)

    asking(
        "find_precedents",
        "viewer",
        "Past incidents like this one, best first. `same_failure` is yes, maybe or no, with a "
        "`probability`. Calls no model.",
        app.diagnoses.precedents,
    )
    asking(
        "diagnose",
        "responder",
        "The likely cause, the fix, and remedies to avoid. `citations` are the incidents that it "
        "rests on. `leads` are only possibilities: make a lead's `check` before you use its fix. "
        "Say in the description what was already tried.",
        app.diagnoses.analyze_and_save,
    )
    asking(
        "compare",
        "responder",
        "The same model's diagnosis with and without the team's memory.",
        app.diagnoses.compare_and_save,
    )
