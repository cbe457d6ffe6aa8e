"""Deletes what is older than the team keeps. Incidents and their revisions never expire."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from oncall_memory.errors import UnavailableError

_EVERY = 3600  # seconds

Expire = Callable[[datetime], Awaitable[None]]

logger = logging.getLogger(__name__)


class Retention:
    """Deletes data that is older than its retention period, such as old alerts and diagnoses."""

    def __init__(self, *rules: tuple[int | None, Expire]) -> None:
        self._rules = rules

    async def sweep(self) -> None:
        """Delete data that is past its retention period. Safe to run in several processes."""
        for days, expire in self._rules:
            if days is not None:
                await expire(datetime.now(UTC) - timedelta(days=days))

    @asynccontextmanager
    async def sweeping(self) -> AsyncIterator[None]:
        """Delete expired data hourly, in the background, while the context is open."""
        task = asyncio.create_task(self._sweep_hourly())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _sweep_hourly(self) -> None:
        while True:
            try:
                await self.sweep()
            except Exception as error:
                trace = None if isinstance(error, UnavailableError) else error
                logger.warning("Expired data stays for another hour: %s", error, exc_info=trace)
            await asyncio.sleep(_EVERY)
