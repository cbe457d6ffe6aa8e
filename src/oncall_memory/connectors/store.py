"""What one connector has read, and which records came of it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Text, bindparam, case, delete, func, select, update
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.connectors.models import Action
from oncall_memory.connectors.sources.base import Item
from oncall_memory.connectors.tables import connectors, items, synced
from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.records.rows import among


@dataclass(frozen=True)
class Link:
    """Ties a record to the item that it came from. With neither id, the record was deleted."""

    key: str
    item_key: str
    file_key: str
    fingerprints: Sequence[str]
    incident_id: str | None = None
    runbook_id: str | None = None

    @property
    def record_id(self) -> str | None:
        return self.incident_id or self.runbook_id


_LINKS = select(*(synced.c[field.name] for field in fields(Link)))


class SyncStore:
    def __init__(self, database: Database, connector_id: str) -> None:
        self._database = database
        self._id = connector_id

    async def versions(self) -> dict[str, str]:
        """Return, by key, the `state` in which each item was last read."""
        query = select(items.c.key, items.c.version).where(items.c.connector_id == self._id)
        async with self._database.reading() as connection:
            return {row.key: row.version for row in await connection.execute(query)}

    async def links(self, fingerprints: Iterable[str]) -> dict[str, list[Link]]:
        """Return the links of any connector, by each of their fingerprints, the current first."""
        wanted = bindparam(None, list(fingerprints), type_=ARRAY(Text))
        query = _LINKS.where(synced.c.fingerprints.overlap(wanted))
        query = query.order_by(synced.c.action == "missing", synced.c.at.desc())
        found: dict[str, list[Link]] = {}
        async with self._database.reading() as connection:
            for link in (Link(*row) for row in await connection.execute(query)):
                for fingerprint in link.fingerprints:
                    found.setdefault(fingerprint, []).append(link)
        return found

    async def present(self) -> list[Link]:
        """Return this connector's links that are not marked as missing at the source."""
        query = _LINKS.where(synced.c.connector_id == self._id, synced.c.action != "missing")
        async with self._database.reading() as connection:
            return [Link(*row) for row in await connection.execute(query) if any(row[-2:])]

    async def save_links(self, links: Sequence[tuple[Link, Action | None]]) -> None:
        """Save each link with what was done to its record. None leaves the last action standing."""
        async with self._database.transaction() as connection:
            for link, action in links:
                row = {**asdict(link), "action": action or "", "at": func.clock_timestamp()}
                new = dict(row)
                if action is None:
                    was_missing = synced.c.action == "missing"
                    new["action"] = case((was_missing, "updated"), else_=synced.c.action)
                    new["at"] = case((was_missing, row["at"]), else_=synced.c.at)
                adding = insert(synced).values(connector_id=self._id, **row)
                await connection.execute(
                    adding.on_conflict_do_update(constraint=synced.primary_key, set_=new)
                )

    async def save_items(self, read: Mapping[Item, list[str]], boilerplate: list[str]) -> None:
        """Note that these items were read, each with the reasons why parts of it were not."""
        adding = insert(items).values(connector_id=self._id)
        fresh = {name: adding.excluded[name] for name in ("version", "not_read")}
        rows = [{"key": i.key, "version": i.state, "not_read": notes} for i, notes in read.items()]
        async with self._database.transaction() as connection:
            await self._update(connection, boilerplate=boilerplate)
            await connection.execute(
                adding.on_conflict_do_update(constraint=items.primary_key, set_=fresh), rows
            )

    async def forget_items(self, keys: Collection[str]) -> None:
        """Have these items read again, should they come back."""
        gone = delete(items).where(items.c.connector_id == self._id, among(items.c.key, keys))
        async with self._database.transaction() as connection:
            await connection.execute(gone)

    async def update(self, **values: object) -> None:
        """Set columns of the connector's own row."""
        async with self._database.transaction() as connection:
            await self._update(connection, **values)

    async def _update(self, connection: AsyncConnection, **values: object) -> None:
        change = update(connectors).where(connectors.c.id == self._id).values(**values)
        if not (await connection.execute(change)).rowcount:
            raise NotFoundError("The connector was removed while it was being synced.")
