"""Lists and searches the ledger. A page is of a bounded size, however long its records are."""

import asyncio
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, create_model
from sqlalchemy import ColumnElement, exists, func, select

from oncall_memory.db.database import Database
from oncall_memory.records.models import FrozenModel, Incident, OptionalName, OptionalTime, Status
from oncall_memory.records.names import Services
from oncall_memory.records.outbox import PENDING
from oncall_memory.records.rows import SEARCHED, UNLISTED, among, to_incident
from oncall_memory.records.search import SearchMatch, SearchQuery
from oncall_memory.records.tables import incidents, outbox

_columns = incidents.c


class Filters(FrozenModel):
    """Which records to list, in what order, and which page of them."""

    q: OptionalName = Field(
        default=None,
        description='Words that must all occur, in any order and form, and "phrases in quotes".',
    )
    status: Status | Literal["all"] | None = Field(
        default=None, description="By default, open and resolved."
    )
    service: OptionalName = Field(
        default=None, description="In any spelling, by an alias, or by a part of its name."
    )
    category: OptionalName = None
    since: OptionalTime = None
    until: OptionalTime = None
    order: Literal["best", "newest", "oldest"] | None = Field(
        default=None, description="By default, the best match for `q` first, then the newest."
    )
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    offset: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0


_LISTED: dict[str, Any] = {
    name: (field.annotation, field.default)
    for name, field in Incident.model_fields.items()
    if name not in UNLISTED
}
_ListedFields: Any = create_model("_ListedFields", __base__=FrozenModel, **_LISTED)


class IncidentSummary(_ListedFields):
    """An incident in a list: without its logs, write-up, action items and extra fields."""

    id: str
    updated_at: datetime
    corrected: list[str] = Field(description="Fields that a person changed.")
    indexed: bool = Field(description="Memory is up to date with this record.")
    revision: int
    cut: list[str] = Field(default=[], description="Fields too long to list whole.")
    matches: list[SearchMatch] = Field(default=[], description="Where `q` matched.")


class IncidentPage(FrozenModel):
    items: list[IncidentSummary]
    total: int


class Counts(FrozenModel):
    """The number of incidents that are open, resolved and retired."""

    open: int = 0
    resolved: int = 0
    retired: int = 0


class ServiceCount(FrozenModel):
    name: str = Field(description="Its commonest spelling.")
    incidents: int


class Listing:
    """Searches and counts the ledger's records."""

    def __init__(self, database: Database, services: Services) -> None:
        self._database = database
        self._services = services

    async def page(self, filters: Filters) -> IncidentPage:
        """Return one page of the incidents that match the filters, with search excerpts."""
        conditions = await self._conditions(filters)
        if not filters.q:
            return await self._page(filters, conditions, [])
        search = SearchQuery(filters.q)
        first: list[ColumnElement[Any]] = [search.is_id().desc()]
        if filters.order in (None, "best"):
            first.append(search.rank().desc())
        page = await self._page(filters, [*conditions, search.condition()], first)
        if fragments := not page.total and search.has_fragments:
            page = await self._page(filters, [*conditions, search.condition(fragments=True)], first)

        listed = among(_columns.id, (item.id for item in page.items))
        async with self._database.reading() as connection:
            found = (await connection.execute(SEARCHED.where(listed))).all()
        matches = await asyncio.to_thread(
            lambda: {
                r.id: search.matches(to_incident(r), r.notes, fragments=fragments) for r in found
            }
        )
        items = [i.model_copy(update={"matches": matches.get(i.id, [])}) for i in page.items]
        return IncidentPage(items=items, total=page.total)

    async def _page(
        self,
        filters: Filters,
        conditions: list[ColumnElement[bool]],
        first: list[ColumnElement[Any]],
    ) -> IncidentPage:
        """Return a page of the incidents that meet SQL `conditions`, sorted by `first` and time."""
        time = _columns.listed_at if filters.order == "oldest" else _columns.listed_at.desc()
        record = func.coalesce(_columns.summary, _columns.record).label("record")
        indexed = (~exists().where(outbox.c.id == _columns.id, PENDING)).label("indexed")
        query = (
            select(record, indexed, *_columns["updated_at", "corrected", "revision"])
            .where(*conditions)
            .order_by(*first, time, _columns.id)
            .limit(filters.limit)
            .offset(filters.offset)
        )
        async with self._database.snapshot() as connection:
            total = await connection.scalar(select(func.count(_columns.id)).where(*conditions))
            found = (await connection.execute(query)).mappings().all()
        items = [
            IncidentSummary.model_validate(
                {**row["record"], **row, "updated_at": row["updated_at"].astimezone(UTC)}
            )
            for row in found
        ]
        return IncidentPage(items=items, total=total or 0)

    async def counts(self) -> Counts:
        query = select(_columns.status, func.count()).group_by(_columns.status)
        async with self._database.probing() as connection:
            return Counts.model_validate(dict((await connection.execute(query)).tuples().all()))

    async def services(self) -> list[ServiceCount]:
        """List the services of open and resolved incidents, those with the most first."""
        spellings: dict[str | None, Counter[str]] = defaultdict(Counter)
        for name, count in await self._spellings(_columns.status != "retired"):
            spellings[self._services.key(name) or name][name] = count
        found = [
            ServiceCount(name=names.most_common(1)[0][0], incidents=names.total())
            for names in spellings.values()
        ]
        return sorted(found, key=lambda service: (-service.incidents, service.name))

    async def _spellings(self, *conditions: ColumnElement[bool]) -> list[tuple[str, int]]:
        """Count the records under each spelling of a service's name."""
        service = _columns.service
        query = select(service, func.count()).where(service.is_not(None), *conditions)
        async with self._database.reading() as connection:
            found = await connection.execute(query.group_by(service).order_by(service))
            return list(found.tuples())

    async def _conditions(self, filters: Filters) -> list[ColumnElement[bool]]:
        conditions = []
        if filters.status is None:
            conditions.append(_columns.status != "retired")
        elif filters.status != "all":
            conditions.append(_columns.status == filters.status)
        if filters.service:
            names = [name for name, _ in await self._spellings()]
            same = [name for name in names if self._services.covers(filters.service, name)]
            conditions.append(among(_columns.service, [filters.service, *same]))
        if filters.category:
            conditions.append(func.lower(_columns.category) == func.lower(filters.category))
        if filters.since:
            conditions.append(_columns.listed_at >= filters.since)
        if filters.until:
            conditions.append(_columns.listed_at <= filters.until)
        return conditions
