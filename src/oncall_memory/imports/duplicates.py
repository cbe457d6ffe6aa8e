"""Lists imported incidents that may duplicate earlier ones, for a person to merge or keep."""

from datetime import UTC, datetime

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.imports.exporting import SOURCES
from oncall_memory.imports.models import RecordSummary, summary_of
from oncall_memory.imports.sources import digest
from oncall_memory.imports.tables import possible_duplicates
from oncall_memory.records import decisions, rows, timeline
from oncall_memory.records.combining import merged_values
from oncall_memory.records.decisions import Edit, NewDecision
from oncall_memory.records.models import FrozenModel
from oncall_memory.records.retries import IdempotentRequest
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import incidents

_LISTED = 20


class PossibleDuplicate(FrozenModel):
    """A record that an import created, and an earlier one that may be the same incident."""

    record: RecordSummary
    earlier: RecordSummary


class PossibleDuplicates(FrozenModel):
    """The imported incidents that may duplicate earlier ones and await a person's decision."""

    total: int
    items: list[PossibleDuplicate] = Field(description=f"The first {_LISTED}.")


async def list_duplicates(database: Database) -> PossibleDuplicates:
    async with database.snapshot() as connection:
        pairs = await _undecided(connection)
        shown = list(pairs.items())[:_LISTED]
        ids = {id for pair in shown for id in pair}
        found, sources = await rows.load(connection, ids), await SOURCES.load(connection, ids)

    def summary(id: str) -> RecordSummary:
        return summary_of(found[id].incident, next((source.place for source in sources[id]), ""))

    items = [PossibleDuplicate(record=summary(id), earlier=summary(other)) for id, other in shown]
    return PossibleDuplicates(total=len(pairs), items=items)


async def decide_duplicate(database: Database, id: str, *, same: bool, actor: Actor) -> str:
    """Merge an imported incident into the earlier one that it may duplicate, or keep both.

    `same` chooses the merge. Returns the id by which this decision can be undone.
    """
    request = await IdempotentRequest.of(actor, [id, same])
    async with database.writing() as (connection, change):
        if first := await request.earlier(connection, ["duplicate"]):
            return str(first.remembered)
        if not (earlier := (await _undecided(connection)).get(id)):
            raise NotFoundError("No possible duplicate with that id waits for a decision.")
        found = await rows.load(connection, [id, earlier])
        copy, kept = found[id].incident, found[earlier].incident
        summary, edits = f"{id} is not a duplicate of {earlier}.", [Edit(copy, {}), Edit(kept, {})]
        if same:
            values = merged_values(kept, copy)
            values.pop("logs", None)  # a decision stores its changes whole, and logs can be huge
            if (kept.status, copy.status) == ("open", "resolved"):
                values |= {"status": "resolved", "resolved_at": copy.resolved_at}
            summary = f"Merged the duplicate {id} into {earlier}."
            edits = [Edit(copy, {"status": "retired", "duplicate_of": earlier}), Edit(kept, values)]
            # By this event, later imports and a deletion follow the merge.
            signed = {"at": datetime.now(UTC), "author": actor.author}
            event = timeline.Event(kind="merged", text=summary, about=earlier, **signed)
            await timeline.append(connection, id, event)
        decision = NewDecision("duplicate", summary, edits, {"duplicate": digest(id)})
        made = await decisions.store(connection, change, decision, actor)
        await request.done(connection, "duplicate", id, made)
    return made


async def _undecided(connection: AsyncConnection) -> dict[str, str]:
    """Map the id of each possible duplicate incident to that of the earlier one it resembles.

    Pairs that a person has decided on, or that include a retired incident, are left out.
    """
    pair = possible_duplicates.c
    retired = select(incidents.c.id).where(incidents.c.status == "retired")
    query = select(*pair).where(pair.incident_id.not_in(retired), pair.earlier_id.not_in(retired))
    pairs = (await connection.execute(query.order_by(pair.incident_id))).all()
    made = await decisions.in_force(connection, "duplicate", [id for id, _ in pairs])
    decided = {one.details["duplicate"] for of_record in made.values() for one in of_record}
    return {id: earlier for id, earlier in pairs if digest(id) not in decided}
