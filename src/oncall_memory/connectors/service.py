"""Adds, lists and removes connectors, and syncs them on request or when they are due."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Row, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.connectors.action_items import follow_issues
from oncall_memory.connectors.models import (
    AUDIENCE,
    Connector,
    ConnectorConfig,
    ConnectorDetails,
    ConnectorPreview,
    Run,
    SyncedRecord,
)
from oncall_memory.connectors.sources.base import Tracker
from oncall_memory.connectors.sources.registry import open_source
from oncall_memory.connectors.store import SyncStore
from oncall_memory.connectors.sync import Sync
from oncall_memory.connectors.tables import connectors, items, synced
from oncall_memory.db.database import Database
from oncall_memory.errors import ConflictError, InputError, NotFoundError, OncallError
from oncall_memory.hosts import host_name
from oncall_memory.imports.models import ReadOptions
from oncall_memory.imports.service import Transfer
from oncall_memory.jobs.consumers import Consumer, Job
from oncall_memory.jobs.queues import JobQueue
from oncall_memory.masking.secrets import mask
from oncall_memory.records.listing import Listing
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import incidents
from oncall_memory.runbooks.service import Runbooks
from oncall_memory.settings import Settings

_STALE_AFTER = 3  # intervals
_CHANGES_SHOWN = 50
_NOT_READ_SHOWN = 100
_NO_SUCH_CONNECTOR = "There is no connector of that name."

logger = logging.getLogger(__name__)


class Connectors:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        listing: Listing,
        transfer: Transfer,
        runbooks: Runbooks,
    ) -> None:
        self._settings = settings
        self._database = database
        self._listing = listing
        self._transfer = transfer
        self._runbooks = runbooks
        self._queue = JobQueue(database, "connectors")
        self.consumer = Consumer(self._queue, self._handle, slots=1, recover=self._enqueue_due)

    async def add(
        self, config: ConnectorConfig, *, actor: Actor, dry_run: bool = False
    ) -> ConnectorPreview:
        """Check that the source can be read, and add the connector. Its first sync is then due."""
        taken = ConflictError(f"There is a connector {config.name} already. Remove it first.")
        for other in (connector.config for connector in await self.all()):
            if other.name == config.name:
                raise taken
            shares_token = config.token_env and config.token_env == other.token_env
            if shares_token and (host := _token_host(other)) != _token_host(config):
                reason = f"token_env: {other.token_env} is for {host}. Use another variable."
                raise InputError(reason, field="token_env")
        from oncall_memory.connectors.preview import preview  # the readers are slow to import

        listed, records, notes = await preview(config, await self._options(config))
        if not dry_run:
            now = datetime.now(UTC)
            adding = insert(connectors).values(
                id=uuid.uuid4().hex,
                name=config.name,
                config=config.model_dump(mode="json"),
                author=actor.author,
                added_at=now,
                due_at=now,
                boilerplate=[],
                issue_statuses={},
            )
            async with self._database.transaction() as connection:
                adding = adding.on_conflict_do_nothing()
                if not await connection.scalar(adding.returning(connectors.c.id)):
                    raise taken
        notices = [AUDIENCE]
        if self._settings.model != "none" and self._settings.model_reads_write_ups:
            notices.append(f"{self._settings.model} will be sent write-ups, with secrets masked.")
        return ConnectorPreview(
            dry_run=dry_run, listed=listed, records=records, notes=notes, notices=notices
        )

    async def all(self) -> list[Connector]:
        async with self._database.reading() as connection:
            found = await connection.execute(select(connectors).order_by(connectors.c.name))
            return [_connector(row) for row in found]

    async def get(self, name: str) -> ConnectorDetails:
        row = await self._row(name)
        latest = (
            select(synced, incidents.c.record["title"].as_string().label("title"))
            .outerjoin(incidents)
            .where(synced.c.connector_id == row.id, synced.c.action != "")
            .where(func.coalesce(synced.c.incident_id, synced.c.runbook_id).is_not(None))
            .order_by(synced.c.at.desc())
            .limit(_CHANGES_SHOWN)
        )
        note = func.unnest(items.c.not_read).label("note")
        notes = select(note).where(items.c.connector_id == row.id).order_by(note)
        async with self._database.reading() as connection:
            found = (await connection.execute(latest)).all()
            not_read = list(await connection.scalars(notes.limit(_NOT_READ_SHOWN)))
        books = await self._runbooks.all() if row.config["runbooks"] else []
        titles = {runbook.id: runbook.title for runbook in books}
        changes = [
            SyncedRecord(
                id=one.incident_id or one.runbook_id,
                title=one.title or titles.get(one.runbook_id, ""),
                action=one.action,
                at=one.at,
            )
            for one in found
        ]
        return ConnectorDetails(**dict(_connector(row)), changes=changes, not_read=not_read)

    async def remove(self, name: str) -> None:
        """Stop following a source. The records that came from it stay."""
        row = await self._row(name)
        async with self._database.transaction() as connection:
            await connection.execute(delete(connectors).where(connectors.c.id == row.id))

    async def sync(self, name: str, *, only_if_due: bool = False) -> ConnectorDetails:
        """Sync now, after any sync that is under way. A failure is in `last_run.error`."""
        async with self._alone((await self._row(name)).id):
            row = await self._row(name)
            if not only_if_due or row.due_at <= datetime.now(UTC):
                await self._run(row)
        return await self.get(name)

    async def _run(self, row: Row[Any]) -> None:
        config, began = ConnectorConfig.model_validate(row.config), datetime.now(UTC)
        store, options = SyncStore(self._database, row.id), await self._options(config)
        sync = Sync(
            config, options, row.boilerplate, store, self._database, self._transfer, self._runbooks
        )
        error = None
        try:
            async with open_source(config) as source:
                await sync.run(source)
                if isinstance(source, Tracker):
                    sync.counts["action_items"] = await follow_issues(
                        self._database, store, source, row.issue_statuses, sync.actor
                    )
        except OncallError as failure:
            error = mask(str(failure))
            logger.warning("The connector %s failed: %s", config.name, error)
        except Exception as failure:  # it must show on the connector, and not only in a log
            error = f"The sync failed with an unexpected {type(failure).__name__}. See the log."
            logger.exception("The connector %s failed", config.name)
        now = datetime.now(UTC)
        await store.update(
            last_run=Run(at=now, error=error, **sync.counts).model_dump(mode="json"),
            succeeded_at=row.succeeded_at if error else now,
            due_at=began + timedelta(minutes=config.every_minutes),
        )

    @asynccontextmanager
    async def _alone(self, connector_id: str) -> AsyncIterator[None]:
        """Hold the connector's lock, which Postgres frees if this process dies."""
        lock = select(func.pg_try_advisory_xact_lock(func.hashtext(connector_id)))
        while True:
            async with self._database.transaction() as connection:
                if await connection.scalar(lock):
                    yield
                    return
            await asyncio.sleep(0.5)  # without a connection, so that those who wait use up none

    async def _enqueue_due(self) -> None:
        """Add a job for each connector that is due and has none. A second job would do nothing."""
        query = select(connectors.c.name).where(connectors.c.due_at <= datetime.now(UTC))
        async with self._database.reading() as connection:
            due = set(await connection.scalars(query))
        for name in due - await self._queue.unfinished() if due else ():
            async with self._database.transaction() as connection:
                await self._queue.add(connection, name)

    async def _handle(self, job: Job) -> None:
        with suppress(NotFoundError):
            await self.sync(job.key, only_if_due=True)

    async def _row(self, name: str) -> Row[Any]:
        query = select(connectors).where(connectors.c.name == name)
        async with self._database.reading() as connection:
            if not (name.isprintable() and (row := (await connection.execute(query)).first())):
                raise NotFoundError(_NO_SUCH_CONNECTOR)
        return row

    async def _options(self, config: ConnectorConfig) -> ReadOptions:
        return config.read_options([service.name for service in await self._listing.services()])


def _connector(row: Row[Any]) -> Connector:
    config = ConnectorConfig.model_validate(row.config)
    patience = timedelta(minutes=_STALE_AFTER * config.every_minutes)
    return Connector(
        config=config,
        last_run=row.last_run,
        succeeded_at=row.succeeded_at,
        due_at=row.due_at,
        stale=datetime.now(UTC) - (row.succeeded_at or row.added_at) > patience,
    )


def _token_host(config: ConnectorConfig) -> str:
    return host_name(config.api_url or config.url)
