"""Changes stored incidents as an import does, so that no field becomes a person's word."""

from collections.abc import Callable, Collection
from typing import Any

from oncall_memory.db.database import Database
from oncall_memory.records import entries, rows
from oncall_memory.records.ledger import save_entry
from oncall_memory.records.models import Incident
from oncall_memory.records.revisions import Actor


async def revise(
    database: Database,
    ids: Collection[str],
    values: Callable[[Incident], dict[str, Any]],
    actor: Actor,
) -> None:
    """Give each incident that still exists the `values` computed from it."""
    for id in ids:
        async with database.writing() as (connection, change):
            if entry := (await rows.load(connection, [id])).get(id):
                entry = entries.revised(entry, values(entry.incident), "imported", actor.author)
                await save_entry(connection, entry, change)
