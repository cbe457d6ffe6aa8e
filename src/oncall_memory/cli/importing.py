"""`oncall import`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oncall_memory.cli.common import (
    AuthorOption,
    DemoOption,
    JsonOption,
    actor,
    print_json,
    say,
    with_app,
)
from oncall_memory.cli.meter import meter
from oncall_memory.cli.runbooks import import_runbooks
from oncall_memory.errors import InputError
from oncall_memory.masking import mask

if TYPE_CHECKING:
    from oncall_memory.incidents import Imported
    from oncall_memory.integrations.importers import Reading
    from oncall_memory.runtime import App

_SHOWN = 15  # notices of each kind; --json has them all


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
    author: AuthorOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be imported; store nothing.")
    ] = False,
    wait: Annotated[
        bool, typer.Option(help="Wait for Hindsight's index, or leave that to `oncall serve`.")
    ] = True,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Import past incidents. Exits with 1 if any was refused; the rest are kept."""
    from oncall_memory.incidents import validate
    from oncall_memory.integrations.importers import ReadOptions, read_paths

    options = validate(
        ReadOptions,
        {
            "service": service,
            "accept_services": accept_services,
            "columns": dict(map(_field_and_header, column or ())),
            "date_order": date_order,
            "timezone": timezone,
        },
    )
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
    if runbooks:
        import_runbooks(paths, options, author=author, dry_run=dry_run, demo=demo, as_json=as_json)
        return
    index = wait and not dry_run

    async def work(app: "App") -> bool:
        known = [service.name for service in await app.listing.services()]
        reading = read_paths(paths, options.model_copy(update={"known_services": known}))
        with meter("Checking" if dry_run else "Storing") as show:
            imported = await app.transfer.take(
                reading.incidents,
                reading.revisions,
                actor=actor(author),
                dry_run=dry_run,
                progress=show,
            )
        if not as_json:
            say("\n".join(_describe(reading, imported, dry_run, accept_services)))
        lag = await (app.indexing.catch_up() if index and reading.incidents else app.outbox.lag())
        if as_json:
            found = reading.model_dump(mode="json", exclude={"incidents", "revisions"})
            print_json({"dry_run": dry_run, **imported.model_dump(), **found, **lag.model_dump()})
        elif lag.pending and not dry_run:
            say(f"Found by keyword only, until `oncall serve` indexes them: {lag.pending:,}.")
        if not (reading.incidents or reading.problems):
            raise InputError("No incident was found there.")
        return not (reading.problems or imported.refused)

    if not with_app(work, demo=demo, hindsight=index):
        raise typer.Exit(1)


def _field_and_header(pair: str) -> tuple[str, str]:
    field, _, header = (part.strip() for part in pair.partition("="))
    if not (field and header):
        raise InputError("--column: write it as FIELD=HEADER, such as title=Headline.")
    return field, header


def _describe(
    reading: "Reading", imported: "Imported", dry_run: bool, accepted: bool
) -> Iterator[str]:
    from oncall_memory.cli.screen import one_line
    from oncall_memory.diagnosis import day

    if dry_run:
        records = [
            one_line(f"{r.id} | {day(r.occurred_at)} | {r.service or 'no service'} | {r.title}")
            for r in (record.masked() for record in reading.incidents[:_SHOWN])
        ]
        yield from _section("Records", records, len(reading.incidents))
    yield from _section("Skipped", reading.skipped)
    yield from _section("Warnings", reading.warnings)
    proposed = [mask(f"{id}: {name}") for id, name in reading.proposed_services.items()]
    heading = "Services applied" if accepted else "Services that --accept-services would apply"
    yield from _section(heading, proposed)
    refused = [f"{refusal.id}: {refusal.reason}" for refusal in imported.refused]
    yield from _section("Refused", [*reading.problems, *refused])

    preview = reading.preview
    yield f"Incidents read: {preview.total:,}."
    gaps = {
        "without a date": preview.without_date,
        "without a service (--service gives one; only then can they be direct matches)": (
            preview.without_service
        ),
        "without a stated cause": preview.without_cause,
        "without a fix": preview.without_fix,
        "still open, and not memory until resolved": preview.open,
    }
    yield from (f"  {count:,} {gap}" for gap, count in gaps.items() if count)
    counts = f"{imported.created:,} new, {imported.updated:,} updated"
    counts += f", {imported.unchanged:,} unchanged"
    yield f"Dry run, nothing stored: {counts}." if dry_run else f"Stored: {counts}."


def _section(heading: str, items: Sequence[object], total: int = 0) -> Iterator[str]:
    total = total or len(items)
    if total:
        yield f"{heading} ({total:,}):"
        yield from (f"  {item}" for item in items[:_SHOWN])
        if total > _SHOWN:
            yield f"  … and {total - _SHOWN:,} more"
