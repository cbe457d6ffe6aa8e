"""Browsing the ledger. Nothing here reads logs."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, exists, func, select

from oncall_memory.incidents.database import Database
from oncall_memory.incidents.model import FrozenModel, OptionalName, OptionalTime, Remedy, Status
from oncall_memory.incidents.names import Services
from oncall_memory.incidents.outbox import PENDING
from oncall_memory.incidents.rows import among
from oncall_memory.incidents.tables import incidents, outbox

_columns = incidents.c


class Filters(FrozenModel):
    q: OptionalName = Field(default=None, description="Words that must all occur, in any case.")
    status: Status | Literal["all"] | None = Field(
        default=None, description="By default, open and resolved."
    )
    service: OptionalName = Field(default=None, description="In any spelling, or by an alias.")
    category: OptionalName = None
    since: OptionalTime = None
    until: OptionalTime = None
    order: Literal["newest", "oldest"] = "newest"
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    offset: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0


class Listed(FrozenModel):
    """A record without its logs, write-up and extra fields."""

    id: str
    title: str
    service: str | None
    status: Status
    description: str
    symptoms: list[str]
    occurred_at: datetime | None
    resolved_at: datetime | None
    root_cause: str | None
    contributing_factors: list[str]
    category: str | None
    remedies: list[Remedy]
    source_url: str | None
    group: str | None
    duplicate_of: str | None
    tags: list[str]
    updated_at: datetime
    corrected: list[str] = Field(description="Fields that a person changed.")
    indexed: bool = Field(description="Memory is up to date with this record.")


class Page(FrozenModel):
    items: list[Listed]
    total: int


class Counts(FrozenModel):
    open: int = 0
    resolved: int = 0
    retired: int = 0


class ServiceCount(FrozenModel):
    name: str = Field(description="Its commonest spelling.")
    incidents: int


class Listing:
    def __init__(self, database: Database, services: Services) -> None:
        self._database = database
        self._services = services

    async def page(self, filters: Filters) -> Page:
        conditions = await self._conditions(filters)
        time = _columns.listed_at.desc() if filters.order == "newest" else _columns.listed_at
        indexed = ~exists().where(outbox.c.id == _columns.id, PENDING)
        query = (
            select(*_columns["record", "updated_at", "corrected"], indexed.label("indexed"))
            .where(*conditions)
            .order_by(time, _columns.id)
            .limit(filters.limit)
            .offset(filters.offset)
        )
        async with self._database.snapshot() as connection:
            total = await connection.scalar(select(func.count(_columns.id)).where(*conditions))
            found = (await connection.execute(query)).mappings().all()
        items = [
            Listed.model_validate(
                {**row["record"], **row, "updated_at": row["updated_at"].astimezone(UTC)}
            )
            for row in found
        ]
        return Page(items=items, total=total or 0)

    async def counts(self) -> Counts:
        query = select(_columns.status, func.count()).group_by(_columns.status)
        async with self._database.reading() as connection:
            return Counts.model_validate(dict((await connection.execute(query)).tuples().all()))

    async def services(self) -> list[ServiceCount]:
        """The services of open and resolved incidents, the busiest first."""
        spellings: dict[str | None, Counter[str]] = defaultdict(Counter)
        for name, count in await self._spellings(_columns.status != "retired"):
            spellings[self._services.key(name) or name][name] = count
        found = [
            ServiceCount(name=names.most_common(1)[0][0], incidents=names.total())
            for names in spellings.values()
        ]
        return sorted(found, key=lambda service: (-service.incidents, service.name))

    async def _spellings(self, *conditions: ColumnElement[bool]) -> list[tuple[str, int]]:
        service = _columns.service
        query = select(service, func.count()).where(service.is_not(None), *conditions)
        async with self._database.reading() as connection:
            found = await connection.execute(query.group_by(service).order_by(service))
            return list(found.tuples())

    async def _conditions(self, filters: Filters) -> list[ColumnElement[bool]]:
        words = dict.fromkeys((filters.q or "").casefold().split())
        conditions = [_columns.words.contains(word, autoescape=True) for word in words]
        if filters.status is None:
            conditions.append(_columns.status != "retired")
        elif filters.status != "all":
            conditions.append(_columns.status == filters.status)
        if filters.service:
            names = [name for name, _ in await self._spellings()]
            same = [name for name in names if self._services.same(name, filters.service)]
            conditions.append(among(_columns.service, [filters.service, *same]))
        if filters.category:
            conditions.append(func.lower(_columns.category) == func.lower(filters.category))
        if filters.since:
            conditions.append(_columns.listed_at >= filters.since)
        if filters.until:
            conditions.append(_columns.listed_at <= filters.until)
        return conditions
