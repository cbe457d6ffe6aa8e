"""`oncall list` and `oncall show`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import DemoOption, JsonOption, print_json, progress, say, with_app
from oncall_memory.cli.given import IdArgument

if TYPE_CHECKING:
    from oncall_memory.incidents import Incident, Revision
    from oncall_memory.runtime import App


def list_incidents(
    words: Annotated[list[str] | None, typer.Argument(help="Words that must all occur.")] = None,
    service: Annotated[str | None, typer.Option(help="In any spelling, or by an alias.")] = None,
    status: Annotated[
        str | None, typer.Option(help="open, resolved, retired or all. Default: the first two.")
    ] = None,
    limit: Annotated[int, typer.Option(help="At most 1,000.")] = 50,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List incidents, the newest first."""
    from oncall_memory.cli.screen import one_line
    from oncall_memory.diagnosis import day
    from oncall_memory.incidents import Filters, validate

    asked = {"q": " ".join(words or ()), "service": service, "status": status, "limit": limit}
    filters = validate(Filters, asked)
    page = with_app(lambda app: app.listing.page(filters), demo=demo, hindsight=False)
    if as_json:
        print_json(page)
        return
    rows = [
        (item.id, day(item.occurred_at), item.status, item.service or "-", item.title)
        for item in page.items
    ]
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, map(one_line, row), widths)).rstrip())
    progress(f"{len(rows):,} of {page.total:,} shown.")


def show(id: IdArgument, demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """Print one record with its revisions."""
    from oncall_memory.cli.render import show_record

    async def work(app: "App") -> tuple["Incident", list["Revision"]]:
        return await app.ledger.get(id), await app.ledger.revisions(id)

    incident, revisions = with_app(work, demo=demo, hindsight=False)
    if as_json:
        history = [revision.model_dump(mode="json") for revision in revisions]
        print_json(incident.model_dump(mode="json") | {"revisions": history})
    else:
        show_record(incident, revisions)
