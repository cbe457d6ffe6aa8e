"""Lists alerts and open incidents, in orders that keep a storm from hiding the rest."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts.models import AlertPage, OpenIncident, OpenIncidents
from oncall_memory.alerts.tables import alerts, episodes
from oncall_memory.records.models import MAX_ITEMS, MAX_NAME, FrozenModel, Remedy
from oncall_memory.records.tables import events, incidents, revisions


class AlertFilters(FrozenModel):
    q: str = Field(
        default="", max_length=MAX_NAME, description="Words of its text, rule or service."
    )
    limit: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = 200
    offset: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0


async def alerts_of(
    connection: AsyncConnection, incident_id: str, filters: AlertFilters
) -> AlertPage:
    """One alert of each rule comes before a second of any, and a rare rule before a common one."""
    seen = (alerts.c.seen[name].as_string() for name in ("title", "service", "description"))
    searched = func.concat_ws(" ", alerts.c.text, *seen)
    wanted = [searched.icontains(word, autoescape=True) for word in filters.q.split()]
    wanted.append(alerts.c.episode == incident_id)
    by_time = (alerts.c.starts_at, alerts.c.text, alerts.c.key)
    query = (
        select(*alerts.c["key", "firing", "starts_at", "text"])
        .where(*wanted)
        .order_by(
            func.row_number().over(partition_by=alerts.c.rule, order_by=by_time),
            func.count().over(partition_by=alerts.c.rule),
            *by_time,
        )
    )
    found = await connection.execute(query.limit(filters.limit).offset(filters.offset))
    total = await connection.scalar(select(func.count()).where(*wanted))
    return AlertPage.model_validate({"alerts": map(dict, found.mappings()), "total": total})


async def open_incidents(connection: AsyncConnection, limit: int) -> OpenIncidents:
    """Those that people work on come first, and those whose alerts have stopped come last."""
    columns = incidents.c
    edited = select(revisions.c.number).where(
        revisions.c.incident_id == columns.id, revisions.c.kind.in_(("opened", "updated"))
    )
    discussed = select(events.c.number).where(
        events.c.incident_id == columns.id, events.c.kind.in_(("note", "merged", "split"))
    )
    worked_on = (edited.exists() | discussed.exists()).label("worked_on")
    query = (
        select(columns.id, columns.service, episodes.c.firing, worked_on)
        .add_columns(*(columns.record[n].label(n) for n in ("title", "occurred_at", "remedies")))
        .add_columns(func.coalesce(episodes.c.firings, 0).label("firings"))
        .select_from(incidents.outerjoin(episodes))
        .where(columns.status == "open")
        .order_by(
            worked_on.desc(), episodes.c.firing.is_(False), columns.listed_at.desc(), columns.id
        )
    )
    items = [
        OpenIncident(**row._mapping, failed=sum(Remedy(**r).failed for r in row.remedies or ()))
        for row in await connection.execute(query.limit(limit))
    ]
    total = await connection.scalar(select(func.count()).where(columns.status == "open"))
    return OpenIncidents(items=items, total=total or 0)
