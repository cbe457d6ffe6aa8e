"""The commands that measure a history: `oncall eval`, `oncall recurring` and `oncall check`."""

import typer

from oncall_memory.cli.evaluation.audit import audit
from oncall_memory.cli.evaluation.confirm import confirm
from oncall_memory.cli.evaluation.grade import grade, sheet
from oncall_memory.cli.evaluation.label import label
from oncall_memory.cli.evaluation.pages import pages
from oncall_memory.cli.evaluation.plan import plan
from oncall_memory.cli.evaluation.recurring_failures import recurring
from oncall_memory.cli.evaluation.regression import check
from oncall_memory.cli.evaluation.report import report
from oncall_memory.cli.evaluation.run import run

app = typer.Typer(help="Measure whether memory helps on your own history.", no_args_is_help=True)

for command in (plan, label, audit, run, confirm, report, grade, sheet, pages):
    app.command()(command)

__all__ = ["app", "check", "recurring"]
