"""Option validation and exit handling, shared by the replay and trial commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from oncall_memory.errors import InputError
from oncall_memory.terminal.output import progress

if TYPE_CHECKING:
    from oncall_memory.evals.runs.progress import Progress


PAUSED = 4
INTERRUPTED = 130
RESUME = "Run the same command to resume."

Options = TypeVar("Options", bound=BaseModel)
TargetOption = Annotated[
    str | None, typer.Option(help="Default: a column named target, label or churn, or the last.")
]
PositiveOption = Annotated[
    str | None, typer.Option(help="The class to predict. Default: yes, or the rarer.")
]
HoldoutOption = Annotated[
    bool, typer.Option("--holdout", help="Also score on a fifth of the rows that no agent sees.")
]
MetricOption = Annotated[
    str,
    typer.Option(
        help="f1, roc_auc, average_precision, balanced_accuracy, accuracy, precision or recall."
    ),
]
FoldsOption = Annotated[
    int | None, typer.Option(min=2, max=20, help="Cross-validate, in place of the one split.")
]


def checked(shape: type[Options], given: dict[str, Any]) -> Options:
    """Validate a command's options as the pydantic model `shape`. An error names the option."""
    try:
        return shape(**{name: given[name] for name in shape.model_fields})
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0])
        raise InputError(f"--{option.replace('_', '-')}: {problem['msg']}", field=option) from None


@contextmanager
def resumable() -> Iterator[None]:
    """Catch Ctrl-C inside the block, print how to resume the evaluation, and exit."""
    try:
        yield
    except KeyboardInterrupt:
        progress(f"Interrupted. {RESUME}")
        raise typer.Exit(INTERRUPTED) from None


def exit_if_paused(end: "Progress") -> None:
    """If a replay or trial paused, print how to resume it and exit with status 4."""
    if end.state == "paused":
        progress(f"Paused at {end.answered:,} of {end.planned:,}. {end.message} {RESUME}")
        raise typer.Exit(PAUSED)
