"""What commands share. A command raises `OncallError`; `main` prints it and exits."""

import asyncio
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, TypeVar

import typer

from oncall_memory.errors import InputError
from oncall_memory.settings import Settings, load_settings
from oncall_memory.terminal.output import (
    configure_logging,
    progress,
)

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.records.models import Observation
    from oncall_memory.records.revisions import Actor


Result = TypeVar("Result")

_SHORT_QUEUE = 50

JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
FullOption = Annotated[
    bool, typer.Option("--full", help="Also print every precedent, and why it was found.")
]
DemoOption = Annotated[
    bool, typer.Option("--demo", help="Use the fictional sample history, not the team's.")
]
AuthorOption = Annotated[str | None, typer.Option(help="Your name, for the record's revisions.")]


def actor(author: str | None) -> "Actor":
    """Whoever runs a command has the database's address, so their word is taken for their name."""
    from oncall_memory.records.revisions import Actor

    return Actor(author)


def get_settings(*, demo: bool = False) -> Settings:
    settings = load_settings()
    configure_logging(settings.log_format, settings.log_level)
    return settings.model_copy(update={"demo": True}) if demo else settings


def with_app(
    work: Callable[["App"], Awaitable[Result]], *, demo: bool = False, hindsight: bool = True
) -> Result:
    """Open the ledger, starting the embedded services if need be, and run `work`."""
    from oncall_memory.app import open_app

    settings = get_settings(demo=demo)

    async def run() -> Result:
        async with open_app(settings, progress, hindsight=hindsight) as app:
            return await work(app)

    return asyncio.run(run())


def interrupt_on_termination() -> None:
    """Make SIGTERM do what Ctrl-C does, so that embedded services are stopped on the way out."""

    def interrupt(number: int, frame: object) -> None:
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)

    signal.signal(signal.SIGTERM, interrupt)


def ask_when_ready(
    question: Callable[["App"], Awaitable[Result]], demo: bool, seen: "Observation | None" = None
) -> Result:
    async def work(app: "App") -> Result:
        if 0 < (await app.outbox.lag()).pending <= _SHORT_QUEUE:
            await app.indexing.catch_up()
        else:
            await app.indexing.wait_for_hindsight()
        await app.findings.catch_up(seen)
        if app.gateway:
            progress(f"Asking {app.gateway.name}")
        return await question(app)

    return with_app(work, demo=demo)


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
