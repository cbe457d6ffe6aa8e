"""The `oncall runbook` commands."""

from typing import Annotated

import typer

from oncall_memory.surfaces.client import call, segment
from oncall_memory.surfaces.commands import DemoOption, JsonOption
from oncall_memory.terminal.output import print_json, say

app = typer.Typer(help="Read the runbooks that `import --runbooks` stored.", no_args_is_help=True)

IdArgument = Annotated[str, typer.Argument(help="As `oncall runbook list` shows it.")]


@app.command("list")
def list_runbooks(demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """List the runbooks, each with its id, service and title."""
    found = call("GET", "/runbooks", demo=demo)
    if as_json:
        print_json(found)
    else:
        lines = (f"{r['id']}  {r['service'] or 'any service'}  {r['title']}" for r in found)
        say("\n".join(lines) or "There are none. Add some with `oncall import --runbooks PATH`.")


@app.command()
def show(id: IdArgument, demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """Print a runbook, with all its steps."""
    from oncall_memory.diagnosis.render import show_runbook
    from oncall_memory.runbooks.models import Runbook

    runbook = Runbook(**call("GET", f"/runbooks/{segment(id)}", demo=demo))
    (print_json if as_json else show_runbook)(runbook)


@app.command()
def delete(id: IdArgument, demo: DemoOption = False) -> None:
    """Remove a runbook. Its file is left as it is."""
    call("DELETE", f"/runbooks/{segment(id)}", demo=demo)
    say(f"Deleted {id}.")
