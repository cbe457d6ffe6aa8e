"""The `oncall` command. Commands import what they need when run, so that `--help` is quick."""

import io
import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from oncall_memory.access.cli import app as token_app
from oncall_memory.changes.cli import app as change_app
from oncall_memory.connectors.cli import app as connector_app
from oncall_memory.diagnosis.cli import compare, diagnose
from oncall_memory.errors import OncallError
from oncall_memory.evals.cli import app as eval_app
from oncall_memory.evals.cli import check
from oncall_memory.evals.lab.cli import app as lab_app
from oncall_memory.evals.trials.cli import app as trial_app
from oncall_memory.imports.cli import export, import_history
from oncall_memory.insights.cli import recurring
from oncall_memory.live.cli import app as incident_app
from oncall_memory.masking.secrets import mask
from oncall_memory.ops.cli import backup, doctor, hindsight, mcp, reindex, serve, worker
from oncall_memory.records.cli import (
    correct,
    delete,
    list_incidents,
    resolve,
    restore,
    retire,
    show,
    undo,
)
from oncall_memory.review.cli import review
from oncall_memory.runbooks.cli import app as runbook_app
from oncall_memory.surfaces.commands import interrupt_on_termination
from oncall_memory.terminal.output import configure_logging, progress

app = typer.Typer(
    name="oncall",
    no_args_is_help=True,
    add_completion=False,
    # Plain help and usage errors: they quote what the user typed, and Rich is slow to import.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


app.command()(serve)
app.command()(diagnose)
app.command()(compare)
app.command()(resolve)
app.command("import")(import_history)
app.command()(review)
app.command()(export)
app.command("list")(list_incidents)
app.command()(show)
app.command()(recurring)
app.command()(correct)
app.command()(retire)
app.command()(restore)
app.command()(undo)
app.command()(delete)
app.command()(reindex)
app.command()(check)
app.command()(doctor)
app.command()(backup)
app.command()(worker)
app.command()(mcp)
app.command()(hindsight)
app.add_typer(token_app, name="token")
app.add_typer(incident_app, name="incident")
app.add_typer(change_app, name="change")
app.add_typer(runbook_app, name="runbook")
app.add_typer(connector_app, name="connector")
app.add_typer(eval_app, name="eval")
app.add_typer(trial_app, name="trial")
app.add_typer(lab_app, name="lab")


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
