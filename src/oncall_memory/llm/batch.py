"""Writes requests and reads replies in the files of OpenAI's and Groq's batch APIs."""

import json
import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, Field

from oncall_memory.errors import InputError
from oncall_memory.llm.parsing import parse
from oncall_memory.llm.protocol import (
    Answer,
    Failure,
    Prompt,
    ProviderResponse,
    Reply,
    Usage,
)
from oncall_memory.llm.target import ModelTarget
from oncall_memory.text.decoding import decode


@dataclass(frozen=True)
class BatchRequest:
    """One prompt for a provider's batch API, with the id by which its reply is found."""

    custom_id: str
    prompt: Prompt
    schema: type[BaseModel]


def require_batch_format(target: ModelTarget) -> None:
    """Raise `InputError` if the model's provider does not use OpenAI's batch file format."""
    if target.provider == "anthropic":
        raise InputError(
            f"Batch files are in OpenAI's format, which {target.name} does not speak. "
            f"Name it as openai-compatible:{target.model}.",
            field="batch",
        )


async def request_lines(
    target: ModelTarget, requests: Iterable[BatchRequest]
) -> AsyncIterator[bytes]:
    """Yield the requests as JSON lines for an OpenAI-style batch input file."""
    from oncall_memory.llm.connection import Connection

    connection = Connection(replace(target, key="unused"))
    try:
        for request in requests:
            attempt = target.first_request(request.prompt, request.schema)
            line = {
                "custom_id": request.custom_id,
                "method": "POST",
                "url": "/v1/chat/completions",
                "body": await connection.unsent_body(attempt),
            }
            yield f"{json.dumps(line)}\n".encode()
    finally:
        await connection.aclose()


class _Response(BaseModel):
    status_code: int = 200
    body: Any = None


class ReplyLine(BaseModel):
    """One line of a batch's replies: the provider's response to a request, or its error."""

    custom_id: str = Field(max_length=512)
    response: _Response | None = None
    error: Any = None

    def reply(self, target: ModelTarget, schema: type[Answer]) -> Reply[Answer]:
        """Parse this line of batch output into the model's answer, or a failure."""
        outcome = self._outcome(target)
        raw = target.without_secrets(outcome.text)
        result = outcome.failure or parse(outcome.text, schema, ran_out=outcome.ran_out)
        if isinstance(result, Failure):
            return Reply(failure=target.presentable(result), raw=raw, usage=outcome.usage)
        return Reply(value=result, raw=raw, usage=outcome.usage)

    def _outcome(self, target: ModelTarget) -> ProviderResponse:
        if self.response is None:  # the batch expired or was cancelled before its turn came
            said = self.error.get("message") if isinstance(self.error, dict) else self.error
            return ProviderResponse.failed("unavailable", str(said or "No response."))
        status, body = self.response.status_code, self.response.body
        if status != 200:
            from pydantic_ai.exceptions import ModelHTTPError

            from oncall_memory.llm.failures import read_error

            return read_error(ModelHTTPError(status, target.model, body or self.error), target)
        match body:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                text = message.get("content")
                return ProviderResponse(
                    text=text if isinstance(text, str) else "",
                    usage=_usage(body),
                    ran_out=choice.get("finish_reason") == "length",
                )
        return ProviderResponse.failed("unavailable", "The response is not a chat completion.")


def _usage(body: object) -> Usage:
    match body:
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
            return Usage(input_tokens=read, output_tokens=written)
    return Usage()


@dataclass
class ReplyFile:
    """A batch API's output file, parsed into replies by request id."""

    by_id: dict[str, list[ReplyLine]] = field(default_factory=dict)
    unreadable: list[int] = field(default_factory=list)  # the numbers of lines

    @classmethod
    def read(cls, data: bytes) -> "ReplyFile":
        """Parse a batch output file, noting the numbers of any lines that are unreadable."""
        file = cls()
        for number, text in enumerate(re.split(r"\r\n?|\n", decode(data)), start=1):
            if text := text.strip("\ufeff \t\r"):
                try:
                    line = ReplyLine.model_validate(json.loads(text))
                except (ValueError, RecursionError):
                    line = None
                if line and (line.response or line.error):
                    file.by_id.setdefault(line.custom_id, []).append(line)
                else:
                    file.unreadable.append(number)
        return file
