import asyncio
import json
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import text

from oncall_memory.db.database import Database
from oncall_memory.imports.models import ReadOptions
from oncall_memory.imports.reader import read_files, read_paths
from oncall_memory.imports.service import Transfer, report_on
from oncall_memory.records.ledger import Ledger
from oncall_memory.records.resolving import Resolver
from oncall_memory.records.revisions import Actor
from oncall_memory.retrieval.feedback import FeedbackStore


class Store:
    """A real ledger with no Hindsight behind it."""

    def __init__(self, database):
        self.database, self.actor = database, Actor("Kim")
        self.ledger, self.transfer = Ledger(database), Transfer(database)
        self.feedback = FeedbackStore(database)

    async def resolve(self, record):
        resolver = Resolver(self.database, str, lambda id: asyncio.sleep(0, False))
        await resolver.resolve(record, actor=self.actor)

    async def take(self, *files, **options):
        """Import paths, or uploads as a name and a text. Its preview must have told the same."""
        if isinstance(files[0], Path):
            reading = read_paths(files, ReadOptions(**options), findings=False)
        else:
            uploads = [(n, t.encode() if isinstance(t, str) else t) for n, t in files]
            reading = read_files(uploads, ReadOptions(**options))
        take = partial(self.transfer.take, reading.incidents, reading.origins, actor=Actor())
        preview = report_on(reading, await take(dry_run=True), dry_run=True)
        report = report_on(reading, await take(), dry_run=False)
        assert preview.model_dump(exclude={"dry_run"}) == report.model_dump(exclude={"dry_run"})
        return report

    async def counts(self, *files, **options):
        """Of the records that were created, updated, unchanged and refused."""
        report = await self.take(*files, **options)
        refused = len(report.refused) + len(report.problems)
        return report.created, report.updated, report.unchanged, refused

    async def take_as_the_last_release(self, lines):
        """From an export of 0.1: under the ids that it gave, and with no sources."""
        imported = {"number": 1, "at": "2026-06-01T00:00:00Z", "kind": "imported", "changes": []}
        export = "\n".join(json.dumps(line | {"revisions": [imported]}) for line in lines)
        await self.take(("old.jsonl", export))

    async def export(self, format="jsonl"):
        with await self.transfer.export(format) as file:
            return file.read()

    async def empty(self):
        async with self.database.writing() as (connection, _):
            await connection.execute(text("DELETE FROM incidents"))


@pytest.fixture
async def store(ledger_settings):
    database = Database(ledger_settings.database_url.get_secret_value())
    yield Store(database)
    await database.aclose()
