"""`oncall token`."""

from typing import Annotated

import typer

from oncall_memory.settings import Role
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption, with_app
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
    from oncall_memory.records.revisions import Actor

    made = with_app(
        lambda oncall: oncall.credentials.create_token(name, role, actor=Actor(author)),
        demo=demo,
        hindsight=False,
    )
    say(made.token)
    progress(f"Made a {role} token for {made.name}. Copy it now: it is not shown again.")


@app.command("list")
def list_tokens(demo: DemoOption = False, json: JsonOption = False) -> None:
    """List the tokens by name and role."""
    tokens = with_app(lambda oncall: oncall.credentials.tokens(), demo=demo, hindsight=False)
    if json:
        print_json([token.model_dump(mode="json") for token in tokens])
    elif not tokens:
        say("There are no personal tokens. `oncall token create NAME --role ROLE` makes one.")
    else:
        width = max(len(token.name) for token in tokens)
        for token in tokens:
            say(f"{token.name:{width}}  {token.role:9}  since {token.created_at:%Y-%m-%d}")


@app.command()
def revoke(name: Name, demo: DemoOption = False) -> None:
    """End a token, or a person's sessions, at once on every server."""
    with_app(lambda oncall: oncall.credentials.revoke(name), demo=demo, hindsight=False)
    say(f"Revoked {name}.")
