"""`oncall eval`: replay a history, to measure whether memory helps on it."""

import typer

from oncall_memory.cli.evaluation.audit import audit
from oncall_memory.cli.evaluation.confirm import confirm
from oncall_memory.cli.evaluation.grade import grade, sheet
from oncall_memory.cli.evaluation.label import label
from oncall_memory.cli.evaluation.pages import pages
from oncall_memory.cli.evaluation.plan import plan
from oncall_memory.cli.evaluation.report import report
from oncall_memory.cli.evaluation.run import run

app = typer.Typer(help="Measure whether memory helps on your own history.", no_args_is_help=True)

for command in (plan, label, audit, run, confirm, report, grade, sheet, pages):
    app.command()(command)

__all__ = ["app"]
