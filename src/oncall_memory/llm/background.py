"""Limits background model calls to a fraction of the rate limits, leaving room for diagnoses."""

import asyncio
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select

from oncall_memory.db.database import Database
from oncall_memory.llm.protocol import Answer, Gateway, Prompt, Reply
from oncall_memory.llm.tables import model_calls
from oncall_memory.settings import Settings
from oncall_memory.text.tokens import estimate_tokens

_SHARE = 0.2


class _Limits(NamedTuple):
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    tokens_per_day: int | None = None


_GROQ_FREE_PLAN = _Limits(30, 8_000, 200_000)


def _background_limits(settings: Settings) -> _Limits:
    """Return the share of the model's rate limits that background work may use."""
    known = _GROQ_FREE_PLAN if settings.model.startswith("groq:") else _Limits()
    whole = (
        settings.model_requests_per_minute or known.requests_per_minute,
        settings.model_tokens_per_minute or known.tokens_per_minute,
        settings.model_tokens_per_day or known.tokens_per_day,
    )
    return _Limits(*(limit and max(1, int(limit * _SHARE)) for limit in whole))


def sending_notice(settings: Settings, write_ups: Sequence[str | None]) -> str | None:
    """Write the notice that says whether imported postmortems will be sent to the model."""
    texts = [text for text in write_ups if text]
    if settings.model == "none" or not texts:
        return None
    if not settings.model_reads_write_ups:
        return (
            f"This import sends nothing to {settings.model}. "
            "ONCALL_MODEL_FINDINGS=true lets it read write-ups for their causes and fixes."
        )
    daily = _background_limits(settings).tokens_per_day
    return (
        f"Write-ups that state no cause and working fix will be sent to {settings.model} in the "
        f"background, with secrets masked: up to {len(texts):,}, of {sum(map(len, texts)):,} "
        f"characters{f', at about {daily:,} tokens a day' if daily else ''}. "
        "ONCALL_MODEL_FINDINGS=false prevents that."
    )


class BackgroundGateway:
    """A model client for background work, which keeps to a fifth of the rate limits."""

    def __init__(self, gateway: Gateway, database: Database, settings: Settings) -> None:
        self.name = gateway.name
        self.prompt_budget = gateway.prompt_budget
        self._gateway = gateway
        self._database = database
        self._limits = _background_limits(settings)
        self._account = f"{settings.model} in the background"
        self._next_call = 0.0

    async def has_room_today(self, text: str) -> bool:
        """Whether the daily token budget for background work allows sending `text`."""
        ours = model_calls.c.model == self._account
        is_old = model_calls.c.at < func.now() - timedelta(days=1)
        async with self._database.transaction() as connection:
            await connection.execute(delete(model_calls).where(ours, is_old))
            spent = await connection.scalar(select(func.sum(model_calls.c.tokens)).where(ours))
        daily = self._limits.tokens_per_day
        return not (daily and spent) or spent + estimate_tokens(text) <= daily

    async def ask(self, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        """Wait as the background rate limit requires, ask the model, and log the tokens used."""
        await asyncio.sleep(self._next_call - time.monotonic())
        reply = await self._gateway.ask(prompt, schema)
        used = reply.usage.input_tokens + reply.usage.output_tokens
        if not used and reply.raw:  # a server that reports no usage
            used = estimate_tokens(prompt.instructions + prompt.text + reply.raw)
        calls, tokens = self._limits.requests_per_minute, self._limits.tokens_per_minute
        minutes = max(1 / calls if calls else 0, used / tokens if tokens else 0)
        self._next_call = time.monotonic() + 60 * minutes
        call = insert(model_calls).values(model=self._account, at=func.now(), tokens=used)
        async with self._database.transaction() as connection:
            await connection.execute(call)
        return reply
