"""Records changes, and finds those that came shortly before an incident."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.changes.models import WINDOW, NewChange, RecentChange
from oncall_memory.changes.tables import changes
from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.masking.secrets import mask
from oncall_memory.records.names import Services, service_key
from oncall_memory.records.revisions import Actor
from oncall_memory.records.rows import among

_MOST_RECENT = 10
_MOST_READ = 5_000  # from which those are chosen


class Changes:
    """Stores and lists deploys and other changes to services, which diagnoses use as context."""

    def __init__(self, database: Database, services: Services) -> None:
        self._database = database
        self._services = services

    async def record(
        self, change: NewChange, *, actor: Actor, event: str | None = None, stage: str | None = None
    ) -> RecentChange:
        """Store a deploy or other change, unless it is a duplicate, and return the stored one.

        Duplicates share the webhook's `event` id, or else the service, the summary, and the
        idempotency key or time. `stage` is the environment, unless that is production.
        """
        service, summary = mask(change.service), " ".join(mask(change.summary).split())
        occasion = actor.idempotency_key or (change.at and change.at.timestamp())
        same = event or (repr((service_key(service), summary, occasion)) if occasion else None)
        row = {
            "id": hashlib.sha256(same.encode()).hexdigest()[:16] if same else secrets.token_hex(8),
            "service": service,
            "service_key": service_key(service),
            "summary": summary,
            "at": change.at or datetime.now(UTC),
            "url": change.url and mask(change.url),
            "author": actor.author,
            "stage": stage and mask(stage),
        }
        async with self._database.transaction() as connection:
            await connection.execute(insert(changes).values(row).on_conflict_do_nothing())
        return (await self._find(changes.c.id == row["id"], limit=1))[0]

    async def repeated(self, change: NewChange, subject: str) -> RecentChange | None:
        """Return the already stored deploy that `change` is a duplicate of, or None.

        Only the service's latest change whose summary starts with `subject` is compared.
        """
        found = await self._find(
            changes.c.service_key == service_key(mask(change.service)),
            changes.c.summary.startswith(mask(subject), autoescape=True),
            changes.c.at <= (change.at or datetime.now(UTC)),
            limit=1,
        )
        return next((one for one in found if one.summary == mask(change.summary)), None)

    async def before(self, service: str | None, at: datetime | None = None) -> list[RecentChange]:
        """List a service's deploys and other changes in the 24 hours before `at`, or now."""
        at = at or datetime.now(UTC)
        return await self.around(service, at, until=at)

    async def around(
        self, service: str | None, began: datetime, *, until: datetime
    ) -> list[RecentChange]:
        """List a service's deploys and other changes around an incident's start, `began`.

        Up to ten are from the day before, and ten from then to `until`. Changes to production come
        first, then the newest.
        """
        if not service:
            return []
        ours, at = await self._of(service), changes.c.at
        found = []
        for period in ((at > began) & (at <= until), at.between(began - WINDOW, began)):
            found += _varied_sample(await self._find(ours, period, limit=_MOST_READ))
        return sorted(found, key=lambda change: (change.stage is not None, -change.at.timestamp()))

    async def latest(self, service: str | None, limit: int | None) -> list[RecentChange]:
        """List the deploys and other changes of one service or of all, the newest first."""
        return await self._find(*([await self._of(service)] if service else []), limit=limit)

    async def services(self) -> list[str]:
        """List the distinct service names in the recorded deploys and other changes."""
        query = select(changes.c.service).distinct().order_by(changes.c.service)
        async with self._database.reading() as connection:
            return list(await connection.scalars(query))

    async def delete(self, id: str) -> None:
        async with self._database.transaction() as connection:
            gone = delete(changes).where(changes.c.id == id).returning(changes.c.id)
            if not (id.isascii() and id.isalnum() and await connection.scalar(gone)):
                raise NotFoundError("There is no change with that id.")

    async def _of(self, service: str) -> ColumnElement[bool]:
        async with self._database.reading() as connection:
            keys = await connection.scalars(select(changes.c.service_key).distinct())
        return among(changes.c.service_key, (k for k in keys if self._services.same(k, service)))

    async def _find(
        self, *conditions: ColumnElement[bool], limit: int | None
    ) -> list[RecentChange]:
        query = select(changes).where(*conditions).order_by(changes.c.at.desc(), changes.c.id)
        async with self._database.reading() as connection:
            found = (await connection.execute(query.limit(limit))).mappings()
        return [RecentChange.model_validate({**r, "at": r["at"].astimezone(UTC)}) for r in found]


def _varied_sample(newest_first: Sequence[RecentChange]) -> list[RecentChange]:
    """Choose up to ten deploys, production first, preferring different summaries and stages."""
    seen: Counter[str] = Counter()
    rank = {}
    for change in newest_first:
        seen[kind := change.stage or change.summary] += 1
        rank[change.id] = (change.stage is not None, seen[kind])
    return sorted(newest_first, key=lambda change: rank[change.id])[:_MOST_RECENT]
