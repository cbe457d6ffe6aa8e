"""The commands that record and list changes."""

from typing import Annotated

import typer

from oncall_memory.surfaces.client import call, segment
from oncall_memory.surfaces.commands import DemoOption
from oncall_memory.surfaces.options import Options, WriteOptions, with_options
from oncall_memory.surfaces.record_input import minute
from oncall_memory.terminal.output import progress, say

app = typer.Typer(help="Record deploys and other changes.", no_args_is_help=True)


@app.command()
@with_options
def add(
    summary: Annotated[str, typer.Argument(help="What changed, in a line.")],
    service: Annotated[str, typer.Option(help="The service that was changed.")],
    at: Annotated[str | None, typer.Option(help="Such as 2026-03-05T14:00Z. Default: now.")] = None,
    url: Annotated[str | None, typer.Option(help="Its pipeline, commit or ticket.")] = None,
    *,
    options: WriteOptions,
) -> None:
    """Record a change. Diagnoses of its service list it for the next 24 hours."""
    sent = {"service": service, "summary": summary, "at": at, "url": url}
    made = options.call("POST", "/changes", sent)
    options.print(made, f"Recorded a change to {made['service']} at {minute(made['at'])} UTC.")


@app.command("list")
@with_options
def list_changes(
    service: Annotated[str | None, typer.Option(help="In any spelling, or by an alias.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 50,
    *,
    options: Options,
) -> None:
    """List changes, the newest first."""
    from oncall_memory.terminal.screen import one_line

    found = options.call("GET", "/changes", service=service, limit=limit)
    rows = [(c["id"], minute(c["at"]), one_line(c["service"]), c["summary"]) for c in found]
    options.print(found, *map("  ".join, rows))
    progress(f"{len(found):,} shown. Times are in UTC.")


@app.command()
def delete(
    id: Annotated[str, typer.Argument(help="As `oncall change list` shows it.")],
    demo: DemoOption = False,
) -> None:
    """Remove a change that was recorded by mistake."""
    call("DELETE", f"/changes/{segment(id)}", demo=demo)
    say(f"Deleted {id}.")
