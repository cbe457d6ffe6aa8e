"""`oncall export`."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from oncall_memory.cli.common import DemoOption, printable, with_app
from oncall_memory.errors import InputError

if TYPE_CHECKING:
    from oncall_memory.runtime import App


def export(
    format: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option(help="jsonl, which holds everything, unless --out ends in .csv."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A file. Default: standard output.")
    ] = None,
    demo: DemoOption = False,
) -> None:
    """Write the ledger out, with revisions and feedback. `oncall import` reads it back."""
    chosen = format or ("csv" if out and out.suffix.lower() == ".csv" else "jsonl")
    on_screen = out is None and sys.stdout.isatty()

    async def work(app: "App") -> IO[bytes]:
        await app.findings.catch_up()
        return await app.transfer.export(chosen)

    with destination(out) as file, with_app(work, demo=demo, hindsight=False) as whole:
        if on_screen:
            file.writelines(printable(line.decode()).encode() for line in whole)
        else:
            shutil.copyfileobj(whole, file)
        file.flush()


@contextmanager
def destination(path: Path | None) -> Iterator[IO[bytes]]:
    """A file is replaced only by a whole export, so that a failure spares the last one."""
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as stream:
            yield stream
    else:
        path = path.resolve()
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}.")
        with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
