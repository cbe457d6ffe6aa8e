"""The commands that list, show, write and change records."""

import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncall_memory.cli.common import (
    AuthorOption,
    DemoOption,
    JsonOption,
    actor,
    print_json,
    printable,
    progress,
    say,
    with_app,
)
from oncall_memory.cli.given import (
    IdArgument,
    IncidentArgument,
    ServiceOption,
    TitleOption,
    read_record,
)
from oncall_memory.cli.operate import restore_backup
from oncall_memory.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from oncall_memory.incidents import Incident, Revision
    from oncall_memory.runtime import App, Resolution

CauseOption = Annotated[str | None, typer.Option("--root-cause", "--cause", help="Why it broke.")]
FixOption = Annotated[str | None, typer.Option(help="A remedy that was applied.")]
OutcomeOption = Annotated[
    str | None,
    typer.Option(help="Of --fix: WORKED, FAILED, MADE_WORSE or UNVERIFIED (the default)."),
]
CategoryOption = Annotated[str | None, typer.Option(help="A label for the kind of cause.")]

_QUEUED = "Hindsight will get the change when it is back; diagnoses have it already."


def resolve(
    file: IncidentArgument = None,
    id: Annotated[str | None, typer.Option(help="An open incident, or a new one's id.")] = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    root_cause: CauseOption = None,
    fix: FixOption = None,
    outcome: OutcomeOption = None,
    failed: Annotated[
        list[str] | None, typer.Option(help="A remedy that did not help. Repeat it for more.")
    ] = None,
    category: CategoryOption = None,
    author: AuthorOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be remembered; store nothing.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Record how an incident ended, so that the next diagnosis can draw on it."""
    fields = {"title": title, "service": service, "root_cause": root_cause, "category": category}
    record = read_record(file, json_only=False, id=id, fix=fix, outcome=outcome, **fields)
    if not (record.get("title") or record.get("id")):
        raise InputError("title: give --title, a FILE that has one, or an open incident's --id.")
    if outcome and not record.get("fix"):
        raise InputError("outcome: give it with the --fix that it describes.")

    async def work(app: "App") -> "Resolution":
        whole = await _with_failures(app, record, failed) if failed else record
        resolution = await app.records.resolve(whole, actor=actor(author), dry_run=dry_run)
        indexed = resolution.indexed or (not dry_run and await _index(app, resolution.id))
        return resolution.model_copy(update={"indexed": indexed})

    resolution = with_app(work, demo=demo, hindsight=not dry_run)
    if as_json:
        print_json(resolution)
        return
    say(f"{'Would remember' if dry_run else 'Remembered'} as {resolution.id}:")
    for line in resolution.retained.splitlines():
        say(f"  {line}")
    if not (dry_run or resolution.indexed):
        say(_QUEUED)


def correct(
    id: IdArgument,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE|-]", help="JSON with the fields to replace.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="What was wrong, in a line.")] = None,
    service: ServiceOption = None,
    root_cause: CauseOption = None,
    fix: Annotated[str | None, typer.Option(help="A remedy to add, or to give a verdict.")] = None,
    outcome: OutcomeOption = None,
    category: CategoryOption = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Change a record or add a remedy to it. Later imports leave the change alone."""
    fields = {"title": title, "service": service, "root_cause": root_cause, "category": category}
    changes = read_record(file, json_only=True, fix=fix, outcome=outcome, **fields)
    if not changes:
        raise InputError("Say what to change, such as --root-cause TEXT.")
    _change(
        "Corrected", lambda app: app.ledger.correct(id, changes, actor=actor(author)), demo, as_json
    )


def retire(
    id: IdArgument,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take a record out of memory. It stays in the ledger, and can be restored."""
    _change("Retired", lambda app: app.ledger.retire(id, actor=actor(author)), demo, as_json)


def restore(
    what: Annotated[
        str, typer.Argument(metavar="FILE|ID", help="A backup, or a retired record's id.")
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard what the ledger holds, for the backup.")
    ] = False,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Restore the ledger from a backup, or bring a retired record back."""
    if replace or what.endswith(".zip") or os.path.isfile(what):  # noqa: PTH113 (long ids raise)
        restore_backup(Path(what), replace=replace, demo=demo, as_json=as_json)
    else:
        _change(
            "Restored", lambda app: app.ledger.restore(what, actor=actor(author)), demo, as_json
        )


def delete(
    id: IdArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Erase a record for good, with its revisions and the saved diagnoses that quote it."""
    if not yes:
        if not sys.stdin.isatty():
            raise InputError("Deleting cannot be undone. Add --yes, or use `oncall retire`.")
        typer.confirm(f"Erase {printable(id)} for good?", abort=True, err=True)

    async def erase(app: "App") -> "Incident":
        incident = await app.ledger.get(id)
        await app.ledger.delete(id)
        return incident

    _change("Deleted", erase, demo, as_json)


def _change(
    done: str, edit: Callable[["App"], Awaitable["Incident"]], demo: bool, as_json: bool
) -> None:
    async def work(app: "App") -> tuple[str, bool]:
        incident = await edit(app)
        return incident.id, await _index(app, incident.id)

    id, indexed = with_app(work, demo=demo)
    if as_json:
        print_json({"id": id, "indexed": indexed})
    else:
        say(f"{done} {id}." if indexed else f"{done} {id}. {_QUEUED}")


async def _index(app: "App", id: str) -> bool:
    return await app.indexing.wait_for_hindsight() and await app.indexing.indexed(id)


async def _with_failures(app: "App", record: dict[str, Any], failed: list[str]) -> dict[str, Any]:
    """Sending `remedies` replaces a known incident's own, so those go along."""
    from oncall_memory.incidents import Incident, validate

    remedies = validate(Incident, {"title": "-", "remedies": record.get("remedies")}).remedies
    if record.get("id") and "remedies" not in record:
        with suppress(NotFoundError):
            remedies = (await app.ledger.get(str(record["id"]))).remedies
    known = [remedy.action for remedy in remedies if remedy.failed]
    added = [{"action": action, "outcome": "FAILED"} for action in failed if action not in known]
    return record | {"remedies": [*(remedy.model_dump() for remedy in remedies), *added]}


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
