"""Idempotency keys: a write that is sent again under its key is done once."""

import asyncio
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from pydantic_core import to_jsonable_python
from sqlalchemy import Row, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError
from oncall_memory.records.revisions import Actor
from oncall_memory.records.rows import among
from oncall_memory.records.tables import requests


@dataclass(frozen=True)
class IdempotentRequest:
    """A write request's idempotency key and content hash, used to detect a retry.

    A key is unique within a scope, such as the updates of one incident, so a script may use one key
    for several kinds of write. Call `earlier` and `done` in the write's own transaction.
    """

    key: str | None
    fingerprint: str

    @classmethod
    async def of(cls, actor: Actor, content: object) -> Self:
        """Build one from the actor's idempotency key and a hash of the request's `content`.

        Mask secrets in `content` first, since a stored hash lets someone test guesses at them.
        """
        if not actor.idempotency_key:
            return cls(None, "")
        written = await asyncio.to_thread(json.dumps, to_jsonable_python(content), sort_keys=True)
        return cls(actor.idempotency_key, _hash(written))

    async def earlier(self, connection: AsyncConnection, scopes: Iterable[str]) -> Row[Any] | None:
        """Return the stored row of an earlier request with this idempotency key, or None.

        Raises `ConflictError` if that request had different content.
        """
        if self.key is None:
            return None
        hashes = [_hash(scope + self.key) for scope in scopes]
        query = select(requests).where(among(requests.c.key_hash, hashes))
        first = (await connection.execute(query)).first()
        if first and first.fingerprint != self.fingerprint:
            raise ConflictError("This Idempotency-Key was already used with another body.")
        return first

    async def done(
        self, connection: AsyncConnection, scope: str, incident_id: str, remembered: str = ""
    ) -> None:
        """Store the idempotency key of a completed write, so that a retry is recognised.

        `remembered` is the result that a retry should be given.
        """
        if self.key is not None:
            request = {"key_hash": _hash(scope + self.key), "fingerprint": self.fingerprint}
            answer = {"incident_id": incident_id, "remembered": remembered}
            await connection.execute(insert(requests).values(request | answer))


async def expire_keys(database: Database, before: datetime) -> None:
    """Delete the idempotency keys of requests that were made before this time."""
    async with database.transaction() as connection:
        await connection.execute(delete(requests).where(requests.c.created_at < before))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
