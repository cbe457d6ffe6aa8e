"""`oncall import` and `oncall export`."""

import asyncio
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oncall_memory.errors import InputError
from oncall_memory.imports.folders import as_uploads
from oncall_memory.masking.secrets import mask
from oncall_memory.surfaces.client import Api, with_api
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
from oncall_memory.terminal.meter import Meter, meter
from oncall_memory.terminal.output import print_json, printable, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.imports.models import ReadOptions
    from oncall_memory.imports.report import ImportReport, ReadRecord


_SHOWN = 15  # notices of each kind; --json has them all
_QUIET = 1.0  # seconds of reading before progress is shown
_VALUE = 80  # characters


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
    from oncall_memory.imports.models import ReadOptions
    from oncall_memory.records.models import validate

    options = validate(
        ReadOptions,
        {
            "service": service,
            "accept_services": accept_services,
            "columns": dict(map(_field_and_header, column or ())),
            "date_order": date_order,
            "timezone": timezone,
            "encoding": encoding,
            "sheets": sheet or [],
            "leave_out": leave_out or [],
        },
    )
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
    if runbooks:
        _import_runbooks(paths, options, author=author, dry_run=dry_run, demo=demo, as_json=as_json)
        return

    async def here(app: "App") -> "ImportReport":
        report, proposed = await _read_and_store(app, paths, options, author, dry_run, as_json)
        total = report.preview.total
        with _telling_what_is_stored(lambda: total, total):
            waits = wait and total and not dry_run
            lag = await (app.indexing.catch_up() if waits else app.outbox.lag())
        if as_json:
            found = report.model_dump(mode="json") | {"proposed_services": proposed}
            print_json(found | lag.model_dump())
        elif lag.pending and not dry_run:
            say(f"Found by keyword only, until `oncall serve` indexes them: {lag.pending:,}.")
        return report

    async def by_upload(api: Api) -> "ImportReport":
        from oncall_memory.imports.report import ImportReport

        with as_uploads(paths) as files:
            form = {"options": options.model_dump_json()}
            found = await api.upload("/import", files, form, author=author, dry_run=dry_run)
        report = ImportReport(**found)
        proposed = {one.id: one.proposed_service for one in report.records if one.proposed_service}
        if as_json:
            index = (await api.call("GET", "/health"))["memory"]["index"] or {}
            lag = {name: index.get(name, 0) for name in ("pending", "stuck")}
            print_json(found | {"proposed_services": proposed} | lag)
        else:
            say("\n".join(filter(None, [report.model_notice, *_describe(report, proposed, False)])))
        return report

    # This machine's files are read where they lie: with progress, and with no limit on an upload.
    if is_remote(get_settings(demo=demo)):
        report = with_api(by_upload)
    else:
        report = with_app(here, demo=demo, hindsight=False)
    if not (report.records or report.problems):
        raise InputError("No incident was found there.")
    if report.problems or report.refused:
        raise typer.Exit(1)


async def _read_and_store(
    app: "App",
    paths: Sequence[Path],
    options: "ReadOptions",
    author: str | None,
    dry_run: bool,
    quiet: bool,
) -> tuple["ImportReport", dict[str, str]]:
    """Import with progress, and describe the result. Also returns the proposed services."""
    from oncall_memory.imports.reader import read_paths
    from oncall_memory.imports.report import import_reading
    from oncall_memory.llm.background import sending_notice

    known = [service.name for service in await app.listing.services()]
    earlier = await app.transfer.boilerplate()
    with _telling_what_is_stored(lambda: 0), _stages() as stage:
        with_known = options.model_copy(update={"known_services": known})
        reading = read_paths(paths, with_known, earlier=earlier, progress=stage)
    sent = sending_notice(app.settings, [incident.narrative for incident in reading.incidents])
    if sent and not quiet:
        say(sent)
    stored = 0
    with (
        _telling_what_is_stored(lambda: 0 if dry_run else stored, len(reading.incidents)),
        meter("Checking" if dry_run else "Storing") as show,
    ):

        def count(done: int, total: int) -> None:
            nonlocal stored
            stored = done
            show(done, total)

        report = await import_reading(
            app.transfer, reading, actor=actor(author), dry_run=dry_run, progress=count
        )
    proposed = _proposed(report, reading.proposed_services, options.accept_services)
    if not quiet:
        say("\n".join(_describe(report, proposed, options.accept_services)))
    return report.model_copy(update={"model_notice": sent}), proposed


@contextmanager
def _stages() -> Iterator[Callable[[str, int, int], None]]:
    """Show each stage of reading in turn, once it is clear that reading takes a while."""
    started, meters = time.monotonic(), dict[str, Meter]()
    with ExitStack() as current:

        def show(stage: str, done: int, total: int) -> None:
            # Reading holds up the event loop, which would act on Ctrl-C only afterwards.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            if total > 1 and time.monotonic() - started > _QUIET:
                if stage not in meters:
                    current.close()
                    meters[stage] = current.enter_context(meter(stage))
                meters[stage](done, total)

        yield show


@contextmanager
def _telling_what_is_stored(stored: Callable[[], int], total: int = 0) -> Iterator[None]:
    """Say how far the import came, if it is interrupted."""
    try:
        yield
    except (asyncio.CancelledError, KeyboardInterrupt):
        if not stored():
            progress("Interrupted. Nothing was stored.")
        elif stored() < total:
            progress(
                f"Interrupted: {stored():,} of {total:,} are stored. Import again for the rest."
            )
        else:
            progress(f"Interrupted. All {total:,} are stored, and `oncall serve` will index them.")
        raise


def _field_and_header(pair: str) -> tuple[str, str]:
    field, equals, header = (part.strip() for part in pair.partition("="))
    if not (field and equals):
        raise InputError("--column: write it as FIELD=HEADER, such as title=Headline.")
    return field, header


def _proposed(report: "ImportReport", read: Mapping[str, str], accepted: bool) -> dict[str, str]:
    """By id: the services that were applied, or else those that would be."""
    from oncall_memory.records.intake import masked_id

    proposals = {masked_id(id): mask(name) for id, name in read.items()}
    return {
        record.id: proposals[record.id]
        for record in report.records
        if record.id in proposals and record.service == (proposals[record.id] if accepted else None)
    }


def _describe(report: "ImportReport", proposed: Mapping[str, str], accepted: bool) -> Iterator[str]:
    from oncall_memory.imports.sources import place_name

    new = [record for record in report.records if record.action == "created"]
    if report.dry_run:
        yield from _section("New", [_new(record) for record in new[:_SHOWN]], len(new))
    changed = [_changed(record) for record in report.records if record.changes]
    yield from _section("To update" if report.dry_run else "Updated", changed)
    yield from _section("Kept as in the ledger", [_kept(r) for r in report.records if r.kept])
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
    yield from _section(heading, [f"{id}: {name}" for id, name in proposed.items()])
    refused = [f"{refusal.place}: {refusal.id}: {refusal.reason}" for refusal in report.refused]
    yield from _section("Refused", [*report.problems, *refused])

    preview = report.preview
    yield f"Incidents read: {preview.total:,}."
    gaps = {
        "without a date": preview.without_date,
        "without a service (--service gives one)": (preview.without_service),
        "without a cause": preview.without_cause,
        "without a fix": preview.without_fix,
        "still open, and not memory until resolved": preview.open,
    }
    yield from (f"  {count:,} {gap}" for gap, count in gaps.items() if count)
    counts = f"{report.created:,} new, {report.updated:,} updated, {report.unchanged:,} unchanged"
    yield f"Dry run, nothing stored: {counts}." if report.dry_run else f"Stored: {counts}."
    if preview.to_review and not report.dry_run:
        yield "`oncall review` confirms the causes and fixes that were read."


def _new(record: "ReadRecord") -> str:
    from oncall_memory.diagnosis.answer.citing import day

    facts = [record.stored_as, day(record.occurred_at), record.service or "no service"]
    read = {"cause": record.cause, "fix": record.fix}
    lines = [f"{name}: {_short(text)}" for name, text in read.items() if text]
    return "\n".join([" | ".join(map(str, [*facts, " ".join(record.title.split())])), *lines])


def _changed(record: "ReadRecord") -> str:
    lines = [f"{c.field}: {_short(c.before)} -> {_short(c.after)}" for c in record.changes]
    return "\n".join([f"{record.stored_as} ({record.place})", *lines])


def _kept(record: "ReadRecord") -> str:
    lines = [f"{k.field}: not set to {_short(k.after)}. {k.reason}" for k in record.kept]
    return "\n".join([f"{record.stored_as} ({record.place})", *lines])


def _short(value: str) -> str:
    text = " ".join(value.split())
    return f'"{text[: _VALUE - 1]}…"' if len(text) > _VALUE else f'"{text}"' if text else "blank"


def _section(heading: str, items: Sequence[object], total: int = 0) -> Iterator[str]:
    total = total or len(items)
    if total:
        yield f"{heading} ({total:,}):"
        yield from ("  " + str(item).replace("\n", "\n    ") for item in items[:_SHOWN])
        if total > _SHOWN:
            yield f"  … and {total - _SHOWN:,} more"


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
    """Write the records out, for `oncall import`. Runbooks and deploys are only in a backup."""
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
    """Exits with 1 if any file was refused; the rest are kept."""
    from oncall_memory.imports.models import Notice

    if options.model_dump(exclude_defaults=True).keys() - {"service", "encoding"}:
        raise InputError("Of the options for reading, runbooks take only --service and --encoding.")

    async def here(app: "App") -> dict[str, Any]:
        from oncall_memory.runbooks.reader import read_runbook_paths

        known = [service.name for service in await app.listing.services()]
        read = read_runbook_paths(paths, options.model_copy(update={"known_services": known}))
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
