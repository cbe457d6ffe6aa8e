"""`oncall doctor`, `oncall reindex`, `oncall backup`, and restoring a backup."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import (
    DemoOption,
    JsonOption,
    get_settings,
    print_json,
    progress,
    say,
    with_app,
)
from oncall_memory.cli.export import destination
from oncall_memory.errors import UnavailableError

if TYPE_CHECKING:
    from oncall_memory.runtime import App, Check


def doctor(
    model: Annotated[
        bool,
        typer.Option(
            "--model", help="Instead, try the model on four sample incidents: four calls."
        ),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Check the database, Hindsight, the index and the model. Exits with 1 if one fails."""
    from oncall_memory.masking import mask
    from oncall_memory.runtime import examine, examine_model

    async def run() -> list["Check"]:
        examination = examine_model if model else examine
        return [check async for check in examination(get_settings(), progress)]

    checks = [c.model_copy(update={"finding": mask(c.finding)}) for c in asyncio.run(run())]
    healthy = all(check.state != "failed" for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [check.model_dump() for check in checks]})
    else:
        for check in checks:
            say(f"{check.state:<9}{check.part:<11}{check.finding} {check.advice}".rstrip())
    if not healthy:
        raise typer.Exit(1)


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Such as ledger.zip.")],
    as_json: JsonOption = False,
) -> None:
    """Write the whole ledger to one file, while servers go on. `oncall restore` reads it."""
    from oncall_memory.incidents import write_backup

    with destination(file) as stream:
        count = with_app(lambda app: write_backup(app.database, stream), hindsight=False)
    if as_json:
        print_json({"file": str(file), "incidents": count})
    else:
        say(f"Wrote {count:,} incidents to {file}.")


def restore_backup(file: Path, *, replace: bool, demo: bool, as_json: bool) -> None:
    from oncall_memory.incidents import restore_backup

    async def work(app: "App") -> tuple[int, int]:
        count = await restore_backup(app.database, file, replace=replace)
        return count, (await app.indexing.catch_up()).pending

    count, pending = with_app(work, demo=demo)
    if as_json:
        print_json({"incidents": count, "pending": pending})
    else:
        later = f" Found by keyword only until Hindsight is up: {pending:,}." if pending else ""
        say(f"Restored {count:,} incidents from {file}.{later}")


def reindex(demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """Rebuild Hindsight's bank from the ledger. Diagnoses go on meanwhile."""

    async def work(app: "App") -> tuple[int, int]:
        lag = await app.indexing.reindex()
        indexed, _ = await app.outbox.expected()
        return indexed, lag.pending

    indexed, pending = with_app(work, demo=demo)
    if as_json:
        print_json({"indexed": indexed, "pending": pending})
    else:
        say(f"Incidents indexed: {indexed:,}.")
    if pending:
        raise UnavailableError(f"Still queued, and found by keyword only: {pending:,}.")
