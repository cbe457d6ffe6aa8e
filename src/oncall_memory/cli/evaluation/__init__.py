"""`oncall eval`: replay a history, to measure whether memory helps on it."""

import typer

from oncall_memory.cli.evaluation.audit import audit
from oncall_memory.cli.evaluation.label import label
from oncall_memory.cli.evaluation.run import run

app = typer.Typer(help="Measure whether memory helps on your own history.", no_args_is_help=True)

app.command()(audit)
app.command()(run)
app.command()(label)
