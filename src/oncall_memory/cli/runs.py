"""What the commands for long runs share: their options' errors, and how they end."""

from typing import TYPE_CHECKING, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from oncall_memory.cli.common import progress
from oncall_memory.errors import InputError

if TYPE_CHECKING:
    from oncall_memory.evaluation.runs import Progress

PAUSED = 4
INTERRUPTED = 130
RESUME = "Run the same command to resume."

Options = TypeVar("Options", bound=BaseModel)


def checked(shape: type[Options], given: dict[str, Any]) -> Options:
    try:
        return shape(**{name: given[name] for name in shape.model_fields})
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0])
        raise InputError(f"--{option.replace('_', '-')}: {problem['msg']}", field=option) from None


def exit_if_paused(end: "Progress") -> None:
    if end.state == "paused":
        progress(f"Paused at {end.answered:,} of {end.planned:,}. {end.message} {RESUME}")
        raise typer.Exit(PAUSED)
