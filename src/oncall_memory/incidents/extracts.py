"""A cache of text derived from incidents. An entry holds until its incident changes or goes."""

from collections.abc import Collection, Mapping

from sqlalchemy import BigInteger, Text, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from oncall_memory.incidents import rows
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.tables import extracts, incidents, state


class Extracts:
    """`extractor_version` names the code that derives the text; `as_of`, the change last read."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(
        self, ids: Collection[str], extractor_version: str, as_of: int
    ) -> dict[str, str]:
        query = (
            select(extracts.c.incident_id, extracts.c.body)
            .join_from(extracts, incidents)
            .where(rows.among(extracts.c.incident_id, ids), extracts.c.recipe == extractor_version)
            .where(extracts.c.change == incidents.c.change, extracts.c.change <= as_of)
        )
        async with self._database.reading() as connection:
            return {row.incident_id: row.body for row in await connection.execute(query)}

    async def save(self, bodies: Mapping[str, str], extractor_version: str, as_of: int) -> None:
        """Does nothing while a write is under way, since a reader must not wait for one."""
        arrays = (literal(list(part), ARRAY(Text)) for part in (bodies, bodies.values()))
        given = func.unnest(*arrays).table_valued("id", "body").render_derived()
        current = (
            select(incidents.c.id, incidents.c.change, literal(extractor_version), given.c.body)
            .join_from(incidents, given, given.c.id == incidents.c.id)
            .where(incidents.c.change <= literal(as_of, BigInteger))
        )
        adding = insert(extracts).from_select(list(extracts.c), current)
        async with self._database.transaction() as connection:
            if await connection.scalar(select(state.c.change).with_for_update(skip_locked=True)):
                await connection.execute(
                    adding.on_conflict_do_update(
                        index_elements=[extracts.c.incident_id],
                        set_={name: adding.excluded[name] for name in ("change", "recipe", "body")},
                    )
                )
