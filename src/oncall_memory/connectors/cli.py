"""The commands that add, list, sync and remove connectors."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError
from oncall_memory.surfaces.commands import AuthorOption, JsonOption, actor, with_app
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.connectors.models import Connector, ConnectorDetails, ConnectorPreview

NameArgument = Annotated[str, typer.Argument(help="The connector's name, such as postmortems.")]
Text = str | None


def add(
    name: NameArgument,
    git: Annotated[Text, typer.Option(metavar="URL", help="A repository to clone.")] = None,
    confluence: Annotated[Text, typer.Option(metavar="URL", help="A space, or a page.")] = None,
    jira: Annotated[Text, typer.Option(metavar="URL", help="A site. Needs --query.")] = None,
    github: Annotated[
        Text, typer.Option(metavar="URL", help="A repository. Needs --label.")
    ] = None,
    branch: Annotated[Text, typer.Option(help="Git. By default, the repository's own.")] = None,
    path: Annotated[
        list[str] | None, typer.Option(help="Git: a folder, file or pattern. May be repeated.")
    ] = None,
    link: Annotated[Text, typer.Option(help="Git: a file's web address, with {path}.")] = None,
    query: Annotated[Text, typer.Option(help="Jira: the JQL that finds incidents.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="GitHub. If repeated, an issue needs all.")
    ] = None,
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
    from oncall_memory.connectors.models import ConnectorConfig
    from oncall_memory.connectors.sources.git import is_local_path
    from oncall_memory.records.models import validate

    if git and is_local_path(git) and Path(git).exists():
        git = str(Path(git).resolve())
    addresses = {"git": git, "confluence": confluence, "jira": jira, "github": github}
    given = [{"kind": kind, "url": url} for kind, url in addresses.items() if url]
    if len(given) != 1:
        raise InputError("Give one of --git, --confluence, --jira and --github.")
    fields = {
        "name": name,
        "branch": branch,
        "paths": path or [],
        "link": link,
        "query": query,
        "labels": label or [],
        "runbooks": runbooks,
        "token_env": token_env,
        "user": user,
        "api_url": api_url,
        "every_minutes": every,
        "service": service,
        "timezone": timezone,
        "date_order": date_order,
    }
    config = validate(ConnectorConfig, given[0] | fields)

    def send(*, dry_run: bool) -> "ConnectorPreview":
        return with_app(
            lambda app: app.connectors.add(config, actor=actor(author), dry_run=dry_run),
            hindsight=False,
        )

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


def list_connectors(as_json: JsonOption = False) -> None:
    """List the connectors, each with its last sync."""
    found = with_app(lambda app: app.connectors.all(), hindsight=False)
    if as_json:
        print_json([connector.model_dump(mode="json") for connector in found])
        return
    for connector in found:
        _show(connector)
    if not found:
        progress("There are no connectors. `oncall connector add --help` tells how to add one.")


def sync(
    name: Annotated[Text, typer.Argument(help="By default, every connector.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Take what has changed, now. Exits with 1 if a source failed."""

    async def work(app: "App") -> list["ConnectorDetails"]:
        names = [name] if name else [one.config.name for one in await app.connectors.all()]
        if not names:
            raise InputError("There are no connectors. Add one with `oncall connector add`.")
        synced = [await app.connectors.sync(one) for one in names]
        await app.indexing.catch_up()
        return synced

    synced = with_app(work, hindsight=False)
    if as_json:
        print_json([connector.model_dump(mode="json") for connector in synced])
    for connector in () if as_json else synced:
        _show(connector)
        for note in connector.not_read:
            say(f"  Not read: {note}")
    if any(connector.last_run and connector.last_run.error for connector in synced):
        raise typer.Exit(1)


def remove(name: NameArgument) -> None:
    """Stop following a source. The records that came from it stay."""
    with_app(lambda app: app.connectors.remove(name), hindsight=False)
    say(f"Removed {name}. Its records stay.")


def _show_preview(preview: "ConnectorPreview") -> None:
    from oncall_memory.terminal.screen import one_line

    say(f"Found {preview.listed:,} at the source.{' A sample:' if preview.records else ''}")
    for record in preview.records:
        day = f" ({record.occurred_at:%F})" if record.occurred_at else ""
        say(f"  {one_line(record.title)}{day}")
        if record.cause:
            say(f"    Cause: {one_line(record.cause)}")
        say(f"    {record.link}")
    for line in (*preview.notes, *preview.notices):
        say(line)


def _show(connector: "Connector") -> None:
    config, run = connector.config, connector.last_run
    say(f"{config.name}  {config.kind}  {config.url}{'  STALE' if connector.stale else ''}")
    say(f"  {run.at:%F %H:%M} UTC: {run.summary}" if run else "  Not synced yet.")
    if run and run.error:
        say(f"  Failed: {run.error}")


app = typer.Typer(help="Follow git, Confluence, Jira and GitHub.", no_args_is_help=True)
app.command()(add)
app.command("list")(list_connectors)
app.command()(sync)
app.command()(remove)
