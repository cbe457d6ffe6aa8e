"""Diagnoses kept for their permanent links. They are never memory."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import insert, select

from oncall_memory.errors import ConflictError, NotFoundError
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.intake import subject
from oncall_memory.incidents.model import Observation
from oncall_memory.incidents.rows import among
from oncall_memory.incidents.tables import diagnoses, incidents


@dataclass(frozen=True)
class Kept:
    body: str
    resolved_as: str | None
    outdated: list[str]  # quoted incidents that changed after it was made


class SavedDiagnoses:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(
        self, key: str, body: str, *, about: Observation, quotes: Collection[str], at: datetime
    ) -> None:
        """`body` is masked already. It goes when an incident in `quotes` is deleted."""
        async with self._database.transaction() as connection:
            # The lock makes a deletion that races with this either see the row or prevent it.
            quoted = select(incidents.c.id).where(among(incidents.c.id, quotes))
            found = await connection.scalars(quoted.with_for_update(read=True, key_share=True))
            if set(found) != set(quotes):
                raise ConflictError("An incident that it quotes was deleted meanwhile.")
            await connection.execute(
                insert(diagnoses).values(
                    id=key,
                    created_at=at,
                    subject=subject(about),
                    quotes=list(quotes),
                    body=body,
                )
            )

    async def get(self, key: str) -> Kept:
        if key.isascii() and key.isalnum():
            async with self._database.snapshot() as connection:
                query = select(diagnoses).where(diagnoses.c.id == key)
                if row := (await connection.execute(query)).first():
                    quoted = select(incidents.c.id).where(among(incidents.c.id, row.quotes))
                    changed = quoted.where(incidents.c.updated_at > row.created_at)
                    outdated = sorted(await connection.scalars(changed))
                    return Kept(row.body, row.resolved_as, outdated)
        raise NotFoundError(
            "There is no such diagnosis. It may have gone with an incident that it quoted."
        )
