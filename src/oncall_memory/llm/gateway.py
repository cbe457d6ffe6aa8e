"""Ask a model for a typed answer: the one layer of retries, inside one time limit."""

import asyncio
import random
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from oncall_memory.llm.attempt import Attempt, Outcome
from oncall_memory.llm.parsing import parse, storable
from oncall_memory.llm.protocol import Answer, Failure, Prompt, Reply, Usage
from oncall_memory.llm.target import Target
from oncall_memory.text import estimate_tokens

if TYPE_CHECKING:
    from oncall_memory.llm.connection import Connection

BeforeCall = Callable[[int], Awaitable[object]]

FIRST_BACKOFF = 0.5  # seconds; doubles each time
_RETRIES = {"rate_limit": 5, "unavailable": 2, "bad_reply": 1}
_BAD_REPLIES = ("cut_off", "empty", "unparsable")
_LONGEST_MESSAGE = 600
_importing = threading.Lock()  # two threads in one circular import see half-made modules


class ModelGateway:
    """Holds no connection between questions, so any event loop may use it and none closes it."""

    def __init__(self, target: Target, before_call: BeforeCall | None = None) -> None:
        self.target = target
        self._before_call = before_call

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def prompt_budget(self) -> int:
        return self.target.prompt_budget

    async def ask(self, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        if self.target.key is None:
            message = f"{self.name} has no usable key. Set {self.target.key_variables}."
            return Reply(failure=Failure(kind="auth", message=message))
        connection = await asyncio.to_thread(_connect, self.target)
        started = time.perf_counter()
        try:
            reply = await self._ask(connection, prompt, schema)
        finally:
            await connection.aclose()
        return replace(
            reply,
            failure=reply.failure and self._presentable(reply.failure),
            raw=self.target.without_secrets(storable(reply.raw)),
            seconds=time.perf_counter() - started,
        )

    async def _ask(
        self, connection: "Connection", prompt: Prompt, schema: type[Answer]
    ) -> Reply[Answer]:
        target = self.target
        size = estimate_tokens(prompt.instructions) + estimate_tokens(prompt.text)
        attempt = Attempt(
            prompt=Prompt(instructions=storable(prompt.instructions), text=storable(prompt.text)),
            schema=schema.model_json_schema(),
            cap=target.completion_cap,
            effort=target.effort,
        )
        raw, usage, left = "", Usage(), target.timeout
        retries: Counter[str] = Counter()
        while True:
            if self._before_call:  # the caller's own queue, so its time is not the model's
                try:
                    await self._before_call(size + attempt.cap)
                except TimeoutError:
                    message = "Other calls are using all of the model's limit per minute."
                    full = Failure(kind="rate_limit", message=message, retry_after=1)
                    return Reply(failure=full, raw=raw, usage=usage)
            sent = time.monotonic()
            outcome = await self._send(connection, attempt, left)
            left -= time.monotonic() - sent
            raw, usage = outcome.text or raw, _add(usage, outcome.usage)
            result = outcome.failure or parse(outcome.text, schema, ran_out=outcome.ran_out)
            if not isinstance(result, Failure):
                return Reply(value=result, raw=raw, usage=usage)
            if outcome.schema_refused and attempt.native:
                attempt = replace(attempt, native=False)
                continue
            wait = _wait_before_retry(result, retries)
            if wait is None or wait >= left:
                return Reply(failure=result, raw=raw, usage=usage)
            if result.kind == "cut_off":
                attempt = replace(attempt, cap=target.larger_cap(size), effort="low", terse=True)
            await asyncio.sleep(wait)
            left -= wait

    async def _send(self, connection: "Connection", attempt: Attempt, seconds: float) -> Outcome:
        # Not the HTTP client's timeout, which a server that sends a byte now and then never meets.
        try:
            async with asyncio.timeout(seconds):
                return await connection.send(attempt)
        except TimeoutError:
            message = f"No answer within {self.target.timeout:g} s (ONCALL_MODEL_TIMEOUT)."
            return Outcome(failure=Failure(kind="timeout", message=message))

    def _presentable(self, failure: Failure) -> Failure:
        # Secrets go first: one that is cut in half would no longer be recognised.
        text = self.target.without_secrets(storable(f"{self.name}: {failure.message}"))
        text = "".join(filter(str.isprintable, " ".join(text.split())))
        if len(text) > _LONGEST_MESSAGE:
            text = text[: _LONGEST_MESSAGE - 1] + "…"
        return failure.model_copy(update={"message": text})


def _connect(target: Target) -> "Connection":
    """For a thread: the provider libraries take seconds to import."""
    with _importing:
        from oncall_memory.llm.connection import Connection

        return Connection(target)


def _wait_before_retry(failure: Failure, retries: Counter[str]) -> float | None:
    """Counts the retry. None when there is to be none."""
    group = "bad_reply" if failure.kind in _BAD_REPLIES else failure.kind
    if retries[group] >= _RETRIES.get(group, 0):
        return None
    retries[group] += 1
    if group == "bad_reply":
        return 0.0
    # The jitter keeps callers that were refused together from returning together.
    if failure.retry_after is not None:
        return failure.retry_after + random.uniform(0, FIRST_BACKOFF / 2)
    return FIRST_BACKOFF * 2.0 ** (retries[group] - 1) * random.uniform(0.5, 1)


def _add(first: Usage, second: Usage) -> Usage:
    return Usage(
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
    )
