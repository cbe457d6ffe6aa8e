"""A spending cap, enforced where calls go to a model."""

import asyncio
import math
from dataclasses import dataclass

from pydantic import Field

from oncall_memory.evals.runs.progress import Paused
from oncall_memory.llm.protocol import Answer, Failure, Gateway, Prompt, Reply
from oncall_memory.records.models import FrozenModel
from oncall_memory.text.tokens import estimate_tokens

_RATE_LIMIT_WAITS = 5
_LONGEST_WAIT = 60.0  # seconds


class Cap(FrozenModel):
    """The most that a run may spend before it pauses. Resuming grants as much again."""

    max_tokens: int | None = Field(default=None, ge=1)
    max_calls: int | None = Field(default=None, ge=1)


class SpendingMeter:
    """Counts the calls and tokens of any number of gateways against one cap."""

    def __init__(self, cap: Cap, *, completion_tokens: int) -> None:
        self.calls = 0
        self.tokens = 0
        self._cap = cap
        self._completion_tokens = completion_tokens
        self._reserved = 0  # the worst case of the calls under way
        self._settled = asyncio.Event()

    def around(self, gateway: Gateway) -> Gateway:
        """The gateway, raising `Paused` at the cap, at a daily quota and on a refused key."""
        return _Metered(gateway, self)

    async def ask(self, gateway: Gateway, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        prompt_tokens = estimate_tokens(prompt.instructions) + estimate_tokens(prompt.text)
        worst = prompt_tokens + self._completion_tokens
        await self._admit(worst)
        try:
            reply = await ask_or_pause(gateway, prompt, schema)
        finally:
            self._reserved -= worst
            self._settled.set()
        used = reply.usage.input_tokens + reply.usage.output_tokens
        if not used and reply.raw:  # a server that reports no usage must not lift the cap
            used = prompt_tokens + estimate_tokens(reply.raw)
        self.tokens += used
        return reply

    async def _admit(self, worst: int) -> None:
        limit = self._cap.max_tokens or math.inf
        # Calls under way seldom use all that they reserved, so wait for them before giving up.
        while self._reserved and self.tokens + self._reserved + worst > limit:
            self._settled.clear()
            await self._settled.wait()
        if self.tokens + worst > limit:
            raise Paused(
                "cap",
                f"{self.tokens:,} of the {limit:,} tokens allowed are spent, and the next call "
                f"could take {worst:,}.",
            )
        if self.calls == self._cap.max_calls:
            raise Paused("cap", f"The cap on model calls ({self.calls:,}) is reached.")
        self.calls += 1
        self._reserved += worst


async def ask_or_pause(gateway: Gateway, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
    """A reply that may be scored. What is about the account is waited out, or raises `Paused`."""
    for waits_left in reversed(range(_RATE_LIMIT_WAITS + 1)):
        reply = await gateway.ask(prompt, schema)
        if not (waits_left and reply.failure and reply.failure.kind == "rate_limit"):
            break
        asked = reply.failure.retry_after
        await asyncio.sleep(_LONGEST_WAIT if asked is None else min(asked, _LONGEST_WAIT))
    if reply.failure:
        _pause_if_unscorable(reply.failure, gateway.name)
    return reply


def _pause_if_unscorable(failure: Failure, model: str) -> None:
    if failure.kind == "rate_limit":
        raise Paused("model", f"{model} keeps refusing for its rate limit: {failure.message}")
    if failure.kind == "daily_quota":
        minutes = math.ceil((failure.retry_after or 0) / 60)
        wait = f" The provider asks for a wait of {minutes:,} min." if minutes else ""
        raise Paused("daily_quota", f"The daily quota of {model} is used up.{wait}")
    if failure.kind == "auth":
        raise Paused("model", f"{model} needs a valid key: {failure.message}")


@dataclass(frozen=True)
class _Metered:
    gateway: Gateway
    meter: SpendingMeter

    @property
    def name(self) -> str:
        return self.gateway.name

    @property
    def prompt_budget(self) -> int:
        return self.gateway.prompt_budget

    async def ask(self, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        return await self.meter.ask(self.gateway, prompt, schema)
