"""The MCP tools that find similar past incidents, and diagnose with and without memory."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mcp.server.mcpserver import MCPServer

from oncall_memory.access.models import needs
from oncall_memory.app import App
from oncall_memory.diagnosis.brief import brief_answer, brief_recall
from oncall_memory.records.models import Observation, validate
from oncall_memory.retrieval.models import Recall
from oncall_memory.settings import Role
from oncall_memory.surfaces.mcp_tools import PROMPTS, READS, Full, Title

Found = TypeVar("Found", bound=Recall)


def add_tools(server: MCPServer, app: App) -> None:
    """Add the tools `find_precedents`, `diagnose` and `compare` to the MCP server."""

    def asking(
        name: str,
        role: Role,
        about: str,
        ask: Callable[[Observation], Awaitable[Found]],
        brief: Callable[[Found], dict[str, Any]],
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
            full: Full = False,
        ) -> dict[str, Any]:
            seen = validate(
                Observation, {n: v for n, v in locals().items() if n in Observation.model_fields}
            )
            found = await ask(seen)
            return found.model_dump(mode="json", exclude=PROMPTS) if full else brief(found)

    asking(
        "find_precedents",
        "viewer",
        "Past incidents like this one, best first. `same_failure` is yes, maybe or no, with a "
        "`probability`. Calls no model.",
        app.diagnoses.precedents,
        brief_recall,
    )
    asking(
        "diagnose",
        "responder",
        "Up to three causes, best first: `likely_root_cause`, then `leads`. Make a cause's `check` "
        "before you use its fix, and do nothing in `avoid`. `citations` are the past incidents "
        "behind a cause; get_incident has their detail. Say in the description what was tried.",
        app.diagnoses.analyze_and_save,
        brief_answer,
    )
    asking(
        "compare",
        "responder",
        "The same model's diagnosis with and without the team's memory.",
        app.diagnoses.compare_and_save,
        brief_answer,
    )
