"""Reads a provider's error: what kind of failure it is, and what to do about it."""

import math
import re
from typing import Any

from pydantic_ai import exceptions

from oncall_memory.llm.parsing import CUT_OFF
from oncall_memory.llm.protocol import Failure, Parameter, ProviderResponse
from oncall_memory.llm.target import ModelTarget

_DAILY = re.compile(r"\([TR]PD\)|per[- _]?day|credit balance is too low", re.IGNORECASE)
_TOO_LARGE = re.compile(
    r"request too large|exceed_context_size|prompt is too long"
    r"|(?:exceeds?|longer than) [\w ']{0,30}context",
    re.IGNORECASE,
)
_OUTPUT_LIMIT = re.compile(r"\(OTPM\): Limit (\d{3,9})")
_PARAMETERS: dict[Parameter, re.Pattern[str]] = {
    "schema": re.compile(r"(?i)response_format|json_schema|output_config(?!\.effort)"),
    "temperature": re.compile(r"(?i)\btemperature\b"),
    "effort": re.compile(r"(?i)\b(?:reasoning_effort|effort|think|thinking)\b"),
    # A cap that is merely too high is named too, so the server must say that it does not know it.
    "cap": re.compile(
        r"(?is)(?=.*\bmax_(?:completion_)?tokens\b)"
        r".*(?:unsupported|not supported|unrecogni[sz]ed|unknown|not permitted)"
    ),
}
_TRY_AGAIN = re.compile(r"(?:try again|retry) in ((?:\d{1,6}(?:\.\d+)?(?:ms|[hms]))+)")
_DURATION_PART = re.compile(r"([\d.]+)(ms|[hms])")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

_failed = ProviderResponse.failed


class ReplyTooLargeError(Exception):
    """The model server's response is over the size limit."""


def read_error(error: Exception, target: ModelTarget) -> ProviderResponse:
    """Convert a model provider's exception into a failed response with advice for the user."""
    if oversized := next((e for e in _causes(error) if isinstance(e, ReplyTooLargeError)), None):
        return _failed("rejected", f"{oversized} The server ignores the cap on tokens.")
    if isinstance(error, exceptions.ModelHTTPError):
        return _from_status(error, target)
    if isinstance(error, exceptions.ModelEmptyResponseError):
        return _failed("empty", "The reply was empty.")
    if isinstance(error, exceptions.ContentFilterError):
        return _failed("rejected", "The provider's content filter withheld the reply.")
    if isinstance(error, exceptions.ModelConnectionError):
        *_, cause = _causes(error)
        detail = str(cause) or type(cause).__name__
        return _failed("unavailable", f"The connection to {target.host} failed: {detail}")
    if isinstance(error, exceptions.UserError):
        return _failed("rejected", str(error))
    said = f"{target.host} did not answer as a model server does. Check its URL."
    return _failed("unavailable", f"{said} {type(error).__name__}: {error}")


def _from_status(error: exceptions.ModelHTTPError, target: ModelTarget) -> ProviderResponse:
    status, fields = error.status_code, _fields(error.body)
    detail = str(fields.get("message") or error.body or "no detail")
    said = f"HTTP {status}: {detail}"
    wait = _retry_after(error, detail)

    if fields.get("code") in ("json_validate_failed", "tool_use_failed"):
        generated = str(fields.get("failed_generation") or "")
        # Nothing at all is generated when reasoning takes every token.
        if not generated or "max completion tokens" in generated:
            return ProviderResponse(text=generated, failure=CUT_OFF)
        message = f"The provider found the reply invalid. {said}"
        return ProviderResponse(text=generated, failure=Failure(kind="unparsable", message=message))
    if _TOO_LARGE.search(detail) and (limit := _OUTPUT_LIMIT.search(detail)):
        message = f"The cap on the reply is too large (ONCALL_COMPLETION_TOKENS). {said}"
        return ProviderResponse(
            failure=Failure(kind="rejected", message=message), largest_cap=int(limit[1])
        )
    if (
        status == 413
        or isinstance(error, exceptions.ModelContextWindowExceededError)
        or _TOO_LARGE.search(f"{fields.get('type')} {detail}")
    ):
        return _failed("too_large", f"The request is too large (ONCALL_PROMPT_TOKENS). {said}")
    if isinstance(error, exceptions.ModelQuotaExceededError) or (
        status in (400, 429) and _DAILY.search(f"{detail} {fields.get('details')}")
    ):
        return _failed("daily_quota", f"The quota is used up. {said}", wait)
    if status == 429:
        return _failed("rate_limit", f"The rate limit is reached. {said}", wait)
    if status in (401, 403):
        return _failed("auth", f"Access was refused. Check {target.key_variables}. {said}")
    if status in (408, 409, 498) or status >= 500:
        return _failed("unavailable", f"The server is busy or down. {said}", wait)
    if status == 404:
        return _failed("rejected", f"Check the model's name and the server's URL. {said}")
    failure = Failure(kind="rejected", message=f"The request was refused. {said}")
    about = f"{fields.get('param')} {detail[:1000]}"
    refused = (name for name, pattern in _PARAMETERS.items() if pattern.search(about))
    return ProviderResponse(failure=failure, refused=next(refused, None))


def _fields(body: object) -> dict[str, Any]:
    """Extract the error object from a provider's response body, however it is wrapped."""
    body = body[0] if isinstance(body, list) and body else body
    inner = body.get("error", body) if isinstance(body, dict) else body
    return inner if isinstance(inner, dict) else {"message": inner}


def _retry_after(error: exceptions.ModelHTTPError, detail: str) -> float | None:
    """Read how many seconds to wait, from the error's header or its message."""
    if error.retry_after is not None and math.isfinite(error.retry_after):
        return max(0.0, error.retry_after)
    # The library reads only whole seconds.
    if re.fullmatch(r"\d+\.\d+", header := (error.headers or {}).get("retry-after", "")):
        return float(header)
    if match := _TRY_AGAIN.search(detail):
        return sum(float(size) * _SECONDS[unit] for size, unit in _DURATION_PART.findall(match[1]))
    return None


def _causes(error: BaseException) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error.__cause__ else [error]
