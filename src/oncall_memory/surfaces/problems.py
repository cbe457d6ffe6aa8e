"""Every error as the same JSON: a message for a person, and the field at fault."""

from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import Field
from starlette.exceptions import HTTPException

from oncall_memory.errors import (
    STATUS,
    OncallError,
)
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import FrozenModel, describe


class Problem(FrozenModel):
    """The JSON body of an API error response."""

    detail: str
    field: str | None = Field(default=None, description="The part of the request that is wrong.")


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """Make an error response, with any secret in its message masked."""
    safe = mask(detail).encode(errors="replace").decode()
    return JSONResponse(Problem(detail=safe, field=field).model_dump(), status, headers)


def problem_of(error: OncallError) -> JSONResponse:
    """Convert an `OncallError` to a JSON error response with the matching HTTP status."""
    status = next((code for kind, code in STATUS.items() if isinstance(error, kind)), 400)
    headers = {"Retry-After": "5"} if status == 503 else None
    return problem(status, str(error), getattr(error, "field", None), headers)


def handle_errors(api: FastAPI) -> None:
    """Register exception handlers that turn every error into a `Problem` JSON response."""

    @api.exception_handler(OncallError)
    async def ours(request: Request, error: OncallError) -> JSONResponse:
        return problem_of(error)

    @api.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        """Respond to invalid input by naming the field, without echoing its value."""
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return problem(422, f"body: not valid JSON, at character {first['loc'][1]}", "body")
        if isinstance(error.body, bytes):
            return problem(415, "body: send JSON, with Content-Type: application/json", "body")
        return problem_of(describe(first["loc"][1:], first))

    @api.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        if error.status_code in (400, 413):  # raised while the body was being read
            unreadable = isinstance(error.__cause__, ValueError | RecursionError)
            reason = "not valid UTF-8 JSON, or nested too deeply" if unreadable else error.detail
            return problem(error.status_code, f"body: {reason}", "body")
        return problem(error.status_code, error.detail, headers=error.headers)

    @api.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        return problem(500, "OnCall Memory failed unexpectedly. The server's log says where.")
