"""The `oncall` command. Commands import what they need when run, so that `--help` is quick."""

import io
import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from oncall_memory.cli import (
    diagnose,
    evaluation,
    export,
    importing,
    live,
    operating,
    record,
    review,
    runbooks,
    trials,
)
from oncall_memory.cli.common import configure_logging, interrupt_on_termination, progress
from oncall_memory.errors import OncallError
from oncall_memory.masking import mask

app = typer.Typer(
    name="oncall",
    no_args_is_help=True,
    add_completion=False,
    # Plain help and usage errors: they quote what the user typed, and Rich is slow to import.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


app.command()(operating.serve)
app.command()(diagnose.diagnose)
app.command()(diagnose.compare)
app.command()(record.resolve)
app.command("import")(importing.import_history)
app.command()(review.review)
app.command()(export.export)
app.command("list")(record.list_incidents)
app.command()(record.show)
app.command()(evaluation.recurring)
app.command()(record.correct)
app.command()(record.retire)
app.command()(record.restore)
app.command()(record.delete)
app.command()(operating.reindex)
app.command()(evaluation.check)
app.command()(operating.doctor)
app.command()(operating.backup)
app.command()(operating.worker)
app.command()(operating.mcp)
app.command()(operating.hindsight)
app.add_typer(operating.token_app, name="token")
app.add_typer(live.incident_app, name="incident")
app.add_typer(live.change_app, name="change")
app.add_typer(runbooks.app, name="runbook")
app.add_typer(evaluation.app, name="eval")
app.add_typer(trials.trial_app, name="trial")
app.add_typer(trials.lab_app, name="lab")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"oncall {version('oncall-memory')}")
        raise typer.Exit


@app.callback()
def oncall(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """An incident co-pilot that remembers what broke, what fixed it and what failed."""


def main() -> None:
    if sys.platform == "win32":
        sys.exit("Error: OnCall Memory does not run on Windows itself. Use WSL 2 or Docker.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that is not set to UTF-8
    configure_logging()
    interrupt_on_termination()
    try:
        app(prog_name="oncall")
    except OncallError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}")
    except Exception as error:
        if os.environ.get("ONCALL_DEBUG"):
            logging.getLogger(__name__).exception("Unexpected error")
        reason = str(error).strip().partition("\n")[0][:300]
        _fail(f"unexpected {type(error).__name__}: {reason} (ONCALL_DEBUG=1 shows where)")


def _fail(message: str) -> NoReturn:
    progress(f"Error: {mask(message)}")
    sys.exit(1)
