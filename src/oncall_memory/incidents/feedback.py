"""People's verdicts on whether a precedent was relevant to what they saw."""

import asyncio
from collections.abc import Mapping

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.errors import NotFoundError
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.intake import shortened, subject
from oncall_memory.incidents.model import Observation, validate
from oncall_memory.incidents.revisions import Actor
from oncall_memory.incidents.rows import among
from oncall_memory.incidents.tables import feedback, incidents
from oncall_memory.text import REMEMBERED_LOG_TOKENS


class FeedbackStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, seen: Observation, verdicts: Mapping[str, bool], *, actor: Actor) -> None:
        """`verdicts` is by precedent id. A later verdict on a report replaces the earlier."""
        if not verdicts:
            return
        kept = await asyncio.to_thread(lambda: shortened(seen.masked(), REMEMBERED_LOG_TOKENS))
        shared = {
            "subject": subject(kept),
            "seen": validate(Observation, dict(kept)).model_dump_json(),
            "author": actor.author,
        }
        async with self._database.writing() as (connection, change):
            known = select(func.count()).where(among(incidents.c.id, verdicts))
            if await connection.scalar(known) != len(verdicts):
                raise NotFoundError("A marked precedent is not in the ledger. No mark was stored.")
            statement = insert(feedback).values(at=func.now(), change=change, **shared)
            newer = {c.name: c for c in statement.excluded if not feedback.c[c.name].primary_key}
            await connection.execute(
                statement.on_conflict_do_update(None, ["subject", "incident_id"], set_=newer),
                [{"incident_id": key, "relevant": value} for key, value in verdicts.items()],
            )
