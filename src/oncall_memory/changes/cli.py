"""The commands that record and list changes."""

from typing import Annotated

import typer

from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption, actor, with_app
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
    from oncall_memory.changes.models import NewChange
    from oncall_memory.records.models import validate

    sent = validate(NewChange, {"service": service, "summary": summary, "at": at, "url": url})
    change = with_app(
        lambda app: app.changes.record(sent, actor=actor(author)), demo=demo, hindsight=False
    )
    if as_json:
        print_json(change)
    else:
        say(f"Recorded a change to {change.service} at {change.at:%Y-%m-%d %H:%M} UTC.")


def list_changes(
    service: Annotated[str | None, typer.Option(help="In any spelling, or by an alias.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 50,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List changes, the newest first."""
    from oncall_memory.terminal.screen import one_line

    found = with_app(lambda app: app.changes.latest(service, limit), demo=demo, hindsight=False)
    if as_json:
        print_json([change.model_dump(mode="json") for change in found])
        return
    for change in found:
        say(
            f"{change.id}  {change.at:%Y-%m-%d %H:%M}  {one_line(change.service)}  {change.summary}"
        )
    progress(f"{len(found):,} shown. Times are in UTC.")


def delete(
    id: Annotated[str, typer.Argument(help="As `oncall change list` shows it.")],
    demo: DemoOption = False,
) -> None:
    """Remove a change that was recorded by mistake."""
    with_app(lambda app: app.changes.delete(id), demo=demo, hindsight=False)
    say(f"Deleted {id}.")


app = typer.Typer(help="Record deploys and other changes.", no_args_is_help=True)
app.command()(add)
app.command("list")(list_changes)
app.command()(delete)
