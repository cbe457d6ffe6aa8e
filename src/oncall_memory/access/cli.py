"""The commands that make, list and revoke personal tokens."""

from typing import Annotated

import typer

from oncall_memory.settings import Role
from oncall_memory.surfaces.client import call, segment
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption
from oncall_memory.terminal.output import print_json, progress, say

app = typer.Typer(help="Give people and programs tokens of their own.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Whose it is. Changes made with it bear this name.")]


@app.command()
def create(
    name: Name,
    role: Annotated[
        Role, typer.Option(help="A viewer reads, a responder also writes, an admin also deletes.")
    ] = "viewer",
    author: AuthorOption = None,
    demo: DemoOption = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    made = call("POST", "/tokens", {"name": name, "role": role}, demo=demo, author=author)
    say(made["token"])
    progress(f"Made a {role} token for {made['name']}. Copy it now: it is not shown again.")


@app.command("list")
def list_tokens(demo: DemoOption = False, json: JsonOption = False) -> None:
    """List the tokens by name and role."""
    tokens = call("GET", "/tokens", demo=demo)
    if json:
        print_json(tokens)
    elif not tokens:
        say("There are no personal tokens. `oncall token create NAME --role ROLE` makes one.")
    else:
        width = max(len(token["name"]) for token in tokens)
        for token in tokens:
            say(f"{token['name']:{width}}  {token['role']:9}  since {token['created_at'][:10]}")


@app.command()
def revoke(name: Name, demo: DemoOption = False) -> None:
    """End a token, or a person's sessions, at once on every server."""
    call("DELETE", f"/tokens/{segment(name)}", demo=demo)
    say(f"Revoked {name}.")
