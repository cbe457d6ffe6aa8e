"""`oncall import --runbooks`, and `oncall runbook`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import DemoOption, JsonOption, actor, print_json, say, with_app
from oncall_memory.errors import InputError

if TYPE_CHECKING:
    from oncall_memory.integrations.importers import ReadOptions
    from oncall_memory.runtime import App

app = typer.Typer(help="The runbooks that `import --runbooks` stored.", no_args_is_help=True)

IdArgument = Annotated[str, typer.Argument(help="As `oncall runbook list` shows it.")]


def import_runbooks(
    paths: Sequence[Path],
    options: "ReadOptions",
    *,
    author: str | None,
    dry_run: bool,
    demo: bool,
    as_json: bool,
) -> None:
    """Exits with 1 if any file was refused; the rest are kept."""
    from oncall_memory.integrations.importers.runbooks import read_runbook_paths

    if options.model_dump(exclude_defaults=True).keys() - {"service", "encoding"}:
        raise InputError("Of the options for reading, runbooks take only --service and --encoding.")

    async def work(oncall: "App") -> bool:
        known = [service.name for service in await oncall.listing.services()]
        read = read_runbook_paths(paths, options.model_copy(update={"known_services": known}))
        found = list(read.runbooks.values())
        stored = await oncall.runbooks.store(found, actor=actor(author), dry_run=dry_run)
        notices = {"skipped": read.skipped, "problems": read.problems}
        if as_json:
            told = {kind: [notice.model_dump() for notice in all] for kind, all in notices.items()}
            print_json({"dry_run": dry_run, **stored.model_dump(), **told})
        else:
            for label, items in (
                ("Skipped", read.skipped),
                ("Refused", read.problems),
                ("Replaced", stored.replaced),
            ):
                for item in items:
                    say(f"{label}: {item}")
            counts = f"{len(stored.created):,} new, {len(stored.replaced):,} replaced"
            opening = "Dry run, nothing stored" if dry_run else "Runbooks stored"
            say(f"{opening}: {counts}, {len(stored.unchanged):,} unchanged.")
        if not (found or read.problems):
            raise InputError("No runbook was found there.")
        return not read.problems

    if not with_app(work, demo=demo, hindsight=False):
        raise typer.Exit(1)


@app.command("list")
def list_runbooks(demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """List them."""
    found = with_app(lambda oncall: oncall.runbooks.all(), demo=demo, hindsight=False)
    if as_json:
        print_json([runbook.model_dump(exclude={"about", "steps"}) for runbook in found])
    else:
        lines = (f"{r.id}  {r.service or 'any service'}  {r.title}" for r in found)
        say("\n".join(lines) or "There are none. Add some with `oncall import --runbooks PATH`.")


@app.command()
def show(id: IdArgument, demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """Print one, with all its steps."""
    from oncall_memory.cli.render import show_runbook

    runbook = with_app(lambda oncall: oncall.runbooks.get(id), demo=demo, hindsight=False)
    (print_json if as_json else show_runbook)(runbook)


@app.command()
def delete(id: IdArgument, demo: DemoOption = False) -> None:
    """Remove one. Its file is left as it is."""
    with_app(lambda oncall: oncall.runbooks.delete(id), demo=demo, hindsight=False)
    say(f"Deleted {id}.")
