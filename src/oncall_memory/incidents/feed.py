"""What changed in the ledger since a reader last looked."""

from dataclasses import dataclass, field

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.incidents import rows
from oncall_memory.incidents.database import Database
from oncall_memory.incidents.model import Incident, Observation
from oncall_memory.incidents.outbox import PENDING
from oncall_memory.incidents.tables import incidents, marks, outbox, state

_pending = select(func.count()).select_from(outbox).where(PENDING).scalar_subquery()
_POSITION = select(state.c.change, _pending, state.c.last_deletion)


@dataclass(frozen=True)
class Position:
    """Joining the outbox is a change and leaving it lowers `pending`, so this names a state."""

    change: int = -1
    pending: int = 0
    last_deletion: int = 0


@dataclass(frozen=True)
class RelevanceFeedback:
    subject: str
    incident_id: str
    seen: Observation
    relevant: bool


@dataclass(frozen=True, kw_only=True)
class LedgerDelta:
    position: Position
    unindexed: set[str]
    incidents: list[Incident] = field(default_factory=list)  # with digested logs
    marks: list[RelevanceFeedback] = field(default_factory=list)
    # After a deletion, all that is left.
    remaining_ids: set[str] | None = None
    remaining_marks: set[tuple[str, str]] | None = None


class Feed:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def position(self) -> Position:
        async with self._database.reading() as connection:
            return await _position(connection)

    async def since(self, known: Position) -> LedgerDelta:
        async with self._database.snapshot() as connection:
            position = await _position(connection)
            unindexed = set(await connection.scalars(select(outbox.c.id).where(PENDING)))
            if position.change == known.change:
                return LedgerDelta(position=position, unindexed=unindexed)
            changed = rows.REMEMBERED.where(incidents.c.change > known.change)
            found = (await connection.execute(changed.order_by(incidents.c.id))).all()
            marked = select(marks).where(marks.c.change > known.change).order_by(marks.c.change)
            new_marks = [
                RelevanceFeedback(
                    row.subject,
                    row.incident_id,
                    Observation.model_validate_json(row.seen),
                    row.relevant,
                )
                for row in await connection.execute(marked)
            ]
            remaining_ids = remaining_marks = None
            if position.last_deletion > known.change >= 0:
                remaining_ids = set(await connection.scalars(select(incidents.c.id)))
                keys = await connection.execute(select(marks.c.subject, marks.c.incident_id))
                remaining_marks = {(row.subject, row.incident_id) for row in keys}
        return LedgerDelta(
            position=position,
            unindexed=unindexed,
            incidents=await rows.to_incidents(found),
            marks=new_marks,
            remaining_ids=remaining_ids,
            remaining_marks=remaining_marks,
        )


async def _position(connection: AsyncConnection) -> Position:
    return Position(*(await connection.execute(_POSITION)).one())
