"""Adds, lists and removes connectors, and syncs them on request or when they are due."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import JSON, Row, cast, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.connectors.models import (
    Connector,
    ConnectorConfig,
    ConnectorDetails,
    ConnectorPreview,
    SyncedRecord,
    SyncRun,
)
from oncall_memory.connectors.reading import open_source, read_sample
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
from oncall_memory.records.models import validate
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import incidents
from oncall_memory.runbooks.service import Runbooks
from oncall_memory.runbooks.tables import runbooks
from oncall_memory.settings import Settings

_STALE_AFTER = 3  # intervals
_CHANGES_SHOWN = 50
_NOT_READ_SHOWN = 100
_AUDIENCE = "Every viewer here can read what is synced, whatever its permissions at the source."

logger = logging.getLogger(__name__)


class Connectors:
    """Manages the connectors, which import from git, Confluence, Jira and GitHub on a schedule."""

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
        """Add a connector after checking that its source can be read, and return a preview.

        Its first sync is due at once.
        """
        taken = ConflictError(f"There is a connector {config.name} already. Remove it first.")
        for other in (connector.config for connector in await self.all()):
            if other.name == config.name:
                raise taken
            shares_token = config.token_env and config.token_env == other.token_env
            if shares_token and (host := _token_host(other)) != _token_host(config):
                reason = f"token_env: {other.token_env} is for {host}. Use another variable."
                raise InputError(reason, field="token_env")
        listed, records, notes = await read_sample(config, await self._options(config))
        if not dry_run:
            row = {"name": config.name, "config": config.model_dump(), "author": actor.author}
            adding = insert(connectors).values(row).on_conflict_do_nothing()
            async with self._database.transaction() as connection:
                if not await connection.scalar(adding.returning(connectors.c.id)):
                    raise taken
        notices = [_AUDIENCE]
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
        id = func.coalesce(incidents.c.id, runbooks.c.id)
        titles = (incidents.c.record["title"], cast(runbooks.c.body, JSON)["title"])
        title = func.coalesce(*(one.as_string() for one in titles))
        latest = (
            select(id.label("id"), title.label("title"), synced.c.action, synced.c.at)
            .select_from(synced.outerjoin(incidents).outerjoin(runbooks))
            .where(synced.c.connector_id == row.id, synced.c.action != "", id.is_not(None))
            .order_by(synced.c.at.desc())
            .limit(_CHANGES_SHOWN)
        )
        note = func.unnest(items.c.not_read).label("note")
        notes = select(note).where(items.c.connector_id == row.id).order_by(note)
        async with self._database.reading() as connection:
            changes = [SyncedRecord(**one) for one in (await connection.execute(latest)).mappings()]
            not_read = list(await connection.scalars(notes.limit(_NOT_READ_SHOWN)))
        return ConnectorDetails(**dict(_connector(row)), changes=changes, not_read=not_read)

    async def remove(self, name: str) -> None:
        """Delete a connector. The incidents and runbooks that it imported stay."""
        row = await self._row(name)
        async with self._database.transaction() as connection:
            await connection.execute(delete(connectors).where(connectors.c.id == row.id))

    async def sync(self, name: str, *, only_if_due: bool = False) -> ConnectorDetails:
        """Import what changed at a connector's source, after any sync of it that is running.

        A failure is returned in `last_run.error`, and not raised.
        """
        async with self._locked((await self._row(name)).id):
            row = await self._row(name)
            if not only_if_due or row.due_at <= datetime.now(UTC):
                await self._run(row)
        return await self.get(name)

    async def _run(self, row: Row[Any]) -> None:
        sync = Sync(row, self._database, self._transfer, self._runbooks)
        config, began, error = sync.config, datetime.now(UTC), None
        try:
            async with open_source(config) as source:
                await sync.run(source, await self._options(config))
        except OncallError as failure:
            error = mask(str(failure))
            logger.warning("The connector %s failed: %s", config.name, error)
        except Exception as failure:  # it must show on the connector, and not only in a log
            error = f"The sync failed with an unexpected {type(failure).__name__}. See the log."
            logger.exception("The connector %s failed", config.name)
        now = datetime.now(UTC)
        await sync.save(
            last_run=SyncRun(at=now, error=error, **sync.counts).model_dump(mode="json"),
            succeeded_at=row.succeeded_at if error else now,
            due_at=began + timedelta(minutes=config.every_minutes),
        )

    @asynccontextmanager
    async def _locked(self, connector_id: str) -> AsyncIterator[None]:
        """Hold a Postgres lock so that only one process at a time syncs this connector."""
        lock = select(func.pg_try_advisory_xact_lock(func.hashtext(connector_id)))
        while True:
            async with self._database.transaction() as connection:
                if await connection.scalar(lock):
                    yield
                    return
            await asyncio.sleep(0.5)  # without a connection, so that those who wait use up none

    async def _enqueue_due(self) -> None:
        """Queue a sync job for each connector whose next sync is due and not yet queued."""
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
                raise NotFoundError("There is no connector of that name.")
        return row

    async def _options(self, config: ConnectorConfig) -> ReadOptions:
        chosen = config.model_dump(include={"service", "timezone", "date_order"})
        known = [service.name for service in await self._listing.services()]
        return validate(ReadOptions, {**chosen, "known_services": known})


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
