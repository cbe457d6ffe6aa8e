"""Findings for the stored write-ups: reading them, asking the model, and a person's review."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from oncall_memory.db.database import Database
from oncall_memory.embedded.lease import Progress
from oncall_memory.errors import UnavailableError
from oncall_memory.jobs.consumers import Consumer, Job, RetryLater
from oncall_memory.jobs.queues import JobQueue
from oncall_memory.llm.background import BackgroundGateway
from oncall_memory.llm.protocol import Failure, Gateway
from oncall_memory.matching.findings.picking import Picked, pick_findings
from oncall_memory.matching.findings.proposing import find_in_write_up, with_trigger
from oncall_memory.matching.findings.sentences import sentences_of
from oncall_memory.matching.services import ServiceGuesser
from oncall_memory.records.feed import Feed
from oncall_memory.records.listing import Listing
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.models import Recall
from oncall_memory.review.models import ReviewQueue, ReviewTask
from oncall_memory.review.store import FindingStore, StoredWriteUp
from oncall_memory.settings import Settings

_BATCH = 20
_MOST_WHILE_WAITING = 300  # write-ups that a command reads before it goes on
_NAMES_FROM = 200  # write-ups
_QUOTA_RECHECK = 3_600  # seconds
_CLASSIFIER, _MODEL = "classifier", "model"  # the two jobs; each runs once at a time for a ledger
# Seconds to wait after a failure that is no fault of the write-up.
_WAITS = {
    "rate_limit": 60,
    "unavailable": 120,
    "daily_quota": 86_400,  # what refills before then is for diagnoses
    "auth": 3_600,
    "no_model": 3_600,
}

logger = logging.getLogger(__name__)


class Findings:
    def __init__(
        self,
        database: Database,
        listing: Listing,
        precedents: Callable[[Observation], Awaitable[Recall]],
        gateway: Callable[[], Gateway | None],
        settings: Settings,
        progress: Progress,
        facts_of: Callable[[Incident], dict[str, Any]],
    ) -> None:
        self.store = FindingStore(database)
        self._database = database
        self._listing = listing
        self._precedents = precedents
        self._gateway = gateway
        self._settings = settings
        self._progress = progress
        self._facts_of = facts_of
        self._queue = JobQueue(database, "findings")
        self._idle_at: int | None = None  # the ledger's change at which nothing was left to do

    async def catch_up(self, seen: Observation | None = None) -> None:
        """Read the write-ups that have no findings yet, for a command that runs with no server.

        Of a large backlog it reads only the precedents of `seen`. It never fails its caller.
        """
        with suppress(UnavailableError):
            unread = (await self.store.counts()).unread
            if unread <= _MOST_WHILE_WAITING:
                await self._read(unread, announce=True)
            elif seen:
                recall = await self._precedents(seen)
                await self._read(_BATCH, [precedent.id for precedent in recall.precedents])

    async def queue(self, *, offset: int = 0, limit: int = 1) -> ReviewQueue:
        """The write-ups to review, the newest first."""
        await self.catch_up()
        counts = await self.store.counts()
        if counts.unread and counts.to_review < offset + limit:
            await self._read(_BATCH)
            counts = await self.store.counts()
        items = await self._tasks(await self.store.to_review(limit, offset))
        return ReviewQueue(
            items=items, total=counts.to_review, reviewed=counts.reviewed, unread=counts.unread
        )

    async def task(self, incident_id: str) -> ReviewTask:
        """One write-up, whether or not it waits for a review."""
        key = (await self.store.get(incident_id)).incident.id
        await self._read(1, [key])
        (task,) = await self._tasks([await self.store.get(key)])
        return task

    @property
    def consumer(self) -> Consumer:
        return Consumer(self._queue, self._handle, slots=2, recover=self._recover)

    async def _tasks(self, write_ups: Sequence[StoredWriteUp]) -> list[ReviewTask]:
        services, history = [], []
        if any(write_up.incident.service is None for write_up in write_ups):
            services = [service.name for service in await self._listing.services()]
            history = [write_up.incident for write_up in await self.store.newest(_NAMES_FROM)]

        def task(write_up: StoredWriteUp, names: ServiceGuesser) -> ReviewTask:
            incident = write_up.incident
            narrative = incident.narrative or ""
            return ReviewTask(
                id=incident.id,
                title=incident.title,
                occurred_at=incident.occurred_at,
                revision=write_up.revision,
                service=incident.service,
                proposed_services=[] if incident.service else names.propose(incident),
                root_cause=incident.root_cause,
                narrative=narrative,
                sentences=[sentence.text for sentence in sentences_of(narrative)],
                findings=incident.findings,
                trigger=incident.trigger,
                trigger_is_proposed=bool(incident.trigger and incident.trigger_proposed_by),
            )

        def tasks() -> list[ReviewTask]:
            names = ServiceGuesser(services, history)
            return [task(write_up, names) for write_up in write_ups]

        return await asyncio.to_thread(tasks)

    async def _read(
        self, most: int, ids: Collection[str] | None = None, *, announce: bool = False
    ) -> int:
        """Give the classifier up to `most` unread write-ups. Returns how many there were."""
        unread = await self.store.unread(most, ids) if most else []
        if announce and (count := sum(not write_up.is_read for write_up in unread)) > _BATCH:
            self._progress(f"Reading {count:,} write-ups for causes and fixes. This happens once.")
        for start in range(0, len(unread), _BATCH):
            batch = unread[start : start + _BATCH]
            await self.store.save(
                batch, dict(await asyncio.to_thread(list, map(self._values, batch)))
            )
        return len(unread)

    def _values(self, write_up: StoredWriteUp) -> tuple[str, dict[str, Any]]:
        """Read one write-up for findings, and for the fields that its record still lacks."""
        incident, values = write_up.incident, dict[str, Any]()
        if not write_up.is_read:
            values["findings"] = find_in_write_up(incident.narrative or "")
        if incident.retrospective:  # the notes of a live incident are no account of it
            proposed = with_trigger(incident)
            values |= {name: getattr(proposed, name) for name in ("trigger", "trigger_proposed_by")}
            facts = self._facts_of(incident)
            values |= {name: facts[name] for name in facts if getattr(incident, name) in (None, [])}
        return incident.id, values

    async def _recover(self) -> None:
        """What is to be done shows in the ledger, so no writer has to add these jobs."""
        change = (await Feed(self._database).position()).change
        if change == self._idle_at:
            return
        wanted = {_CLASSIFIER} if (await self.store.counts()).unread else set()
        if await self.store.for_the_model(1) and self._model():
            wanted.add(_MODEL)
        if not wanted:
            self._idle_at = change
            return
        for key in wanted - await self._queue.unfinished():
            async with self._database.transaction() as connection:
                await self._queue.add(connection, key)

    async def _handle(self, job: Job) -> None:
        if job.key == _CLASSIFIER:
            while await self._read(_BATCH):
                pass
        elif gateway := self._model():
            background = BackgroundGateway(gateway, self._database, self._settings)
            while waiting := await self.store.for_the_model(1):
                await self._ask(background, waiting[0])

    def _model(self) -> Gateway | None:
        return self._gateway() if self._settings.model_reads_write_ups else None

    async def _ask(self, gateway: BackgroundGateway, write_up: StoredWriteUp) -> None:
        """The classifier's proposals stay if the model fails on this write-up, or picks nothing."""
        incident = write_up.incident
        is_told = incident.root_cause and any(r.outcome == "WORKED" for r in incident.remedies)
        if is_told:
            await self.store.save([write_up], {}, asked_model=True)
            return
        if not await gateway.has_room_today(incident.narrative or ""):
            raise RetryLater(_QUOTA_RECHECK)
        picked = await pick_findings(incident.narrative or "", gateway)
        if isinstance(picked, Failure):
            logger.warning("The model gave no findings for %s: %s", incident.id, picked.message)
            if picked.kind in _WAITS:
                raise RetryLater(max(picked.retry_after or 0, _WAITS[picked.kind]))
            picked = Picked([])
        values: dict[str, Any] = {"findings": picked.findings} if picked.findings else {}
        if picked.trigger:
            values |= {"trigger": picked.trigger, "trigger_proposed_by": "model"}
        await self.store.save([write_up], {incident.id: values}, asked_model=True)
