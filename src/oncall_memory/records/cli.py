"""The commands that list, show, write and change records."""

import sys
from typing import Annotated, Any

import typer

from oncall_memory.errors import InputError
from oncall_memory.surfaces.client import Api, incident_path, segment, with_api
from oncall_memory.surfaces.options import (
    EditOptions,
    Options,
    ResolutionFields,
    ResolveOptions,
    WriteOptions,
    with_options,
)
from oncall_memory.surfaces.record_input import (
    QUEUED,
    IdArgument,
    IncidentArgument,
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


@with_options
def resolve(
    file: IncidentArgument = None,
    id: Annotated[str | None, typer.Option(help="An open incident, or a new one's id.")] = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    failed: Annotated[
        list[str] | None, typer.Option(help="A remedy that did not help. Repeat it for more.")
    ] = None,
    *,
    fields: ResolutionFields,
    options: ResolveOptions,
) -> None:
    """Record how an incident ended, so that the next diagnosis can draw on it."""
    record = read_record(file, id=id, title=title, service=service, **vars(fields))
    if not (record.get("title") or record.get("id")):
        raise InputError("title: give --title, a FILE that has one, or an open incident's --id.")
    if fields.outcome and not record.get("fix"):
        raise InputError("outcome: give it with the --fix that it describes.")
    overwrite = False if failed and "remedies" not in record else None
    record = with_failures(record, failed) if failed else record
    remember(record, overwrite=overwrite, **vars(options))


@with_options
def correct(
    id: IdArgument,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE|-]", help="JSON with any fields to replace.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="What was wrong, in a line.")] = None,
    service: ServiceOption = None,
    *,
    fields: ResolutionFields,
    options: EditOptions,
) -> None:
    """Change a record or add a remedy to it. Later imports leave the change alone."""
    changes = read_record(file, json_only=True, title=title, service=service, **vars(fields))
    if not changes:
        raise InputError("Say what to change, such as --root-cause TEXT.")
    _print_change("Corrected", options.call("PATCH", incident_path(id), changes), options)


@with_options
def retire(id: IdArgument, *, options: EditOptions) -> None:
    """Take a record out of memory. It stays in the ledger, and `unretire` brings it back."""
    _print_change("Retired", options.call("POST", f"{incident_path(id)}/retire"), options)


@with_options
def unretire(id: IdArgument, *, options: EditOptions) -> None:
    """Bring a retired record back."""
    _print_change("Brought back", options.call("POST", f"{incident_path(id)}/restore"), options)


@with_options
def undo(
    decision: Annotated[str, typer.Argument(help="A decision's id, as `oncall show` lists it.")],
    *,
    options: WriteOptions,
) -> None:
    """Take back a decision, such as a review or a label. What was changed since stays."""
    undone = options.call("POST", f"/decisions/{segment(decision)}/undo")
    options.print(undone, f"Undone on {', '.join(undone['ids'])}.")


@with_options
def delete(
    id: IdArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    *,
    options: EditOptions,
) -> None:
    """Erase a record for good, with any merged into it, and its part in saved diagnoses."""
    if not yes:
        if not sys.stdin.isatty():
            raise InputError("Deleting cannot be undone. Add --yes, or use `oncall retire`.")
        question = f"Erase {printable(id)}, and any incident that was merged into it, for good?"
        typer.confirm(question, abort=True, err=True)

    signed = {"author": options.author, "expected_revision": options.expected_revision}
    # Hindsight holds a copy of the text, so this is worth starting it for.
    gone = with_api(
        lambda api: api.call("DELETE", incident_path(id), **signed),
        demo=options.demo,
        hindsight=True,
    )
    effects = {
        "Merged into it, and deleted too": ", ".join(gone["merged"]),
        "Saved diagnoses of it, deleted too": gone["diagnoses_deleted"],
        "Saved diagnoses from which its text was removed": gone["diagnoses_redacted"],
        "Its recurrences, now linked without it": len(gone["relinked"]),
    }
    done = f"Deleted {gone['id']}." + ("" if gone["indexed"] else f" {QUEUED}")
    options.print(gone, done, *(f"{what}: {which}." for what, which in effects.items() if which))


def _print_change(done: str, detail: dict[str, Any], options: Options) -> None:
    id, indexed, warnings = detail["incident"]["id"], detail["indexed"], detail["warnings"]
    said = f"{done} {id}." if indexed else f"{done} {id}. {QUEUED}"
    options.print({"id": id, "indexed": indexed, "warnings": warnings}, said)
    warn([] if options.as_json else warnings)


@with_options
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
    *,
    options: Options,
) -> None:
    """List incidents, the best match first, or else the newest."""
    from oncall_memory.terminal.screen import one_line

    asked = {"q": " ".join(words or ()), "service": service, "status": status, "limit": limit}
    page = options.call("GET", "/incidents", **asked)
    if options.as_json:
        print_json(page)
        return
    rows = [
        (one["id"], day(one["occurred_at"]), one["status"], one["service"] or "-", one["title"])
        for one in page["items"]
    ]
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row, item in zip(rows, page["items"], strict=True):
        say("  ".join(map(str.ljust, map(one_line, row), widths)).rstrip())
        for match in item["matches"] if sys.stdout.isatty() or where else ():
            if match["field"] not in ("id", "title", "service"):  # the row shows those
                say(f"    {match['field'].replace('_', ' ')}: {match['excerpt']}")
    progress(f"{len(rows):,} of {page['total']:,} shown.")


@with_options
def show(
    id: IdArgument,
    revision: Annotated[
        int | None, typer.Option(help="Show the record as this revision left it.")
    ] = None,
    *,
    options: Options,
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
        if options.as_json:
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

    with_api(work, demo=options.demo)
