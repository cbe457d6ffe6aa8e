"""Deletes an incident for good, with the copies of its text that other features hold."""

from pydantic import Field
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.alerts.service import recount_alerts
from oncall_memory.db.database import Database
from oncall_memory.diagnosis.saved import delete_diagnoses_of, redact_some
from oncall_memory.matching.profile import profile_of
from oncall_memory.records import entries
from oncall_memory.records.ledger import Ledger
from oncall_memory.records.models import FrozenModel
from oncall_memory.records.revisions import Actor
from oncall_memory.retrieval.feedback import erase_reports
from oncall_memory.retrieval.indexing import Indexing


class Deletion(FrozenModel):
    """The result of deleting an incident: what else was deleted, redacted or relinked."""

    id: str
    merged: list[str] = Field(description="Incidents that were merged into it, deleted too.")
    diagnoses_deleted: int = Field(description="Saved diagnoses of this incident itself.")
    diagnoses_redacted: int = Field(description="Others that quoted it, and no longer do.")
    relinked: list[str] = Field(description="Records that were marked as its recurrences.")
    indexed: bool = Field(description="Hindsight has dropped it too. If not, it will when it can.")


class Deleter:
    """Erases incidents from the ledger, saved diagnoses, feedback and Hindsight."""

    def __init__(self, database: Database, ledger: Ledger, indexing: Indexing) -> None:
        self._database = database
        self._ledger = ledger
        self._indexing = indexing

    async def delete(self, incident_id: str, *, actor: Actor) -> Deletion:
        """Permanently delete an incident, those merged into it, and all copies of their text."""
        entry = await self._ledger.entry(incident_id)
        entries.expect(entry, actor.expected_revision)
        key = entry.incident.id
        # They go first, so that a deletion that is interrupted still finds them when repeated.
        merged = await self._ledger.merged_from(key)
        parts = [await self.delete(id, actor=Actor(actor.name)) for id in merged]
        redacted: set[str] = set()
        deleted: set[str] = set()

        # Thousands of diagnoses may quote it, so nearly all are done before writers must wait.
        while True:
            async with self._database.transaction() as connection:
                if not (batch := await redact_some(connection, key)):
                    break
            redacted.update(batch)

        async def erase_copies(connection: AsyncConnection, key: str, subjects: set[str]) -> None:
            await recount_alerts(connection, key)
            own = await delete_diagnoses_of(connection, key, subjects)
            deleted.update(row.id for row in own)
            while batch := await redact_some(connection, key):
                redacted.update(batch)
            subjects |= {row.subject for row in own}
            await erase_reports(connection, subjects, lambda seen: profile_of(seen).terms)

        relinked = await self._ledger.delete(key, erase_copies, actor=actor)
        return Deletion(
            id=key,
            merged=[id for part in parts for id in (part.id, *part.merged)],
            diagnoses_deleted=len(deleted) + sum(part.diagnoses_deleted for part in parts),
            diagnoses_redacted=len(redacted - deleted),
            relinked=relinked,
            indexed=await self._indexing.indexed(key),
        )
