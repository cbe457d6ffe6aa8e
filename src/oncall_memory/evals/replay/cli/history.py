"""The history that an evaluation reads: a file, or the ledger."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError
from oncall_memory.surfaces.commands import with_app
from oncall_memory.terminal.output import progress

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.evals.replay.schedule import Source


FileArgument = Annotated[
    Path | None,
    typer.Argument(help="A file or folder that `oncall import` reads. Default: the ledger."),
]
SplitOption = Annotated[str, typer.Option(help="time, group, novel or first:N.")]
SeedOption = Annotated[int, typer.Option(help="Fixes every random choice.")]

_SHOWN = 10  # notices of each kind


def load_source(file: Path | None, *, demo: bool = False) -> "Source":
    """A file needs no service. For the ledger, Postgres is started if need be."""
    if file is None:
        return with_app(from_ledger, demo=demo, hindsight=False)
    if demo:
        raise InputError("Give a FILE or --demo, not both.")
    return from_file(file)


async def from_ledger(app: "App") -> "Source":
    from oncall_memory.evals.replay.schedule import Source

    await app.findings.catch_up()
    incidents = await app.ledger.all()
    if not incidents:
        raise InputError("The ledger is empty. Run `oncall import PATH` first, or give a FILE.")
    return Source("ledger", incidents, changes=await app.changes.latest(None, None))


def from_file(file: Path) -> "Source":
    """Read and mask a history, telling the user of every doubt on standard error."""
    from oncall_memory.evals.replay.schedule import Source
    from oncall_memory.imports.models import ReadOptions
    from oncall_memory.imports.reader import read_paths
    from oncall_memory.records.intake import masked

    reading = read_paths([file], ReadOptions())
    if not reading.incidents:
        reasons = [str(notice) for notice in (*reading.problems, *reading.skipped)][:_SHOWN]
        raise InputError("\n".join([f"No incident could be read from {file}.", *reasons]))
    for heading, notices in (("Not read", reading.problems), ("Warning", reading.warnings)):
        for notice in notices[:_SHOWN]:
            progress(f"{heading}: {notice}")
        if len(notices) > _SHOWN:
            progress(f"… and {len(notices) - _SHOWN:,} more; see `oncall import --dry-run`.")
    incidents = [masked(incident) for incident in reading.incidents]
    return Source(file.resolve().name, incidents, tuple(map(str, reading.problems)))
