"""What commands share. A command raises `OncallError`; `main` prints it and exits."""

import asyncio
import json
import signal
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from pydantic import BaseModel

from oncall_memory.cli.logs import configure_logging
from oncall_memory.cli.logs import printable as printable
from oncall_memory.cli.logs import progress as progress
from oncall_memory.settings import Settings, load_settings

if TYPE_CHECKING:
    from oncall_memory.incidents import Actor
    from oncall_memory.runtime import App

Result = TypeVar("Result")

JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
DemoOption = Annotated[
    bool, typer.Option("--demo", help="Use the fictional sample history, not the team's.")
]
AuthorOption = Annotated[str | None, typer.Option(help="Your name, for the record's revisions.")]


def actor(author: str | None) -> "Actor":
    """Whoever runs a command has the database's address, so their word is taken for their name."""
    from oncall_memory.incidents import Actor

    return Actor(author)


def say(text: str = "") -> None:
    """A line of the result, on standard output."""
    print(printable(text), flush=True)


def print_json(value: object) -> None:
    data = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    print(json.dumps(data, indent=2))


def get_settings(*, demo: bool = False) -> Settings:
    settings = load_settings()
    configure_logging(settings.log_format, settings.log_level)
    return settings.model_copy(update={"demo": True}) if demo else settings


def with_app(
    work: Callable[["App"], Awaitable[Result]], *, demo: bool = False, hindsight: bool = True
) -> Result:
    """Open the ledger, starting the embedded services if need be, and run `work`."""
    from oncall_memory.runtime import open_app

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
