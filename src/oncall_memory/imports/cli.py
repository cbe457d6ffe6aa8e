"""`oncall import`, `oncall duplicates` and `oncall export`."""

import asyncio
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oncall_memory.errors import InputError
from oncall_memory.imports.folders import as_uploads
from oncall_memory.surfaces.client import Api, call, with_api
from oncall_memory.surfaces.commands import (
    AuthorOption,
    DemoOption,
    JsonOption,
    actor,
    destination,
    get_settings,
    is_remote,
    with_app,
)
from oncall_memory.terminal.meter import meter
from oncall_memory.terminal.output import print_json, printable, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.imports.models import ImportReport, ReadOptions, RecordSummary


_SHOWN = 15  # notices of each kind; --json has them all
_QUIET = 1.0  # seconds of reading before progress is shown
_VALUE = 80  # characters
_STORING = "Storing"


def import_history(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files and folders.")],
    runbooks: Annotated[
        bool, typer.Option("--runbooks", help="They are runbooks, not incidents.")
    ] = False,
    service: Annotated[str | None, typer.Option(help="For records that name no service.")] = None,
    accept_services: Annotated[
        bool, typer.Option("--accept-services", help="Apply the services that are proposed.")
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=HEADER", help="Which column holds a field. Repeat for more."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date like 03/04/2026.")
    ] = None,
    timezone: Annotated[str, typer.Option(help="Of times written without a zone.")] = "UTC",
    encoding: Annotated[
        str | None, typer.Option(help="Of text files, such as cp1251. Default: detected.")
    ] = None,
    sheet: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A sheet to read. Default: those that list incidents."),
    ] = None,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT", help="A file, a sheet, an id, or rows: 12, 12-20 or log.csv:12."
        ),
    ] = None,
    author: AuthorOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be imported; store nothing.")
    ] = False,
    wait: Annotated[
        bool,
        typer.Option(
            help="Index them now, in Hindsight too if it runs, or leave that to a server."
        ),
    ] = True,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Import past incidents. Exits with 1 if any was refused; the rest are kept."""
    from oncall_memory.imports.models import ImportReport, ReadOptions
    from oncall_memory.records.models import validate

    chosen = {
        "service": service,
        "accept_services": accept_services,
        "columns": dict(map(_field_and_header, column or ())),
        "date_order": date_order,
        "timezone": timezone,
        "encoding": encoding,
        "sheets": sheet or [],
        "leave_out": leave_out or [],
    }
    options = validate(ReadOptions, chosen)
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
    if runbooks:
        _import_runbooks(paths, options, author=author, dry_run=dry_run, demo=demo, as_json=as_json)
        return
    tell: Callable[[str], None] = (lambda text: None) if as_json else say

    async def here(app: "App") -> tuple[ImportReport, dict[str, int]]:
        from oncall_memory.imports.reader import read_paths
        from oncall_memory.imports.service import report_on
        from oncall_memory.llm.background import sending_notice

        known, earlier = await _with_known_services(app, options), await app.transfer.boilerplate()
        with _progress() as show:
            read = read_paths(paths, known, earlier=earlier, progress=show)
        if sent := sending_notice(app.settings, [found.narrative for found in read.incidents]):
            tell(sent)
        with _progress() as show:
            stage = partial(show, "Checking" if dry_run else _STORING)
            results = await app.transfer.take(
                read.incidents, read.origins, actor=actor(author), dry_run=dry_run, progress=stage
            )
            report = report_on(read, results, dry_run).model_copy(update={"model_notice": sent})
            tell("\n".join(_describe(report, accept_services)))
            waits = wait and results and not dry_run
            lag = await (app.indexing.catch_up() if waits else app.outbox.lag())
        if lag.pending and not dry_run:
            tell(f"Found by keyword only, until `oncall serve` indexes them: {lag.pending:,}.")
        return report, lag.model_dump()

    async def by_upload(api: Api) -> tuple[ImportReport, dict[str, int]]:
        with as_uploads(paths) as files:
            form = {"options": options.model_dump_json()}
            found = await api.upload("/import", files, form, author=author, dry_run=dry_run)
        report = ImportReport(**found)
        tell("\n".join(filter(None, [report.model_notice, *_describe(report, accept_services)])))
        index = (await api.call("GET", "/health"))["memory"]["index"] or {}
        return report, {name: index.get(name, 0) for name in ("pending", "stuck")}

    # This machine's files are read where they lie: with progress, and with no limit on an upload.
    if is_remote(get_settings(demo=demo)):
        report, lag = with_api(by_upload)
    else:
        report, lag = with_app(here, demo=demo, hindsight=False)
    if as_json:
        print_json(report.model_dump(mode="json") | lag)
    if not (report.records or report.problems):
        raise InputError("No incident was found there.")
    if report.problems or report.refused:
        raise typer.Exit(1)


async def _with_known_services(app: "App", options: "ReadOptions") -> "ReadOptions":
    known = [service.name for service in await app.listing.services()]
    return options.model_copy(update={"known_services": known})


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback that draws a progress bar for each slow stage of an import.

    If the import is interrupted, it says how many incidents were stored.
    """
    started, fate = time.monotonic(), ". Nothing was stored."
    bar, bar_stage, bars = None, "", ExitStack()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal bar, bar_stage, fate
        if stage == _STORING and done < total:
            fate = f": {done:,} of {total:,} are stored. Import again for the rest."
        elif stage == _STORING:
            fate = f". All {total:,} are stored, and `oncall serve` will index them."
        # Reading holds up the event loop, which would act on Ctrl-C only afterwards.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        if stage != bar_stage or done == total:
            bars.close()
            bar, bar_stage = None, stage
        if 0 < done < total and time.monotonic() - started > _QUIET:
            bar = bar or bars.enter_context(meter(stage))
            bar(done, total)

    try:
        with bars:
            yield show
    except (asyncio.CancelledError, KeyboardInterrupt):
        progress(f"Interrupted{fate}")
        raise


def _field_and_header(pair: str) -> tuple[str, str]:
    field, equals, header = (part.strip() for part in pair.partition("="))
    if not (field and equals):
        raise InputError("--column: write it as FIELD=HEADER, such as title=Headline.")
    return field, header


def _describe(report: "ImportReport", accepted: bool) -> Iterator[str]:
    """Yield the lines of an import's report, for printing in the terminal."""
    from oncall_memory.imports.sources import place_name

    new, changed, kept = [], [], []
    for record in report.records:
        name = f"{record.stored_as} ({record.place})"
        if record.action == "created" and report.dry_run:
            new.append(_summary(record, record.stored_as or ""))
        if lines := [f"{c.field}: {_short(c.before)} -> {_short(c.after)}" for c in record.changes]:
            changed.append("\n".join([name, *lines]))
        if lines := [f"{k.field}: not set to {_short(k.after)}. {k.reason}" for k in record.kept]:
            kept.append("\n".join([name, *lines]))
    yield from _section("New", new)
    yield from _section("To update" if report.dry_run else "Updated", changed)
    yield from _section("Kept as in the ledger", kept)
    encodings = [f"{file}: read as {name}" for file, name in report.encodings.items()]
    yield from _section("Not UTF-8; if the text looks wrong, give --encoding", encodings)
    unused = [
        f"{place_name(table.file, table.sheet, None)}: {', '.join(table.unused_columns)}"
        for table in report.tables
        if table.unused_columns
    ]
    yield from _section("Columns not used; --column FIELD=HEADER uses one", unused)
    yield from _section("Skipped", report.skipped)
    yield from _section("Warnings", report.warnings)
    heading = "Services applied" if accepted else "Services that --accept-services would apply"
    yield from _section(heading, [f"{id}: {name}" for id, name in report.proposed_services.items()])
    refused = [f"{refusal.place}: {refusal.id}: {refusal.reason}" for refusal in report.refused]
    yield from _section("Refused", [*report.problems, *refused])

    preview = report.preview
    yield f"Incidents read: {preview.total:,}."
    gaps = {
        "without a date": preview.without_date,
        "without a service (--service gives one)": preview.without_service,
        "without a cause": preview.without_cause,
        "without a fix": preview.without_fix,
        "still open, and not memory until resolved": preview.open,
    }
    yield from (f"  {count:,} {gap}" for gap, count in gaps.items() if count)
    counts = f"{report.created:,} new, {report.updated:,} updated, {report.unchanged:,} unchanged"
    yield f"Dry run, nothing stored: {counts}." if report.dry_run else f"Stored: {counts}."
    if preview.to_review and not report.dry_run:
        yield "`oncall review` confirms the causes and fixes that were read."


def _summary(record: "RecordSummary", name: str) -> str:
    day = f"{record.occurred_at:%F}" if record.occurred_at else "undated"
    facts = [name, day, record.service or "no service", " ".join(record.title.split())]
    read = {"cause": record.cause, "fix": record.fix}
    return "\n".join([" | ".join(facts), *(f"{k}: {_short(v)}" for k, v in read.items() if v)])


def _short(value: str) -> str:
    text = " ".join(value.split())
    return f'"{text[: _VALUE - 1]}…"' if len(text) > _VALUE else f'"{text}"' if text else "blank"


def _section(heading: str, items: Sequence[object]) -> Iterator[str]:
    if items:
        yield f"{heading} ({len(items):,}):"
        yield from ("  " + str(item).replace("\n", "\n    ") for item in items[:_SHOWN])
    if len(items) > _SHOWN:
        yield f"  … and {len(items) - _SHOWN:,} more"


def duplicates(
    id: Annotated[str | None, typer.Argument(help="The possible duplicate to decide on.")] = None,
    same: Annotated[
        bool | None, typer.Option("--same/--different", help="Merge the two, or keep both.")
    ] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the imported records that may be duplicates, or decide on one."""
    from oncall_memory.imports.models import RecordSummary

    if (id is None) != (same is None):
        raise InputError("To decide, give both an id and --same or --different.")
    if id:
        made = call("POST", "/duplicates", {"id": id, "same": same}, demo=demo, author=author)
        undo = f"`oncall undo {made['decision']}` takes that back."
        print_json(made) if as_json else say(f"{'Merged' if same else 'Both are kept'}. {undo}")
        return
    found, lines = call("GET", "/duplicates", demo=demo), []
    for pair in found["items"]:
        for opening, side in (("", "record"), ("may be ", "earlier")):
            record = RecordSummary(**pair[side])
            name = f"{opening}{record.id} ({record.place or 'not from a file'})"
            lines.append(_summary(record, name).replace("\n", "\n    "))
        lines.append("")
    advice = " Decide with `oncall duplicates ID --same` or `--different`." if lines else ""
    lines.append(f"Possible duplicates: {found['total']:,}.{advice}")
    print_json(found) if as_json else say("\n".join(lines))


def export(
    format: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option(help="jsonl, which holds each record whole, unless --out ends in .csv."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A file. Default: standard output.")
    ] = None,
    demo: DemoOption = False,
) -> None:
    """Write all records to a file that `oncall import` reads. A backup holds more."""
    chosen = format or ("csv" if out and out.suffix.lower() == ".csv" else "jsonl")
    on_screen = out is None and sys.stdout.isatty()

    async def download(api: Api) -> None:
        await api.catch_up()
        await api.download("/export", whole, format=chosen)

    # Whole first, so that a slow reader keeps no service waiting.
    with destination(out) as file, tempfile.TemporaryFile() as whole:
        with_api(download, demo=demo)
        whole.seek(0)
        if on_screen:
            file.writelines(printable(line.decode()).encode() for line in whole)
        else:
            shutil.copyfileobj(whole, file)
        file.flush()


def _import_runbooks(
    paths: Sequence[Path],
    options: "ReadOptions",
    *,
    author: str | None,
    dry_run: bool,
    demo: bool,
    as_json: bool,
) -> None:
    """Import files as runbooks. Exits with 1 if any was refused; the rest are kept."""
    from oncall_memory.imports.models import Notice

    if options.model_dump(exclude_defaults=True).keys() - {"service", "encoding"}:
        raise InputError("Of the options for reading, runbooks take only --service and --encoding.")

    async def here(app: "App") -> dict[str, Any]:
        from oncall_memory.runbooks.reader import read_runbook_paths

        read = read_runbook_paths(paths, await _with_known_services(app, options))
        found = list(read.runbooks.values())
        stored = await app.runbooks.store(found, actor=actor(author), dry_run=dry_run)
        notices = {"skipped": read.skipped, "problems": read.problems}
        told = {kind: [notice.model_dump() for notice in all] for kind, all in notices.items()}
        return {"dry_run": dry_run, **stored.model_dump(), **told}

    async def by_upload(api: Api) -> Any:
        if options.encoding:
            raise InputError("--encoding: a server detects the encoding of runbooks itself.")
        with as_uploads(paths) as files:
            form = {"service": options.service or ""}
            return await api.upload("/runbooks", files, form, author=author, dry_run=dry_run)

    if is_remote(get_settings(demo=demo)):
        report = with_api(by_upload)
    else:
        report = with_app(here, demo=demo, hindsight=False)
    new, replaced, same = (len(report[kind]) for kind in ("created", "replaced", "unchanged"))
    if as_json:
        print_json(report)
    else:
        for label, kind in (("Skipped", "skipped"), ("Refused", "problems")):
            for notice in report[kind]:
                say(f"{label}: {Notice(**notice)}")
        for id in report["replaced"]:
            say(f"Replaced: {id}")
        opening = "Dry run, nothing stored" if dry_run else "Runbooks stored"
        say(f"{opening}: {new:,} new, {replaced:,} replaced, {same:,} unchanged.")
    if report["problems"]:
        raise typer.Exit(1)
    if not (new or replaced or same):
        raise InputError("No runbook was found there.")
