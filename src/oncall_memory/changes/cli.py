"""The commands that record and list changes."""

from typing import Annotated

import typer

from oncall_memory.surfaces.client import call, segment
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption
from oncall_memory.surfaces.record_input import minute
from oncall_memory.terminal.output import print_json, progress, say


def add(
    summary: Annotated[str, typer.Argument(help="What changed, in a line.")],
    service: Annotated[str, typer.Option(help="The service that was changed.")],
    at: Annotated[
        str | None, typer.Option(help="When, such as 2026-03-05T14:00Z. By default, now.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Its pipeline, commit or ticket.")] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Record a change. Diagnoses of its service list it for the next 24 hours."""
    sent = {"service": service, "summary": summary, "at": at, "url": url}
    change = call("POST", "/changes", sent, demo=demo, author=author)
    if as_json:
        print_json(change)
    else:
        say(f"Recorded a change to {change['service']} at {minute(change['at'])} UTC.")


def list_changes(
    service: Annotated[str | None, typer.Option(help="In any spelling, or by an alias.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 50,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List changes, the newest first."""
    from oncall_memory.terminal.screen import one_line

    found = call("GET", "/changes", demo=demo, service=service, limit=limit)
    if as_json:
        print_json(found)
        return
    for one in found:
        say(f"{one['id']}  {minute(one['at'])}  {one_line(one['service'])}  {one['summary']}")
    progress(f"{len(found):,} shown. Times are in UTC.")


def delete(
    id: Annotated[str, typer.Argument(help="As `oncall change list` shows it.")],
    demo: DemoOption = False,
) -> None:
    """Remove a change that was recorded by mistake."""
    call("DELETE", f"/changes/{segment(id)}", demo=demo)
    say(f"Deleted {id}.")


app = typer.Typer(help="Record deploys and other changes.", no_args_is_help=True)
app.command()(add)
app.command("list")(list_changes)
app.command()(delete)
