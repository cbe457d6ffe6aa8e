"""The `oncall` command. It loads only the command that is run, so that it starts quickly."""

import atexit
import gc
import io
import logging
import os
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from oncall_memory.errors import OncallError
from oncall_memory.masking.secrets import mask
from oncall_memory.surfaces.commands import interrupt_on_termination
from oncall_memory.terminal.output import configure_logging, progress

# By job, as the help lists them: each command's feature, and its name in that feature's `cli`.
SECTIONS = {
    "During an incident": {
        "diagnose": "diagnosis:diagnose",
        "compare": "diagnosis:compare",
        "incident": "live:app",
        "resolve": "records:resolve",
        "change": "changes:app",
    },
    "Look things up": {
        "list": "records:list_incidents",
        "show": "records:show",
        "insights": "insights:insights",
        "recurring": "insights:recurring",
        "action": "insights:action_app",
        "ask": "live:ask_history",
        "runbook": "runbooks:app",
    },
    "Keep the history": {
        "import": "imports:import_history",
        "duplicates": "imports:duplicates",
        "connector": "connectors:app",
        "review": "review:review",
        "correct": "records:correct",
        "undo": "records:undo",
        "retire": "records:retire",
        "unretire": "records:unretire",
        "delete": "records:delete",
        "export": "imports:export",
    },
    "Measure whether memory helps": {
        "eval": "evals:app",
        "check": "evals:check",
        "trial": "evals.trials:app",
        "lab": "evals.lab:app",
    },
    "Run it": {
        "serve": "ops:serve",
        "mcp": "ops:mcp",
        "worker": "ops:worker",
        "hindsight": "ops:hindsight",
        "token": "access:app",
        "doctor": "ops:doctor",
        "backup": "ops:backup",
        "restore": "ops:restore",
        "reindex": "ops:reindex",
    },
}
_COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}


class _Commands(TyperGroup):
    """The top-level command group, which imports commands lazily and lists them by section."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            self.commands = {name: self.get_command(ctx, name) for name in _COMMANDS}  # to suggest
            return None
        feature, _, attribute = _COMMANDS[cmd_name].partition(":")
        found = getattr(import_module(f"oncall_memory.{feature}.cli"), attribute)
        holder = typer.Typer(rich_markup_mode=None)
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=cmd_name)
        else:
            holder.command(cmd_name)(found)
        return typer.main.get_group(holder).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _COMMANDS))
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self.get_command(ctx, name).help) for name in names]
                )


app = typer.Typer(
    name="oncall",
    cls=_Commands,
    no_args_is_help=True,
    # Plain help and usage errors: they quote what the user typed, and Rich is slow to import.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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
    """Run the `oncall` command, and print any error as one line with secrets masked."""
    if sys.platform == "win32":
        sys.exit("Error: OnCall Memory does not run on Windows itself. Use WSL 2 or Docker.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that is not set to UTF-8
    # Libraries leave little garbage, and looking for it took a fifth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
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
