"""Which incident new alerts belong to: their fault's, a storm's, or a new one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Column, Row, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts.models import Alert, Fault, digest
from oncall_memory.alerts.tables import alerts, episodes
from oncall_memory.records.rows import among
from oncall_memory.records.tables import incidents

# An alert's end is not always reported, so one that is new joins only those this close in time.
TOGETHER = timedelta(hours=1)
STORM_WITHIN = timedelta(minutes=15)
MOST_OF_A_RULE = 5  # incidents; beyond it, one rule is firing everywhere
MOST_OF_AN_ORIGIN = 30  # incidents of one sender, cluster and severity


@dataclass
class Arrival:
    """A fault with alerts that are not stored yet, and where they are to go."""

    source: str
    fault: Fault
    fresh: Sequence[Alert]
    beside: Collection[str]  # episodes of its known alerts that the sender says still fire
    home: str | None = None
    storm: str | None = None
    repeats: bool = False  # its home has alerts of this fault already

    @property
    def start(self) -> datetime:
        return min(alert.starts_at for alert in self.fresh)

    @property
    def hashes(self) -> dict[str, str]:
        return hashes(self.source, self.fault)


def hashes(source: str, fault: Fault) -> dict[str, str]:
    """What an alert is grouped by, from the narrowest to the widest."""
    return {
        "fault": digest(source, fault.scope, fault.rule, fault.subject),
        "rule": digest(source, fault.scope, fault.rule),
        "origin": digest(source, fault.scope, "severity", fault.severity),
    }


async def place(connection: AsyncConnection, arrivals: Sequence[Arrival]) -> None:
    """Sets `home` where there is an incident to join, and `storm` where there are too many."""
    holders = defaultdict(list)
    query = (
        select(alerts.c.fault, episodes.c.id, episodes.c.firing, episodes.c.storm)
        .add_columns(
            incidents.c.status,
            func.min(alerts.c.starts_at).label("first"),
            func.max(alerts.c.starts_at).label("last"),
            func.max(func.greatest(alerts.c.starts_at, alerts.c.ends_at)).label("until"),
        )
        .select_from(alerts.join(episodes).join(incidents))
        .where(among(alerts.c.fault, (arrival.hashes["fault"] for arrival in arrivals)))
        .where((incidents.c.status == "open") | episodes.c.firing)
        .group_by(alerts.c.fault, episodes.c.id, incidents.c.status)
    )
    for row in await connection.execute(query):
        holders[row.fault].append(row)
    for arrival in arrivals:
        fitting = [row for row in holders[arrival.hashes["fault"]] if _joins(arrival, row)]
        if best := max(fitting, key=lambda row: (row.status == "open", row.last), default=None):
            arrival.home, arrival.storm, arrival.repeats = best.id, best.storm, True

    for column, most in ((alerts.c.rule, MOST_OF_A_RULE), (alerts.c.origin, MOST_OF_AN_ORIGIN)):
        if homeless := [a for a in arrivals if not (a.home or a.storm)]:
            await _find_storms(connection, homeless, column, most)


def _joins(arrival: Arrival, holder: Row[Any]) -> bool:
    if holder.status != "open":
        # Only what was firing already when the others began: a person has closed that very outage.
        return all(holder.first - TOGETHER <= a.starts_at <= holder.last for a in arrival.fresh)
    near = holder.first - TOGETHER <= arrival.start <= holder.until + TOGETHER
    return bool(near or holder.id in arrival.beside)


async def _find_storms(
    connection: AsyncConnection, arrivals: Sequence[Arrival], column: Column[str], most: int
) -> None:
    starts = [arrival.start for arrival in arrivals]
    coming = Counter(arrival.hashes[column.name] for arrival in arrivals)
    lately = (
        select(column, episodes.c.id, episodes.c.storm)
        .distinct()
        .select_from(alerts.join(episodes).join(incidents))
        .where(among(column, coming), incidents.c.status == "open")
        .where(alerts.c.starts_at.between(min(starts) - STORM_WITHIN, max(starts) + STORM_WITHIN))
    )
    raging = {}
    for key, episode, storm in await connection.execute(lately):
        coming[key] += 1
        if storm == key:
            raging[key] = episode
    for arrival in arrivals:
        key = arrival.hashes[column.name]
        if key in raging or coming[key] > most:
            arrival.home, arrival.storm = raging.get(key), key
