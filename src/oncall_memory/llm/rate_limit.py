"""A model's limits per minute, kept in Postgres so that they hold across processes.

Tokens refill gradually, as providers count them: each call's row holds the tokens that were owed
once it was made, and what a call did not use is given back.
"""

import asyncio
import random
import time
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import UnavailableError
from oncall_memory.llm.gateway import Settle
from oncall_memory.llm.tables import model_calls
from oncall_memory.settings import Settings

WINDOW = timedelta(seconds=61)  # a second over, for the way to the provider
_LOCK = 0x6F6E63616C6C04


class RateLimit:
    """Makes callers wait so that all processes together keep to a model's limits per minute."""

    def __init__(self, database: Database, settings: Settings, window: timedelta = WINDOW) -> None:
        self._database = database
        self._settings = settings
        self._window = window

    async def wait(self, tokens: int) -> Settle | None:
        """Wait until the rate limit allows a call of `tokens`, or time out after a minute.

        Returns a callback for reporting the tokens really used, or None if no limit is set.
        """
        settings = self._settings
        if not (settings.model_requests_per_minute or settings.model_tokens_per_minute):
            return None
        give_up = time.monotonic() + self._window.total_seconds() + 1
        while not await self._take(tokens):
            if time.monotonic() > give_up:
                raise TimeoutError
            await asyncio.sleep(random.uniform(0.1, 0.4))
        return lambda used: self._give_back(tokens - used)

    async def _take(self, tokens: int) -> bool:
        """Reserve one model call of `tokens` under the rate limit. Returns whether it fit."""
        most_calls = self._settings.model_requests_per_minute
        most_tokens = self._settings.model_tokens_per_minute
        # The provider's own refusals are handled, so without Postgres a call is still worth trying.
        with suppress(UnavailableError):
            async with self._database.transaction() as connection:
                calls, owed = await self._spent(connection)
                if most_calls and calls >= most_calls:
                    return False
                # A call that is larger than the whole limit goes alone; the provider may refuse it.
                if most_tokens and owed and owed + tokens > most_tokens:
                    return False
                now = func.clock_timestamp()
                call = {"model": self._settings.model, "at": now, "tokens": owed + tokens}
                await connection.execute(insert(model_calls).values(call))
        return True

    async def _give_back(self, tokens: int) -> None:
        ours = model_calls.c.model == self._settings.model
        latest = select(func.max(model_calls.c.at)).where(ours).scalar_subquery()
        less = update(model_calls).values(tokens=model_calls.c.tokens - tokens)
        with suppress(UnavailableError):
            async with self._database.transaction() as connection:
                await connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
                await connection.execute(less.where(ours, model_calls.c.at == latest))

    async def _spent(self, connection: AsyncConnection) -> tuple[int, int]:
        """Lock the rate limit, and return the last minute's calls and the tokens still counted."""
        await connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        age = func.clock_timestamp() - model_calls.c.at
        ours = model_calls.c.model == self._settings.model
        await connection.execute(delete(model_calls).where(ours, age > self._window))
        latest = (
            select(func.count().over(), model_calls.c.tokens, age)
            .where(ours)
            .order_by(model_calls.c.at.desc())
        )
        row = (await connection.execute(latest.limit(1))).first()
        if row is None:
            return 0, 0
        calls, owed, since = row
        most = self._settings.model_tokens_per_minute
        return calls, max(0, owed - int(most * (since / self._window))) if most else 0
