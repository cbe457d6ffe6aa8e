"""A model's limits per minute, kept in Postgres so that they hold across processes."""

import asyncio
import random
import time
from datetime import timedelta

from sqlalchemy import delete, func, insert, select

from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Database, model_calls
from oncall_memory.settings import Settings

WINDOW = timedelta(seconds=61)  # a second over, for the way to the provider
_LOCK = 0x6F6E63616C6C04


class RateLimit:
    def __init__(self, database: Database, settings: Settings, window: timedelta = WINDOW) -> None:
        self._database = database
        self._settings = settings
        self._window = window

    async def wait(self, tokens: int) -> None:
        """Until a call of this size fits. Raises `TimeoutError` if none does within the window."""
        settings = self._settings
        if not (settings.model_requests_per_minute or settings.model_tokens_per_minute):
            return
        give_up = time.monotonic() + self._window.total_seconds() + 1
        while not await self._take(tokens):
            if time.monotonic() > give_up:
                raise TimeoutError
            await asyncio.sleep(random.uniform(0.1, 0.4))

    async def _take(self, tokens: int) -> bool:
        settings, now = self._settings, func.clock_timestamp()
        ours = model_calls.c.model == settings.model
        totals = select(func.count(), func.coalesce(func.sum(model_calls.c.tokens), 0)).where(ours)
        try:
            async with self._database.transaction() as connection:
                await connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
                old = model_calls.c.at < now - self._window
                await connection.execute(delete(model_calls).where(old))
                calls, spent = (await connection.execute(totals)).one()
                # A call that is larger than the whole limit goes alone; the provider may refuse it.
                if calls and (
                    calls >= (settings.model_requests_per_minute or calls + 1)
                    or spent + tokens > (settings.model_tokens_per_minute or spent + tokens)
                ):
                    return False
                call = {"model": settings.model, "at": now, "tokens": tokens}
                await connection.execute(insert(model_calls).values(call))
        except UnavailableError:
            pass  # the provider's own refusals are handled, so an answer is still worth trying
        return True
