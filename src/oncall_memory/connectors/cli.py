"""The commands that add, list, sync and remove connectors."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from oncall_memory.errors import InputError
from oncall_memory.surfaces.client import Api, call, segment, with_api
from oncall_memory.surfaces.commands import AuthorOption, JsonOption
from oncall_memory.surfaces.record_input import day, minute
from oncall_memory.terminal.output import print_json, progress, say

app = typer.Typer(help="Follow git, Confluence, Jira and GitHub.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="The connector's name, such as postmortems.")]
Text = str | None
Texts = list[str] | None


@app.command()
def add(
    context: typer.Context,
    name: NameArgument,
    git: Annotated[Text, typer.Option(metavar="URL", help="A repository to clone.")] = None,
    confluence: Annotated[Text, typer.Option(metavar="URL", help="A space, or a page.")] = None,
    jira: Annotated[Text, typer.Option(metavar="URL", help="A site. Needs --query.")] = None,
    github: Annotated[Text, typer.Option(metavar="URL", help="Its issues. Needs --label.")] = None,
    branch: Annotated[Text, typer.Option(help="Git. By default, the repository's own.")] = None,
    path: Annotated[Texts, typer.Option(help="Git: a folder, file or pattern. Repeatable.")] = None,
    link: Annotated[Text, typer.Option(help="Git: a file's web address, with {path}.")] = None,
    query: Annotated[Text, typer.Option(help="Jira: the JQL that finds incidents.")] = None,
    label: Annotated[Texts, typer.Option(help="GitHub. If repeated, an issue needs all.")] = None,
    runbooks: Annotated[bool, typer.Option("--runbooks", help="It holds runbooks.")] = False,
    token_env: Annotated[
        Text, typer.Option(metavar="ONCALL_CONNECTOR_...", help="The variable with the token.")
    ] = None,
    user: Annotated[Text, typer.Option(help="The token's account; an e-mail address.")] = None,
    api_url: Annotated[Text, typer.Option(help="If the API is not at the usual place.")] = None,
    every: Annotated[int, typer.Option(metavar="MINUTES", help="Between syncs.")] = 15,
    service: Annotated[Text, typer.Option(help="For records that name no service.")] = None,
    timezone: Annotated[str, typer.Option(help="Of times written without one.")] = "UTC",
    date_order: Annotated[Text, typer.Option(metavar="dmy|mdy", help="Of 03/04/2026.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check and preview.")] = False,
    author: AuthorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check access to a source, preview it, and follow it from now on."""
    from oncall_memory.connectors.git import is_local_path
    from oncall_memory.connectors.models import ConnectorConfig

    if git and is_local_path(git) and Path(git).exists():
        git = str(Path(git).resolve())
    addresses = {"git": git, "confluence": confluence, "jira": jira, "github": github}
    given = [{"kind": kind, "url": url} for kind, url in addresses.items() if url]
    if len(given) != 1:
        raise InputError("Give one of --git, --confluence, --jira and --github.")
    config = {k: v for k, v in context.params.items() if k in ConnectorConfig.model_fields}
    config |= {**given[0], "paths": path or [], "labels": label or [], "every_minutes": every}

    def send(*, dry_run: bool) -> Any:
        return call("POST", "/connectors", config, demo=False, author=author, dry_run=dry_run)

    # A running server syncs within seconds, so a person sees the preview before it is added.
    asks = sys.stdin.isatty() and not (dry_run or as_json)
    preview = send(dry_run=dry_run or asks)
    if as_json:
        print_json(preview)
        return
    _show_preview(preview)
    if dry_run or (asks and not typer.confirm("Add it?")):
        say("Nothing was added.")
        return
    if asks:
        send(dry_run=False)
    say(f"Added {name}. A running `oncall serve` or `oncall worker` syncs it every {every} min.")
    say(f"To sync it now: oncall connector sync {name}")


@app.command("list")
def list_connectors(as_json: JsonOption = False) -> None:
    """List the connectors, each with its last sync."""
    _show(call("GET", "/connectors", demo=False), as_json)


@app.command()
def sync(
    name: Annotated[Text, typer.Argument(help="By default, every connector.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Take what has changed at the source, now. Exits with 1 if a source failed."""

    async def work(api: Api) -> list[Any]:
        every = await api.call("GET", "/connectors")
        names = [name] if name else [connector["config"]["name"] for connector in every]
        synced = [await api.call("POST", f"/connectors/{segment(one)}/sync") for one in names]
        if api.app:
            await api.app.indexing.catch_up()
        return synced

    _show(synced := with_api(work), as_json)
    if not synced or any(connector["last_run"]["error"] for connector in synced):
        raise typer.Exit(1)


@app.command()
def remove(name: NameArgument) -> None:
    """Stop following a source. The records that came from it stay."""
    call("DELETE", f"/connectors/{segment(name)}", demo=False)
    say(f"Removed {name}. Its records stay.")


def _show_preview(preview: Any) -> None:
    from oncall_memory.terminal.screen import one_line

    say(f"Found {preview['listed']:,} at the source.{' A sample:' if preview['records'] else ''}")
    for record in preview["records"]:
        when = f" ({day(record['occurred_at'])})" if record["occurred_at"] else ""
        say(f"  {one_line(record['title'])}{when}")
        if record["cause"]:
            say(f"    Cause: {one_line(record['cause'])}")
        say(f"    {record['link']}")
    for line in (*preview["notes"], *preview["notices"]):
        say(line)


def _show(connectors: list[Any], as_json: bool) -> None:
    if as_json:
        print_json(connectors)
        return
    if not connectors:
        progress("There are no connectors. `oncall connector add --help` tells how to add one.")
    for connector in connectors:
        config, run = connector["config"], connector["last_run"]
        say(f"{config['name']}  {config['kind']}  {config['url']}{'  STALE' * connector['stale']}")
        say(f"  {minute(run['at'])} UTC: {run['summary']}" if run else "  Not synced yet.")
        if run and run["error"]:
            say(f"  Failed: {run['error']}")
        for note in connector.get("not_read", ()):
            say(f"  Not read: {note}")
