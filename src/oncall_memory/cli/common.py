"""What commands share. A command raises `OncallError`; `main` prints it and exits."""

import asyncio
import json
import logging
import re
import signal
import sys
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from pydantic import BaseModel

from oncall_memory.masking import MaskingFilter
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

# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_progress = logging.getLogger("oncall_memory.progress")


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


def printable(text: str) -> str:
    """Text that cannot move the cursor or restyle the terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        return json.dumps(line | ({"exception": record.exc_text} if record.exc_text else {}))


def configure_logging(format: str = "text", level: str = "warning") -> None:
    """Masked records on standard error, as text or as JSON lines.

    `level` is ours alone: libraries would log addresses and payloads below warning.
    """
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(MaskingFilter())
    plain = _Text("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(_Json() if format == "json" else plain)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("oncall_memory").setLevel(level.upper())
    _progress.setLevel(logging.INFO if format == "json" else logging.CRITICAL)


def progress(message: str) -> None:
    """A line for the person waiting, on standard error."""
    if _progress.level == logging.INFO:
        _progress.info("%s", message)
    else:
        print(printable(message), file=sys.stderr, flush=True)
