"""Validation errors in the user's terms: the field is named and its value is not repeated."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from oncall_memory.errors import InputError
from oncall_memory.masking import mask

Model = TypeVar("Model", bound=BaseModel)

TOO_DEEP = "body: it is nested too deeply"


def validate(shape: type[Model], data: object) -> Model:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise describe(problem["loc"], problem) from None
    except RecursionError:
        raise InputError(TOO_DEEP, field="body") from None


def describe(location: Sequence[int | str], problem: Mapping[str, Any]) -> InputError:
    """One of pydantic's problems, at `location`."""
    reason = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        reason = "there is no such field"
    parts = [str(part) for part in location]
    if "extra" in parts:  # what follows is a name that the user chose
        parts = parts[: parts.index("extra") + 1]
    name = mask(".".join(parts)[:1000])[:80].encode(errors="replace").decode()
    field = name or ("fix" if reason.startswith("fix ") else "body")
    return InputError(f"{field}: {reason}", field=field)
