"""The commands that list, show, write and change records."""

import sys
from typing import Annotated, Any

import typer

from oncall_memory.errors import InputError
from oncall_memory.surfaces.client import Api, call, incident_path, segment, with_api
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption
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
    day,
    read_record,
    remember,
    warn,
    with_failures,
)
from oncall_memory.terminal.output import print_json, printable, progress, say

_REVISIONS_AT_ONCE = 200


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
        with_failures(record, failed) if failed else record,
        author=author,
        expected_revision=expected_revision,
        overwrite=False if failed and "remedies" not in record else None,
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
    signed = {"author": author, "expected_revision": expected_revision}
    _print_change(
        "Corrected", call("PATCH", incident_path(id), changes, demo=demo, **signed), as_json
    )


def retire(
    id: IdArgument,
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take a record out of memory. It stays in the ledger, and `unretire` brings it back."""
    signed = {"author": author, "expected_revision": expected_revision}
    _print_change(
        "Retired", call("POST", f"{incident_path(id)}/retire", demo=demo, **signed), as_json
    )


def unretire(
    id: IdArgument,
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Bring a retired record back."""
    signed = {"author": author, "expected_revision": expected_revision}
    restored = call("POST", f"{incident_path(id)}/restore", demo=demo, **signed)
    _print_change("Brought back", restored, as_json)


def undo(
    decision: Annotated[str, typer.Argument(help="A decision's id, as `oncall show` lists it.")],
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take back a review, label, split or relevance mark. What was changed since stays."""
    undone = call("POST", f"/decisions/{segment(decision)}/undo", demo=demo, author=author)
    print_json(undone) if as_json else say(f"Undone on {', '.join(undone['ids'])}.")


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

    signed = {"author": author, "expected_revision": expected_revision}
    # Hindsight holds a copy of the text, so this is worth starting it for.
    deletion = with_api(
        lambda api: api.call("DELETE", incident_path(id), **signed), demo=demo, hindsight=True
    )
    if as_json:
        print_json(deletion)
        return
    say(f"Deleted {deletion['id']}." + ("" if deletion["indexed"] else f" {QUEUED}"))
    if deletion["merged"]:
        say(f"Merged into it, and deleted too: {', '.join(deletion['merged'])}.")
    for what, count in (
        ("Saved diagnoses of it, deleted too", deletion["diagnoses_deleted"]),
        ("Saved diagnoses from which its text was removed", deletion["diagnoses_redacted"]),
        ("Its recurrences, now linked without it", len(deletion["relinked"])),
    ):
        if count:
            say(f"{what}: {count:,}.")


def _print_change(done: str, detail: dict[str, Any], as_json: bool) -> None:
    id, indexed, warnings = detail["incident"]["id"], detail["indexed"], detail["warnings"]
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
    from oncall_memory.terminal.screen import one_line

    asked = {"q": " ".join(words or ()), "service": service, "status": status, "limit": limit}
    page = call("GET", "/incidents", demo=demo, **asked)
    if as_json:
        print_json(page)
        return
    rows = [
        (
            item["id"],
            day(item["occurred_at"]),
            item["status"],
            item["service"] or "-",
            item["title"],
        )
        for item in page["items"]
    ]
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row, item in zip(rows, page["items"], strict=True):
        say("  ".join(map(str.ljust, map(one_line, row), widths)).rstrip())
        for match in item["matches"] if sys.stdout.isatty() or where else ():
            if match["field"] not in ("id", "title", "service"):  # the row shows those
                say(f"    {match['field'].replace('_', ' ')}: {match['excerpt']}")
    progress(f"{len(rows):,} of {page['total']:,} shown.")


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
    from oncall_memory.records.models import Incident
    from oncall_memory.records.revisions import Revision

    async def work(api: Api) -> None:
        path = incident_path(id)
        detail = await api.call("GET", path)
        record, last = detail["incident"], detail["revision"]
        if revision is not None:
            record, last = await api.call("GET", f"{path}/revisions/{revision}"), revision
        revisions = []
        for offset in range(0, last, _REVISIONS_AT_ONCE):
            limit = min(_REVISIONS_AT_ONCE, last - offset)
            page = await api.call("GET", f"{path}/revisions", offset=offset, limit=limit)
            revisions += page["items"]
        sources = await api.call("GET", "/sources", incident=record["id"])
        if as_json:
            about = {"revisions": revisions, "sources": sources, "decisions": detail["decisions"]}
            print_json(record | about)
            return
        show_record(Incident(**record), [Revision(**one) for one in revisions])
        for file in sources["files"]:
            say(f"Imported from {file['place']} on {day(file['at'])}.")
        for one in detail["decisions"]:
            made = filter(None, [day(one["at"]), one["author"], one["undone_at"] and "undone"])
            say(f"Decision {one['id']} ({', '.join(made)}): {one['summary']}")
        say(f"This is revision {last}.")
        warn(detail["warnings"] if last == detail["revision"] else [])

    with_api(work, demo=demo)
