"""Stores runbooks. Their files stay the originals: to change one, import it again."""

import asyncio
from collections.abc import Hashable, Sequence

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.records.revisions import Actor
from oncall_memory.runbooks.models import Runbook, RunbooksStored
from oncall_memory.runbooks.tables import runbooks

_MISSING = "There is no runbook with that id."


class Runbooks:
    """Stores, lists and deletes the team's runbooks."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def store(
        self, given: Sequence[Runbook], *, actor: Actor, dry_run: bool = False
    ) -> RunbooksStored:
        """Add runbooks, or replace those of the same id. Their secrets must be masked already.

        An exact copy of a stored runbook under another id is not added.
        """
        held = {runbook.id: runbook for runbook in await self.all()}
        copies = {_content(runbook): runbook.id for runbook in held.values()}
        created: list[str] = []
        replaced: list[str] = []
        unchanged, rows = [], []
        ids = {runbook.id for runbook in given}
        others = [runbook for runbook in held.values() if runbook.id not in ids]
        for sent in given:
            runbook = _with_stored_id(sent, [held[sent.id]] if sent.id in held else others)
            others = [one for one in others if one.id != runbook.id]
            old = held.get(runbook.id)
            if old == runbook or (old is None and _content(runbook) in copies):
                unchanged.append(runbook.id if old else copies[_content(runbook)])
                continue
            (replaced if old else created).append(runbook.id)
            copies[_content(runbook)] = runbook.id
            rows.append({"id": runbook.id, "body": runbook.model_dump_json()})
        if rows and not dry_run:
            adding = insert(runbooks).values(stored_at=func.clock_timestamp(), author=actor.author)
            fresh = {name: adding.excluded[name] for name in ("body", "stored_at", "author")}
            async with self._database.transaction() as connection:
                await connection.execute(
                    adding.on_conflict_do_update(index_elements=["id"], set_=fresh), rows
                )
        return RunbooksStored(created=created, replaced=replaced, unchanged=unchanged)

    async def all(self) -> list[Runbook]:
        async with self._database.reading() as connection:
            bodies = list(await connection.scalars(select(runbooks.c.body).order_by(runbooks.c.id)))
        return await asyncio.to_thread(lambda: list(map(Runbook.model_validate_json, bodies)))

    async def get(self, id: str) -> Runbook:
        query = select(runbooks.c.body).where(runbooks.c.id == id)
        async with self._database.reading() as connection:
            if not (id.isprintable() and (body := await connection.scalar(query))):
                raise NotFoundError(_MISSING)
        return Runbook.model_validate_json(body)

    async def delete(self, id: str) -> None:
        gone = delete(runbooks).where(runbooks.c.id == id).returning(runbooks.c.id)
        async with self._database.transaction() as connection:
            if not (id.isprintable() and await connection.scalar(gone)):
                raise NotFoundError(_MISSING)

    async def version(self) -> Hashable:
        """Return a value that changes whenever any process adds, replaces or deletes a runbook."""
        times = func.sum(func.extract("epoch", runbooks.c.stored_at))
        async with self._database.reading() as connection:
            return tuple((await connection.execute(select(func.count(), times))).one())


def _with_stored_id(runbook: Runbook, held: Sequence[Runbook]) -> Runbook:
    """Give an imported runbook the id of its earlier version among those `held`, if any."""
    alike = [
        one
        for one in held
        if one.title == runbook.title and runbook.service in (None, one.service or runbook.service)
    ]
    same = [one for one in alike if (one.about, one.steps) == (runbook.about, runbook.steps)]
    edited = [one for one in alike if one.service and one.source_url == runbook.source_url]
    known = same[0] if same else edited[0] if len(edited) == 1 else None
    if known is None or not (known.service or runbook.service):
        return runbook
    return runbook.model_copy(update={"id": known.id, "service": runbook.service or known.service})


def _content(runbook: Runbook) -> Hashable:
    """Return a runbook's title, service and text as a key, for detecting exact copies."""
    return runbook.title, runbook.service, runbook.about, tuple(runbook.steps)
