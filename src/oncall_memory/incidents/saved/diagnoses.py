"""Diagnoses kept for their permanent links, and what a deletion takes out of them."""

import asyncio
import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.errors import ConflictError, NotFoundError
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.intake import subject
from oncall_memory.incidents.model import Observation
from oncall_memory.incidents.rows import among
from oncall_memory.incidents.saved.redaction import redacted
from oncall_memory.incidents.tables import diagnoses, incidents

_BATCH = 50


@dataclass(frozen=True)
class Kept:
    body: str
    resolved_as: str | None
    outdated: list[str]  # quoted incidents that changed after it was made


class SavedDiagnoses:
    """They are a record of what was answered, and never memory."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(
        self, key: str, body: str, *, about: Observation, quotes: Collection[str], at: datetime
    ) -> None:
        """`body` is masked JSON. `quotes` are the incidents whose text it holds."""
        of = json.loads(body)["saved"].get("incident_id")
        needed = {*quotes, *filter(None, [of])}
        async with self._database.transaction() as connection:
            # The lock makes a deletion that races with this either see the row or prevent it.
            quoted = select(incidents.c.id).where(among(incidents.c.id, needed))
            found = await connection.scalars(quoted.with_for_update(read=True, key_share=True))
            if set(found) != needed:
                raise ConflictError("An incident that it quotes was deleted meanwhile.")
            row = {"id": key, "created_at": at, "subject": subject(about), "incident_id": of}
            await connection.execute(insert(diagnoses).values(**row, quotes=[*quotes], body=body))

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
            "There is no such diagnosis. It may have expired, or been deleted with its incident."
        )

    async def expire(self, before: datetime) -> None:
        async with self._database.transaction() as connection:
            await connection.execute(delete(diagnoses).where(diagnoses.c.created_at < before))


async def delete_diagnoses_of(
    connection: AsyncConnection, key: str, subjects: Collection[str]
) -> list[Any]:
    """Those whose report is this record. Returns their `id` and `subject`.

    A report in the same words that belongs to another record, as a recurrence does, stays.
    """
    owners = diagnoses.c.resolved_as, diagnoses.c.incident_id
    unowned = among(diagnoses.c.subject, subjects) & func.coalesce(*owners).is_(None)
    gone = delete(diagnoses).where((owners[0] == key) | (owners[1] == key) | unowned)
    return list(await connection.execute(gone.returning(diagnoses.c.id, diagnoses.c.subject)))


async def redact_some(connection: AsyncConnection, key: str) -> list[str]:
    """Take a record's text out of a batch of the diagnoses that quote it. Returns their ids."""
    quoting = select(diagnoses.c.id, diagnoses.c.body).where(diagnoses.c.quotes.contains([key]))
    batch = quoting.order_by(diagnoses.c.id).limit(_BATCH).with_for_update()
    if found := (await connection.execute(batch)).all():
        bodies = await asyncio.to_thread(
            lambda: [{"link": row.id, "redacted": redacted(row.body, key)} for row in found]
        )
        others = func.array_remove(diagnoses.c.quotes, key)
        rewrite = update(diagnoses).where(diagnoses.c.id == bindparam("link"))
        await connection.execute(rewrite.values(body=bindparam("redacted"), quotes=others), bodies)
    return [row.id for row in found]
