"""The work that alerts leave to be done, and how much of it is done.

The job engine decides who does it and when. Progress is kept here, so that a job that is taken
over, or restored from a backup, goes on from where it was.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts.tables import episodes
from oncall_memory.db.database import Database
from oncall_memory.jobs.queues import JobQueue
from oncall_memory.records.rows import among

_CAP_LOCK = 0x6F6E63616C6C03


@dataclass(frozen=True)
class Answered:
    """How far an episode has been answered."""

    id: str
    firing: bool
    firings: int
    doubt: str | None
    diagnosis_id: str | None
    announced: bool
    announced_firings: int
    thread: str | None
    reminded: bool


class AlertJobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.queue = JobQueue(database, "alerts")

    async def add(self, connection: AsyncConnection, ids: Iterable[str]) -> None:
        """Give each episode a job, in the writer's transaction, unless it has one."""
        idle = update(episodes).where(among(episodes.c.id, ids), ~episodes.c.pending)
        for id in await connection.scalars(idle.values(pending=True).returning(episodes.c.id)):
            await self.queue.add(connection, id)

    async def recover(self) -> None:
        """Give a job to the pending episodes of a backup, or of an earlier release."""
        async with self._database.reading() as connection:
            pending = set(await connection.scalars(select(episodes.c.id).where(episodes.c.pending)))
        if pending and (lost := pending - await self.queue.unfinished()):
            async with self._database.transaction() as connection:
                for id in lost:
                    await self.queue.add(connection, id)

    async def pending(self, id: str) -> Answered | None:
        """None if there is nothing to do."""
        query = select(*episodes.c[tuple(Answered.__dataclass_fields__)])
        async with self._database.reading() as connection:
            found = await connection.execute(query.where(episodes.c.id == id, episodes.c.pending))
        return Answered(*row) if (row := found.first()) else None

    async def note(self, episode: Answered, **done: Any) -> None:
        """Record a finished step."""
        async with self._database.transaction() as connection:
            await connection.execute(
                update(episodes).where(episodes.c.id == episode.id).values(done)
            )

    async def finish(self, episode: Answered) -> None:
        """It stays pending if its alerts stopped, or fired again, in the meantime."""
        same = (episodes.c.firing == episode.firing) & (episodes.c.firings == episode.firings)
        await self.note(
            episode,
            pending=~same,
            reminded=same & (not episode.firing),
            announced_firings=episode.firings,
        )

    async def may_ask_model(self, episode: Answered, per_hour: int) -> bool:
        """Takes one of the hour's calls, which all processes share. An episode takes only one."""
        recent = episodes.c.asked_model_at > func.now() - timedelta(hours=1)
        async with self._database.transaction() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(_CAP_LOCK)))
            others = select(func.count()).where(recent, episodes.c.id != episode.id)
            if (await connection.scalar(others) or 0) >= per_hour:
                return False
            ours = update(episodes).where(episodes.c.id == episode.id)
            await connection.execute(ours.values(asked_model_at=func.now()))
            return True

    async def waiting(self) -> int:
        async with self._database.reading() as connection:
            return await connection.scalar(select(func.count()).where(episodes.c.pending)) or 0
