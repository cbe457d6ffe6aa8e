"""`oncall recurring`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption, actor, with_app
from oncall_memory.terminal.output import print_json, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.insights.models import Occurrence, Recurrence, RecurringFailure


_LINE = 200  # characters of a quoted text


def recurring(
    service: Annotated[str | None, typer.Option(help="Only this service's.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most failures to list.")] = 20,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="First take this incident out of its failure. Repeatable."),
    ] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the failures that came back, what they cost, and what worked and failed."""

    async def find(app: "App") -> "Recurrence":
        if split:
            await app.recurring.split(split, actor=actor(author))
        return await app.recurring.find(service)

    found = with_app(find, demo=demo, hindsight=False)
    if as_json:
        print_json(found.page(limit))
    else:
        say("\n".join(_describe(found, limit)))


def _describe(found: "Recurrence", limit: int) -> Iterator[str]:
    from oncall_memory.insights.wording import outage_count

    if not found.failures:
        yield "No failure was found to have come twice.\n"
    for failure in found.failures[:limit]:
        yield from _failure(failure)
    if len(found.failures) > limit:
        yield f"… and {len(found.failures) - limit:,} more; raise --limit to see them.\n"
    if found.services:
        titles = ", or by the name in the title" * any(one.from_titles for one in found.services)
        yield f"By service{titles}, whatever the cause:"
        yield from (f"  {outage_count(one)}" for one in found.services[:limit])
    if any(failure.possible for failure in found.failures):
        yield "\n`oncall eval confirm` asks about the possible ones. --split ID takes one out."


def _failure(failure: "RecurringFailure") -> Iterator[str]:
    from oncall_memory.evals.runs.rendering import clip
    from oncall_memory.insights.wording import frequency, track_record

    where = f" [{failure.service}]" if failure.service else ""
    yield f"{clip(failure.title, _LINE)}{where}: {frequency(failure)}"
    if cause := next((one.cause for one in failure.incidents if one.cause), None):
        yield f"  Cause: {clip(cause, _LINE)}"
    yield from (_member(one, "confirmed" if one.confirmed else "") for one in failure.incidents)
    yield from (_member(one, "possible") for one in failure.possible)
    for remedy in failure.remedies:
        yield f"  {track_record(remedy).capitalize()}: {clip(remedy.action, _LINE)}"
    for quoted in failure.quoted_remedies:
        what = "the fix" if quoted.kind == "fix" else "failed"
        yield f"  Possibly {what} in {quoted.incident_id}: “{clip(quoted.quote, _LINE)}”"
    yield ""


def _member(one: "Occurrence", standing: str) -> str:
    from oncall_memory.evals.runs.rendering import clip

    date = f"{one.occurred_at:%Y-%m-%d}" if one.occurred_at else "undated"
    return f"  {date:<10}  {one.id}  {clip(one.title, _LINE)}" + (standing and f" ({standing})")
