"""`oncall runbook`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.surfaces.commands import DemoOption, JsonOption, with_app
from oncall_memory.terminal.output import print_json, say

if TYPE_CHECKING:
    pass


app = typer.Typer(help="Read the runbooks that `import --runbooks` stored.", no_args_is_help=True)

IdArgument = Annotated[str, typer.Argument(help="As `oncall runbook list` shows it.")]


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
    from oncall_memory.diagnosis.render import show_runbook

    runbook = with_app(lambda oncall: oncall.runbooks.get(id), demo=demo, hindsight=False)
    (print_json if as_json else show_runbook)(runbook)


@app.command()
def delete(id: IdArgument, demo: DemoOption = False) -> None:
    """Remove one. Its file is left as it is."""
    with_app(lambda oncall: oncall.runbooks.delete(id), demo=demo, hindsight=False)
    say(f"Deleted {id}.")
