"""What commands share. A command raises `OncallError`; `main` prints it and exits."""

import asyncio
import json
import logging
import re
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from pydantic import BaseModel

from oncall_memory.masking import MaskingFilter
from oncall_memory.settings import Settings, load_settings

if TYPE_CHECKING:
    from oncall_memory.runtime.app import App

Result = TypeVar("Result")

JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
DemoOption = Annotated[
    bool, typer.Option("--demo", help="Use the fictional sample history, not the team's.")
]
AuthorOption = Annotated[str | None, typer.Option(help="Your name, for the record's revisions.")]

# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot move the cursor or restyle the terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    """A line of the result, on standard output."""
    print(printable(text), flush=True)


def progress(message: str) -> None:
    """A line for the person waiting, on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    data = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    print(json.dumps(data, indent=2))


def get_settings(*, demo: bool = False) -> Settings:
    if not demo:
        return load_settings()
    from oncall_memory.runtime.app import demo_settings

    return demo_settings(load_settings())


def with_app(
    work: Callable[["App"], Awaitable[Result]], *, demo: bool = False, hindsight: bool = True
) -> Result:
    """Open the ledger, starting the embedded services if need be, and run `work`."""
    from oncall_memory.runtime.app import open_app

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


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def configure_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(MaskingFilter())
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
