"""The files of OpenAI's and Groq's batch APIs: a line for each request, and one for each reply."""

import json
import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from oncall_memory.errors import InputError
from oncall_memory.llm.attempt import Attempt, Outcome
from oncall_memory.llm.parsing import parse, storable
from oncall_memory.llm.protocol import Answer, Failure, Prompt, Reply, Usage
from oncall_memory.llm.target import ModelTarget
from oncall_memory.text.decoding import decode

_LONGEST_MESSAGE = 600


@dataclass(frozen=True)
class BatchRequest:
    custom_id: str
    prompt: Prompt
    schema: type[BaseModel]


def require_batch_format(target: ModelTarget) -> None:
    """Refuse a provider whose requests are not chat completions."""
    if target.provider == "anthropic":
        raise InputError(
            f"Batch files are in OpenAI's format, which {target.name} does not speak. "
            f"Name it as openai-compatible:{target.model}.",
            field="batch",
        )


async def request_lines(
    target: ModelTarget, requests: Iterable[BatchRequest]
) -> AsyncIterator[bytes]:
    """The lines of a file of requests. Each body is the one that a live call would send."""
    from oncall_memory.llm.connection import Connection

    connection = Connection(replace(target, key="unused"))
    try:
        for request in requests:
            prompt = Prompt(**{name: storable(text) for name, text in request.prompt})
            attempt = Attempt(
                prompt=prompt,
                schema=request.schema.model_json_schema(),
                cap=target.completion_cap,
                effort=target.effort,
            )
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
    """What a provider made of one request."""

    custom_id: str = Field(max_length=512)
    response: _Response | None = None
    error: Any = None

    def reply(self, target: ModelTarget, schema: type[Answer]) -> Reply[Answer]:
        """The answer or the failure, read as that of a live call is."""
        outcome = self._outcome(target)
        raw = target.without_secrets(storable(outcome.text))
        result = outcome.failure or parse(outcome.text, schema, ran_out=outcome.ran_out)
        if not isinstance(result, Failure):
            return Reply(value=result, raw=raw, usage=outcome.usage)
        text = " ".join(target.without_secrets(storable(result.message)).split())
        message = "".join(filter(str.isprintable, text))[:_LONGEST_MESSAGE]
        return Reply(
            failure=Failure(kind=result.kind, message=message), raw=raw, usage=outcome.usage
        )

    def _outcome(self, target: ModelTarget) -> Outcome:
        if self.response is None:  # the batch expired or was cancelled before its turn came
            said = self.error.get("message") if isinstance(self.error, dict) else self.error
            return Outcome(failure=Failure(kind="unavailable", message=str(said or "No response.")))
        status, body = self.response.status_code, self.response.body
        if status != 200:
            from pydantic_ai.exceptions import ModelHTTPError

            from oncall_memory.llm.failures import outcome_of

            return outcome_of(ModelHTTPError(status, target.model, body or self.error), target)
        match body:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                text = message.get("content")
                return Outcome(
                    text=text if isinstance(text, str) else "",
                    usage=_usage(body),
                    ran_out=choice.get("finish_reason") == "length",
                )
        said = "The response is not a chat completion."
        return Outcome(failure=Failure(kind="unavailable", message=said))


def _usage(body: object) -> Usage:
    match body:
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
            return Usage(input_tokens=read, output_tokens=written)
    return Usage()


@dataclass
class ReplyFile:
    """A file of replies, which may be in any order and repeat a request."""

    by_id: dict[str, list[ReplyLine]] = field(default_factory=dict)
    unreadable: list[int] = field(default_factory=list)  # the numbers of lines

    @classmethod
    def read(cls, data: bytes) -> "ReplyFile":
        """Takes the lines that can be read, since a download that broke off still holds most."""
        file = cls()
        for number, text in enumerate(re.split(r"\r\n?|\n", decode(data)), start=1):
            if text := text.strip("\ufeff \t\r"):
                try:
                    line = ReplyLine.model_validate(json.loads(text))
                except (ValidationError, ValueError, RecursionError):
                    line = None
                if line and (line.response or line.error):
                    file.by_id.setdefault(line.custom_id, []).append(line)
                else:
                    file.unreadable.append(number)
        return file
