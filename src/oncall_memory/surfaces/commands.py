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
    from oncall_memory.records.revisions import Actor


Result = TypeVar("Result")

JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
FullOption = Annotated[
    bool, typer.Option("--full", help="Also print every precedent, and why it was found.")
]
DemoOption = Annotated[
    bool, typer.Option("--demo", help="Use the fictional sample history, not the team's.")
]
AuthorOption = Annotated[str | None, typer.Option(help="Your name, for the record's revisions.")]


def actor(author: str | None) -> "Actor":
    """Return the `Actor` to record as the author of a CLI command's writes, unauthenticated."""
    from oncall_memory.records.revisions import Actor

    return Actor(author)


def get_settings(*, demo: bool = False) -> Settings:
    """Load the settings for a command, and set up logging by them."""
    settings = load_settings()
    configure_logging(settings.log_format, settings.log_level)
    return settings.model_copy(update={"demo": True}) if demo else settings


def is_remote(settings: Settings) -> bool:
    """Whether commands should call the server at ONCALL_URL. Never true in demo mode."""
    return bool(settings.url) and not settings.demo


def with_app(
    work: Callable[["App"], Awaitable[Result]], *, demo: bool = False, hindsight: bool = True
) -> Result:
    """Run `work` with an open `App`, starting embedded Postgres and Hindsight if needed."""
    settings = get_settings(demo=demo)
    if is_remote(settings) and not settings.database_url:
        raise InputError(
            "This command opens the ledger itself, so it cannot use ONCALL_URL. Run it on the "
            "server's machine, or unset ONCALL_URL to use this machine's ledger."
        )
    from oncall_memory.app import open_app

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


@contextmanager
def destination(path: Path | None) -> Iterator[IO[bytes]]:
    """Open a file for output, or standard output. A file is replaced only once all is written."""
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
