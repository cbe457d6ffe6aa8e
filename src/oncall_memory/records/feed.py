"""Tells the indexes what changed in the ledger since they last looked, and caches their text."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from sqlalchemy import BigInteger, Text, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.db.schema import state
from oncall_memory.records import rows
from oncall_memory.records.models import Incident, Observation
from oncall_memory.records.outbox import PENDING
from oncall_memory.records.tables import extracts, feedback, incidents, outbox

_pending = select(func.count()).select_from(outbox).where(PENDING).scalar_subquery()
_POSITION = select(state.c.change, _pending, state.c.last_deletion)


@dataclass(frozen=True)
class Position:
    """A cursor that shows whether the ledger or its indexing queue has changed."""

    change: int = -1
    pending: int = 0
    last_deletion: int = 0


@dataclass(frozen=True)
class RelevanceFeedback:
    """A person's feedback on whether a past incident was relevant to a new report."""

    subject: str
    incident_id: str
    seen: Observation
    relevant: bool


@dataclass(frozen=True, kw_only=True)
class LedgerDelta:
    """The incidents and feedback that changed in the ledger since a reader last looked."""

    position: Position
    unindexed: set[str]
    incidents: list[Incident] = field(default_factory=list)  # with digested logs
    feedback: list[RelevanceFeedback] = field(default_factory=list)
    # After a deletion, all that is left.
    remaining_ids: set[str] | None = None
    remaining_feedback: set[tuple[str, str]] | None = None


class Feed:
    """Reads the ledger's changes, so that search indexes can stay up to date."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def position(self) -> Position:
        async with self._database.reading() as connection:
            return await _position(connection)

    async def since(self, known: Position) -> LedgerDelta:
        """Return the incidents and relevance feedback that changed after the cursor `known`."""
        async with self._database.snapshot() as connection:
            position = await _position(connection)
            unindexed = set(await connection.scalars(select(outbox.c.id).where(PENDING)))
            if position.change == known.change:
                return LedgerDelta(position=position, unindexed=unindexed)
            changed = rows.REMEMBERED.where(incidents.c.change > known.change)
            found = (await connection.execute(changed.order_by(incidents.c.id))).all()
            records = await rows.to_incidents(found)
            given = (
                select(feedback).where(feedback.c.change > known.change).order_by(feedback.c.change)
            )
            new_feedback = [
                RelevanceFeedback(
                    row.subject,
                    row.incident_id,
                    Observation.model_validate_json(row.seen),
                    row.relevant,
                )
                for row in await connection.execute(given)
            ]
            remaining_ids = remaining_feedback = None
            if position.last_deletion > known.change >= 0:
                remaining_ids = set(await connection.scalars(select(incidents.c.id)))
                keys = await connection.execute(select(feedback.c.subject, feedback.c.incident_id))
                remaining_feedback = {(row.subject, row.incident_id) for row in keys}
        return LedgerDelta(
            position=position,
            unindexed=unindexed,
            incidents=records,
            feedback=new_feedback,
            remaining_ids=remaining_ids,
            remaining_feedback=remaining_feedback,
        )


async def _position(connection: AsyncConnection) -> Position:
    return Position(*(await connection.execute(_POSITION)).one())


class Extracts:
    """A Postgres cache of the searchable text extracted from each incident.

    An entry is valid until its incident changes. `extractor_version` names the code that extracts
    the text, and `as_of` is the number of the last ledger change that the caller has read.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(
        self, ids: Collection[str], extractor_version: str, as_of: int
    ) -> dict[str, str]:
        """Load, by incident id, the cached search texts that are still up to date."""
        query = (
            select(extracts.c.incident_id, extracts.c.body)
            .join_from(extracts, incidents)
            .where(rows.among(extracts.c.incident_id, ids), extracts.c.recipe == extractor_version)
            .where(extracts.c.change == incidents.c.change, extracts.c.change <= as_of)
        )
        async with self._database.reading() as connection:
            return {row.incident_id: row.body for row in await connection.execute(query)}

    async def save(self, bodies: Mapping[str, str], extractor_version: str, as_of: int) -> None:
        """Cache search texts by incident id, or skip it if the ledger is locked for a write."""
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
