"""The commands that list, show, write and change records."""

import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption, actor, with_app
from oncall_memory.surfaces.record_input import (
    QUEUED,
    CategoryOption,
    CauseOption,
    FixOption,
    IdArgument,
    IncidentArgument,
    OutcomeOption,
    RevisionOption,
    ServiceOption,
    TitleOption,
    index_now,
    read_record,
    remember,
    warn,
    with_failures,
)
from oncall_memory.terminal.output import print_json, printable, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.ops.deleting import Deletion
    from oncall_memory.records.models import Incident


def restore_backup(file: Path, *, replace: bool, demo: bool, as_json: bool) -> None:
    from oncall_memory.ops.backup import restore_backup

    async def work(app: "App") -> tuple[int, int]:
        count = await restore_backup(app.database, file, replace=replace)
        return count, (await app.indexing.catch_up()).pending

    count, pending = with_app(work, demo=demo)
    if as_json:
        print_json({"incidents": count, "pending": pending})
    else:
        later = f" Found by keyword only until Hindsight is up: {pending:,}." if pending else ""
        say(f"Restored {count:,} incidents from {file}.{later}")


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
    expected_revision: RevisionOption = None,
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

    remember(
        lambda app: app.resolver.resolve(
            with_failures(record, failed) if failed else record,
            actor=actor(author),
            expected_revision=expected_revision,
            overwrite=False if failed and "remedies" not in record else None,
            dry_run=dry_run,
        ),
        dry_run=dry_run,
        demo=demo,
        as_json=as_json,
    )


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
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Change a record or add a remedy to it. Later imports leave the change alone."""
    fields = {"title": title, "service": service, "root_cause": root_cause, "category": category}
    changes = read_record(file, json_only=True, fix=fix, outcome=outcome, **fields)
    if not changes:
        raise InputError("Say what to change, such as --root-cause TEXT.")
    _change(
        "Corrected",
        lambda app: app.ledger.correct(
            id, changes, actor=actor(author), expected_revision=expected_revision
        ),
        demo,
        as_json,
    )


def retire(
    id: IdArgument,
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take a record out of memory. It stays in the ledger, and can be restored."""
    _change(
        "Retired",
        lambda app: app.ledger.retire(id, actor=actor(author), expected_revision=expected_revision),
        demo,
        as_json,
    )


def restore(
    what: Annotated[
        str, typer.Argument(metavar="FILE|ID", help="A backup, or a retired record's id.")
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard what the ledger holds, for the backup.")
    ] = False,
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Restore the ledger from a backup, or bring a retired record back."""
    if replace or what.endswith(".zip") or os.path.isfile(what):  # noqa: PTH113 (long ids raise)
        restore_backup(Path(what), replace=replace, demo=demo, as_json=as_json)
    else:
        _change(
            "Restored",
            lambda app: app.ledger.restore(
                what, actor=actor(author), expected_revision=expected_revision
            ),
            demo,
            as_json,
        )


def undo(
    decision: Annotated[str, typer.Argument(help="A decision's id, as `oncall show` lists it.")],
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take back a review, label, split or relevance mark. What was changed since stays."""
    records = with_app(
        lambda app: app.decisions.undo(decision, actor=actor(author)), demo=demo, hindsight=False
    )
    ids = [record.id for record in records]
    if as_json:
        print_json({"ids": ids})
    else:
        say(f"Undone on {', '.join(ids)}.")


def delete(
    id: IdArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Erase a record for good, with any merged into it, and its part in saved diagnoses."""
    if not yes:
        if not sys.stdin.isatty():
            raise InputError("Deleting cannot be undone. Add --yes, or use `oncall retire`.")
        question = f"Erase {printable(id)}, and any incident that was merged into it, for good?"
        typer.confirm(question, abort=True, err=True)

    async def erase(app: "App") -> "Deletion":
        deletion = await app.deleter.delete(
            id, actor=actor(author), expected_revision=expected_revision
        )
        return deletion.model_copy(update={"indexed": await index_now(app, deletion.id)})

    deletion = with_app(erase, demo=demo)
    if as_json:
        print_json(deletion)
        return
    say(f"Deleted {deletion.id}." if deletion.indexed else f"Deleted {deletion.id}. {QUEUED}")
    if deletion.merged:
        say(f"Merged into it, and deleted too: {', '.join(deletion.merged)}.")
    for what, count in (
        ("Saved diagnoses of it, deleted too", deletion.diagnoses_deleted),
        ("Saved diagnoses from which its text was removed", deletion.diagnoses_redacted),
        ("Its recurrences, now linked without it", len(deletion.relinked)),
    ):
        if count:
            say(f"{what}: {count:,}.")


def _change(
    done: str, edit: Callable[["App"], Awaitable["Incident"]], demo: bool, as_json: bool
) -> None:
    async def work(app: "App") -> tuple[str, bool, list[str]]:
        incident = await edit(app)
        return incident.id, await index_now(app, incident.id), await app.ledger.doubts(incident)

    id, indexed, warnings = with_app(work, demo=demo)
    if as_json:
        print_json({"id": id, "indexed": indexed, "warnings": warnings})
    else:
        say(f"{done} {id}." if indexed else f"{done} {id}. {QUEUED}")
        warn(warnings)


def list_incidents(
    words: Annotated[
        list[str] | None, typer.Argument(help='Words that must all occur, or "a phrase".')
    ] = None,
    service: Annotated[str | None, typer.Option(help="Its name, an alias, or a part.")] = None,
    status: Annotated[
        str | None, typer.Option(help="open, resolved, retired or all. Default: the first two.")
    ] = None,
    limit: Annotated[int, typer.Option(help="At most 1,000.")] = 50,
    where: Annotated[
        bool, typer.Option("--where", help="Show where the words matched, even in a pipe.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List incidents, the best match first, or else the newest."""
    from oncall_memory.diagnosis.answer.citing import day
    from oncall_memory.records.listing import Filters
    from oncall_memory.records.models import validate
    from oncall_memory.terminal.screen import one_line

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
    for row, item in zip(rows, page.items, strict=True):
        say("  ".join(map(str.ljust, map(one_line, row), widths)).rstrip())
        for match in item.matches if sys.stdout.isatty() or where else ():
            if match.field not in ("id", "title", "service"):  # the row shows those
                say(f"    {match.field.replace('_', ' ')}: {match.excerpt}")
    progress(f"{len(rows):,} of {page.total:,} shown.")


def show(
    id: IdArgument,
    revision: Annotated[
        int | None, typer.Option(help="Show the record as this revision left it.")
    ] = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print one record with its revisions and decisions."""
    from oncall_memory.diagnosis.render import show_record

    async def work(app: "App") -> None:
        # The revisions come first: a number older than the text can only refuse a later write.
        revisions = (await app.ledger.revisions(id))[:revision]
        incident = await (
            app.ledger.get(id) if revision is None else app.ledger.as_of(id, revision)
        )
        sources = await app.transfer.provenance(incident.id)
        decisions = await app.decisions.of(incident.id)
        if as_json:
            history = [revision.model_dump(mode="json") for revision in revisions]
            about = {"revisions": history, "sources": sources.model_dump(mode="json")}
            decided = {"decisions": [one.model_dump(mode="json") for one in decisions]}
            print_json(incident.model_dump(mode="json") | about | decided)
            return
        show_record(incident, revisions)
        for file in sources.files:
            say(f"Imported from {file.place} on {file.at:%Y-%m-%d}.")
        for one in decisions:
            made = ", ".join(
                filter(None, [f"{one.at:%Y-%m-%d}", one.author, "undone" * bool(one.undone_at)])
            )
            say(f"Decision {one.id} ({made}): {one.summary}")
        say(f"This is revision {len(revisions)}.")
        warn(await app.ledger.doubts(incident))

    with_app(work, demo=demo, hindsight=False)
