"""Asks a model for a typed answer. This is the one layer of retries, inside one time limit."""

import asyncio
import random
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from oncall_memory.llm.parsing import parse
from oncall_memory.llm.protocol import (
    Answer,
    Failure,
    Parameter,
    Prompt,
    ProviderRequest,
    ProviderResponse,
    Reply,
    Usage,
)
from oncall_memory.llm.target import ModelTarget
from oncall_memory.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from oncall_memory.llm.connection import Connection

Settle = Callable[[int], Awaitable[None]]  # told the tokens that a call really took
BeforeCall = Callable[[int], Awaitable[Settle | None]]  # told the most that it may take

FIRST_BACKOFF = 0.5  # seconds; doubles each time
_RETRIES = {"rate_limit": 5, "unavailable": 2, "bad_reply": 1}
_BAD_REPLIES = ("cut_off", "empty", "unparsable")
_INSTEAD: dict[Parameter, str] = {
    "schema": "refuses a schema, so the prompt describes it instead",
    "temperature": "refuses a temperature, so it uses its own",
    "cap": "refuses the usual name of the cap on tokens, so the other name is sent",
    "effort": "refuses a reasoning effort, so none is sent",
}
_importing = threading.Lock()  # two threads in one circular import see half-made modules


class ModelGateway:
    """A language model client that returns typed answers, with retries and a time limit."""

    def __init__(self, target: ModelTarget, before_call: BeforeCall | None = None) -> None:
        self.target = target
        self.name = target.name
        self.prompt_budget = target.prompt_budget
        self._before_call = before_call
        # Learned once for every later call, so that the arms of a comparison are asked alike.
        self._refused: frozenset[Parameter] = frozenset()
        self._largest_cap: int | None = None

    async def ask(self, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        """Ask the model for an answer in this schema. Errors are returned in the reply."""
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
            failure=reply.failure and self.target.presentable(reply.failure),
            raw=self.target.without_secrets(reply.raw),
            seconds=time.perf_counter() - started,
            notes=self._notes(),
        )

    async def _ask(
        self, connection: "Connection", prompt: Prompt, schema: type[Answer]
    ) -> Reply[Answer]:
        """Send the prompt with retries, dropping any parameter that the server rejects."""
        target = self.target
        size = estimate_tokens(prompt.instructions) + estimate_tokens(prompt.text)
        attempt = target.first_request(prompt, schema)
        raw, usage, left = "", Usage(), target.timeout
        refused: frozenset[Parameter] = frozenset()
        retries: Counter[str] = Counter()
        while True:
            cap, settle = min(attempt.cap, self._largest_cap or attempt.cap), None
            attempt = replace(attempt, refused=self._refused | refused, cap=cap)
            if self._before_call:  # the caller's own queue, so its time is not the model's
                try:
                    settle = await self._before_call(size + attempt.cap)
                except TimeoutError:
                    message = "Other calls are using all of the model's limit per minute."
                    full = Failure(kind="rate_limit", message=message, retry_after=1)
                    return Reply(failure=full, raw=raw, usage=usage)
            sent = time.monotonic()
            outcome = await self._send(connection, attempt, left)
            left -= time.monotonic() - sent
            if settle and outcome.usage.input_tokens:
                await settle(outcome.usage.input_tokens + outcome.usage.output_tokens)
            raw, usage = outcome.text or raw, usage + outcome.usage
            # Only once it has helped: an error may name a parameter just by quoting the prompt.
            if outcome.failure is None or outcome.failure.kind in _BAD_REPLIES:
                self._refused |= refused
            result = outcome.failure or parse(outcome.text, schema, ran_out=outcome.ran_out)
            if not isinstance(result, Failure):
                return Reply(value=result, raw=raw, usage=usage)
            if outcome.refused and outcome.refused not in attempt.refused:
                refused |= {outcome.refused}
                continue
            if outcome.largest_cap and outcome.largest_cap < attempt.cap:
                self._largest_cap = outcome.largest_cap
                continue
            wait = _wait_before_retry(result, retries)
            if wait is None or wait >= left:
                return Reply(failure=result, raw=raw, usage=usage)
            if result.kind == "cut_off":
                attempt = replace(attempt, cap=target.larger_cap(size), effort="low", terse=True)
            await asyncio.sleep(wait)
            left -= wait

    async def _send(
        self, connection: "Connection", attempt: ProviderRequest, seconds: float
    ) -> ProviderResponse:
        # Not the HTTP client's timeout, which a server that sends a byte now and then never meets.
        try:
            async with asyncio.timeout(seconds):
                return await connection.send(attempt)
        except TimeoutError:
            message = f"No answer within {self.target.timeout:g} s (ONCALL_MODEL_TIMEOUT)."
            return ProviderResponse.failed("timeout", message)

    def _notes(self) -> tuple[str, ...]:
        """List notes for the user on the request parameters that this server has rejected."""
        changes = [said for parameter, said in _INSTEAD.items() if parameter in self._refused]
        if self._largest_cap:
            changes.append(f"allows replies of {self._largest_cap:,} tokens, so that is the cap")
        return tuple(f"{self.name} {change}." for change in changes)


def _connect(target: ModelTarget) -> "Connection":
    """Open a connection to the model. Call it in a thread, as its imports take seconds."""
    with _importing:
        from oncall_memory.llm.connection import Connection

        return Connection(target)


def _wait_before_retry(failure: Failure, retries: Counter[str]) -> float | None:
    """Return the seconds to wait before retrying, or None to give up. Updates `retries`."""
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
