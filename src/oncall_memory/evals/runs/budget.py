"""Caps an evaluation's model spending, and pauses it at the provider's limits."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from oncall_memory.evals.runs.progress import Paused
from oncall_memory.llm.protocol import Answer, Gateway, Prompt, Reply
from oncall_memory.records.models import FrozenModel
from oncall_memory.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from oncall_memory.llm.gateway import BeforeCall, Settle

_RATE_LIMIT_WAITS = 5
_LONGEST_WAIT = 60.0  # seconds


@dataclass(frozen=True)
class ProxyGateway:
    """A language model client that delegates every call to the function in its `ask` field."""

    name: str
    prompt_budget: int
    ask: Callable[[Prompt, type[Any]], Coroutine[Any, Any, Reply[Any]]]


class Cap(FrozenModel):
    """The most tokens and model calls an evaluation may use before pausing. Resuming resets it."""

    max_tokens: int | None = Field(default=None, ge=1)
    max_calls: int | None = Field(default=None, ge=1)


class SpendingMeter:
    """Counts model calls and tokens across several model clients, against one shared cap."""

    def __init__(self, cap: Cap, *, completion_tokens: int) -> None:
        self.calls = 0
        self.tokens = 0
        # The team's limit per minute. It is in the ledger, which opens after the gateways are made.
        self.rate_limit: BeforeCall | None = None
        self._cap = cap
        self._completion_tokens = completion_tokens
        self._reserved = 0  # the worst case of the calls under way
        self._settled = asyncio.Event()

    def around(self, gateway: Gateway) -> Gateway:
        """Wrap a model client to count its usage, and raise `Paused` at the cap or a quota."""
        return ProxyGateway(gateway.name, gateway.prompt_budget, partial(self._ask, gateway))

    async def wait(self, tokens: int) -> "Settle | None":
        """Wait until `rate_limit`, if it is set, allows a call of so many tokens."""
        return await self.rate_limit(tokens) if self.rate_limit else None

    async def _ask(self, gateway: Gateway, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        worst = prompt_size(prompt) + self._completion_tokens
        await self._reserve(worst)
        try:
            reply = await ask_or_pause(gateway, prompt, schema)
        finally:
            self._reserved -= worst
            self._settled.set()
        used = reply.usage.input_tokens + reply.usage.output_tokens
        if not used and reply.raw:  # a server that reports no usage must not lift the cap
            used = prompt_size(prompt) + estimate_tokens(reply.raw)
        self.tokens += used
        return reply

    async def _reserve(self, worst: int) -> None:
        limit = self._cap.max_tokens or math.inf
        # Calls under way seldom use all that they reserved, so wait for them before giving up.
        while self._reserved and self.tokens + self._reserved + worst > limit:
            self._settled.clear()
            await self._settled.wait()
        if self.tokens + worst > limit:
            spent = f"{self.tokens:,} of the {limit:,} tokens allowed are spent"
            raise Paused("cap", f"{spent}, and the next call could take {worst:,}.")
        if self.calls == self._cap.max_calls:
            raise Paused("cap", f"The cap on model calls ({self.calls:,}) is reached.")
        self.calls += 1
        self._reserved += worst


def prompt_size(prompt: Prompt) -> int:
    return estimate_tokens(prompt.instructions) + estimate_tokens(prompt.text)


async def ask_or_pause(gateway: Gateway, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
    """Ask the model, retrying after rate limits. Raises `Paused` on a used-up quota or bad key."""
    for waits_left in reversed(range(_RATE_LIMIT_WAITS + 1)):
        reply = await gateway.ask(prompt, schema)
        failure, model = reply.failure, gateway.name
        if failure is None or failure.kind != "rate_limit":
            break
        if not waits_left:
            raise Paused("model", f"{model} keeps refusing for its rate limit: {failure.message}")
        asked = failure.retry_after
        await asyncio.sleep(_LONGEST_WAIT if asked is None else min(asked, _LONGEST_WAIT))
    if failure and failure.kind == "daily_quota":
        minutes = math.ceil((failure.retry_after or 0) / 60)
        wait = f" The provider asks for a wait of {minutes:,} min." if minutes else ""
        raise Paused("daily_quota", f"The daily quota of {model} is used up.{wait}")
    if failure and failure.kind == "auth":
        raise Paused("model", f"{model} needs a valid key: {failure.message}")
    return reply
