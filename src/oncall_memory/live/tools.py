"""The MCP tools that browse the ledger and work an incident until it is resolved."""

from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.app import App
from oncall_memory.diagnosis.brief import brief_answer
from oncall_memory.errors import InputError
from oncall_memory.records.listing import Filters
from oncall_memory.records.models import Incident, Observation, Outcome, Remedy, Status, validate
from oncall_memory.records.resolving import Resolution
from oncall_memory.records.timeline import Update
from oncall_memory.surfaces.mcp_tools import (
    PROMPTS,
    READS,
    ExpectedRevision,
    Full,
    Title,
    tool_actor,
)

_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False)
_WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True)
_RECORD_FIELDS = {"fix", "outcome", *Incident.model_fields}
_LISTED = {"id", "title", "service", "status", "occurred_at", "root_cause", "revision", "matches"}
_LATEST_EVENTS = 100

Author = Annotated[str, Field(description="Who you are, or act for. It is shown on the timeline.")]


def add_tools(server: MCPServer, app: App) -> None:
    async def listed(**filters: object) -> dict[str, Any]:
        page = await app.listing.page(validate(Filters, filters))
        items = [item.model_dump(mode="json", include=_LISTED) for item in page.items]
        return {"items": items, "total": page.total}

    @server.tool(annotations=READS)
    @needs("viewer")
    async def list_incidents(
        status: Status | Literal["all"] = "open",
        service: str | None = None,
        limit: int = 20,
        offset: int = 0,
    ) -> dict[str, Any]:
        """List incidents, the newest first. By default, those that are open now."""
        return await listed(status=status, service=service, limit=limit, offset=offset)

    @server.tool(annotations=READS)
    @needs("viewer")
    async def search_incidents(
        words: Annotated[str, Field(description="All must occur, anywhere in a record.")],
        service: str | None = None,
        limit: int = 20,
    ) -> dict[str, Any]:
        """Search incidents by keyword. To find ones like a failure, use find_precedents."""
        return await listed(q=words, service=service, limit=limit)

    @server.tool(annotations=READS)
    @needs("viewer")
    async def get_incident(id: str) -> dict[str, Any]:
        """Get one incident: its record, alerts, recent changes, latest diagnosis and timeline."""
        live = await app.live.view(id)
        shown = live.model_copy(update={"timeline": live.timeline[-_LATEST_EVENTS:]})
        return shown.model_dump(mode="json", exclude={"diagnosis", "resolution"}) | {
            "diagnosis": live.diagnosis and brief_answer(live.diagnosis),
            "events": len(live.timeline),
        }

    @server.tool(annotations=_ADDS)
    @needs("responder")
    async def open_incident(
        title: Title,
        service: str | None = None,
        description: str = "",
        symptoms: list[str] | None = None,
        logs: str = "",
        occurred_at: str | None = None,
        author: Author = "an agent",
    ) -> dict[str, str]:
        """Open an incident. Look with list_incidents first: an alert may have opened it."""
        sent = {n: v for n, v in locals().items() if n in Observation.model_fields}
        return {"id": await app.live.open(validate(Observation, sent), actor=tool_actor(author))}

    @server.tool(annotations=_ADDS)
    @needs("responder")
    async def update_incident(
        id: str,
        text: Annotated[str, Field(description="What was observed. Not your own guess.")] = "",
        logs: Annotated[str, Field(description="Added to the earlier ones.")] = "",
        remedies: Annotated[
            list[Remedy] | None, Field(description="What was really tried, and how it went.")
        ] = None,
        author: Author = "an agent",
        expected_revision: ExpectedRevision = None,
    ) -> dict[str, str]:
        """Add a note, logs or remedies to an incident's timeline."""
        update = validate(Update, {"text": text, "logs": logs, "remedies": remedies or []})
        id = await app.timelines.add(id, update, actor=tool_actor(author, expected_revision))
        return {"id": id}

    @server.tool(annotations=_ADDS)
    @needs("responder")
    async def diagnose_incident(
        id: str, author: Author = "an agent", full: Full = False
    ) -> dict[str, Any]:
        """Diagnose an open incident with its notes, logs, changes and all that failed so far."""
        diagnosis = await app.live.diagnose(id, actor=tool_actor(author))
        return (
            diagnosis.model_dump(mode="json", exclude=PROMPTS) if full else brief_answer(diagnosis)
        )

    @server.tool(annotations=_ADDS)
    @needs("responder")
    async def rule_out_cause(
        id: str,
        cause: Annotated[
            int, Field(description="1 for likely_root_cause, if it names one; the leads follow.")
        ],
        author: Author = "an agent",
    ) -> dict[str, Any]:
        """Rule out a cause of the latest diagnosis, once a check has shown that it is not it."""
        ruled_out = await app.live.rule_out(id, cause, actor=tool_actor(author))
        return ruled_out.model_dump(include={"cause", "key"})

    @server.tool(annotations=READS)
    @needs("responder")
    async def ask(
        id: Annotated[str, Field(description="The incident at hand.")],
        question: Annotated[str, Field(description="Such as: What did we set it to last time?")],
    ) -> dict[str, Any]:
        """Answer a question from past write-ups, with checked quotations as `sources`."""
        return (await app.live.ask(id, question)).model_dump(mode="json")

    @server.tool(annotations=_WRITES)
    @needs("responder")
    async def record_resolution(
        confirmed_by: Annotated[str, Field(description="The person who confirmed this account.")],
        title: Title | None = None,
        id: Annotated[str | None, Field(description="An open incident to resolve.")] = None,
        service: str | None = None,
        description: str | None = None,
        symptoms: list[str] | None = None,
        logs: str | None = None,
        occurred_at: Annotated[str | None, Field(description="Its start, in ISO 8601.")] = None,
        resolved_at: Annotated[str | None, Field(description="Its end, in ISO 8601.")] = None,
        root_cause: str | None = None,
        contributing_factors: list[str] | None = None,
        category: str | None = None,
        duplicate_of: Annotated[
            str | None, Field(description="The incident that it repeats.")
        ] = None,
        tags: list[str] | None = None,
        source_url: str | None = None,
        fix: str | None = None,
        outcome: Outcome | None = None,
        remedies: Annotated[
            list[Remedy] | None,
            Field(description="All that was tried, failures too. An open incident keeps its own."),
        ] = None,
        expected_revision: ExpectedRevision = None,
        dry_run: Annotated[bool, Field(description="Only show what would be kept.")] = False,
    ) -> Resolution:
        """Remember how an incident ended. Never record a diagnosis that no person has confirmed:
        show them the dry run first."""
        record = {n: v for n, v in locals().items() if v is not None and n in _RECORD_FIELDS}
        if not confirmed_by.strip():
            raise InputError("confirmed_by: only what a person confirmed is remembered.")
        return await app.resolver.resolve(
            record,
            actor=tool_actor(confirmed_by, expected_revision),
            dry_run=dry_run,
        )
