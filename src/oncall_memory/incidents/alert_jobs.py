"""The work that alerts leave to be done, and which process is doing it.

It is a column of the episode, so an alert and its job are stored in one transaction. A claim is a
due time that its holder keeps pushing ahead: when the holder dies, the job falls due again.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import case, func, select, update

from oncall_memory.incidents.database import Database
from oncall_memory.incidents.tables import episodes

LEASE = timedelta(seconds=15)
_CAP_LOCK = 0x6F6E63616C6C03


@dataclass(frozen=True)
class Job:
    id: str
    firing: bool
    doubt: str | None
    failures: int
    diagnosis_id: str | None
    announced: bool
    thread: str | None
    reminded: bool


class AlertJobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def claim(self) -> Job | None:
        due = select(episodes.c.id).where(episodes.c.due_at <= func.now())
        oldest = due.order_by(episodes.c.due_at).limit(1).with_for_update(skip_locked=True)
        claim = update(episodes).where(episodes.c.id == oldest.scalar_subquery())
        fields = episodes.c[tuple(Job.__dataclass_fields__)]
        async with self._database.transaction() as connection:
            found = await connection.execute(
                claim.values(due_at=func.now() + LEASE).returning(*fields)
            )
            row = found.first()
        return Job(*row) if row else None

    async def note(self, job: Job, **done: Any) -> None:
        """Record a finished step, and keep the claim."""
        await self._update(job, due_at=func.now() + LEASE, **done)

    async def finish(self, job: Job) -> None:
        """It falls due at once if its alerts stopped, or fired again, in the meantime."""
        await self._update(
            job,
            due_at=case((episodes.c.firing != job.firing, func.now())),
            reminded=~episodes.c.firing & (not job.firing),
            failures=0,
        )

    async def postpone(self, job: Job, seconds: float, *, failed: bool = True) -> None:
        later = func.now() + timedelta(seconds=seconds)
        await self._update(job, due_at=later, failures=episodes.c.failures + int(failed))

    async def may_ask_model(self, job: Job, per_hour: int) -> bool:
        """Takes one of the hour's calls, which all processes share. A job takes at most one."""
        recent = episodes.c.asked_model_at > func.now() - timedelta(hours=1)
        async with self._database.transaction() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(_CAP_LOCK)))
            others = select(func.count()).where(recent, episodes.c.id != job.id)
            if (await connection.scalar(others) or 0) >= per_hour:
                return False
            ours = update(episodes).where(episodes.c.id == job.id)
            await connection.execute(ours.values(asked_model_at=func.now()))
            return True

    async def waiting(self) -> int:
        async with self._database.reading() as connection:
            return await connection.scalar(select(func.count(episodes.c.due_at))) or 0

    async def _update(self, job: Job, **values: Any) -> None:
        async with self._database.transaction() as connection:
            await connection.execute(update(episodes).where(episodes.c.id == job.id).values(values))
