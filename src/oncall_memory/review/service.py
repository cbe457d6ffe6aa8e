"""Finds the causes and fixes in stored postmortems, and lists them for a person to review."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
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
from oncall_memory.records.rows import among
from oncall_memory.records.tables import incidents
from oncall_memory.retrieval.models import Recall
from oncall_memory.review.models import ReviewQueue, ReviewTask
from oncall_memory.review.store import (
    EVER_READ,
    FOR_THE_MODEL,
    TO_REVIEW,
    UNREAD,
    FindingStore,
    StoredWriteUp,
)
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


@dataclass
class Findings:
    """Finds the causes and fixes in stored write-ups, and lists them for a person to confirm."""

    database: Database
    listing: Listing
    precedents: Callable[[Observation], Awaitable[Recall]]
    gateway: Callable[[], Gateway | None]
    settings: Settings
    progress: Progress
    facts_of: Callable[[Incident], dict[str, Any]]

    def __post_init__(self) -> None:
        self.store = FindingStore(self.database)
        self._queue = JobQueue(self.database, "findings")
        self._idle_at: int | None = None  # the ledger's change at which nothing was left to do

    async def catch_up(self, seen: Observation | None = None) -> None:
        """Find the causes and fixes in unprocessed write-ups now, for use without a server.

        If many are waiting, it processes only those of incidents similar to the report `seen`. An
        `UnavailableError` is ignored.
        """
        with suppress(UnavailableError):
            unread = (await self.store.counts()).unread
            if unread <= _MOST_WHILE_WAITING:
                await self._read(unread, announce=True)
            elif seen:
                recall = await self.precedents(seen)
                await self._read(_BATCH, [precedent.id for precedent in recall.precedents])

    async def queue(self, *, offset: int = 0, limit: int = 1) -> ReviewQueue:
        """Return a page of the write-ups whose causes and fixes await review, newest first."""
        await self.catch_up()
        counts = await self.store.counts()
        if counts.unread and counts.to_review < offset + limit:
            await self._read(_BATCH)
            counts = await self.store.counts()
        items = await self._tasks(await self.store.page(TO_REVIEW, limit, offset))
        return ReviewQueue(
            items=items, total=counts.to_review, reviewed=counts.reviewed, unread=counts.unread
        )

    async def task(self, incident_id: str) -> ReviewTask:
        """Return an incident's write-up with the causes and fixes found in it, for review."""
        key = (await self.store.get(incident_id)).incident.id
        await self._read(1, [key])
        (task,) = await self._tasks([await self.store.get(key)])
        return task

    @property
    def consumer(self) -> Consumer:
        """The background worker that finds causes and fixes in new write-ups."""
        return Consumer(self._queue, self._handle, slots=2, recover=self._add_missing_jobs)

    async def _tasks(self, write_ups: Sequence[StoredWriteUp]) -> list[ReviewTask]:
        """Prepare write-ups for a person's review, suggesting a service where one is missing."""
        services, history = [], []
        if any(write_up.incident.service is None for write_up in write_ups):
            services = [service.name for service in await self.listing.services()]
            history = [
                write_up.incident for write_up in await self.store.page(EVER_READ, _NAMES_FROM)
            ]
        guesser = await asyncio.to_thread(ServiceGuesser, services, history)
        return await asyncio.to_thread(lambda: [_review_task(one, guesser) for one in write_ups])

    async def _read(
        self, most: int, ids: Collection[str] | None = None, *, announce: bool = False
    ) -> int:
        """Find and store the causes and fixes in up to `most` unprocessed write-ups.

        `ids` limits which incidents are taken. Returns how many were processed.
        """
        wanted = UNREAD if ids is None else UNREAD & among(incidents.c.id, ids)
        unread = await self.store.page(wanted, most) if most else []
        if announce and (count := sum(not write_up.is_read for write_up in unread)) > _BATCH:
            self.progress(f"Reading {count:,} write-ups for causes and fixes. This happens once.")
        for start in range(0, len(unread), _BATCH):
            batch = unread[start : start + _BATCH]
            await self.store.save(
                batch, dict(await asyncio.to_thread(list, map(self._read_one, batch)))
            )
        return len(unread)

    def _read_one(self, write_up: StoredWriteUp) -> tuple[str, dict[str, Any]]:
        """Extract a write-up's causes and fixes, and facts its incident lacks, such as duration.

        Returns the incident's id and the new values by field.
        """
        incident, values = write_up.incident, dict[str, Any]()
        if not write_up.is_read:
            values["findings"] = find_in_write_up(incident.narrative or "")
        if incident.retrospective:  # the notes of a live incident are no account of it
            proposed = with_trigger(incident)
            values |= {name: getattr(proposed, name) for name in ("trigger", "trigger_proposed_by")}
            facts = self.facts_of(incident)
            values |= {name: facts[name] for name in facts if getattr(incident, name) in (None, [])}
        return incident.id, values

    async def _add_missing_jobs(self) -> None:
        """Queue background jobs for write-ups that await the classifier or the language model."""
        change = (await Feed(self.database).position()).change
        if change == self._idle_at:
            return
        wanted = {_CLASSIFIER} if (await self.store.counts()).unread else set()
        if await self.store.page(FOR_THE_MODEL, 1) and self._model():
            wanted.add(_MODEL)
        if not wanted:
            self._idle_at = change
            return
        for key in wanted - await self._queue.unfinished():
            async with self.database.transaction() as connection:
                await self._queue.add(connection, key)

    async def _handle(self, job: Job) -> None:
        """Run a job that finds causes and fixes in all waiting write-ups.

        The job's key chooses the local classifier or the language model.
        """
        if job.key == _CLASSIFIER:
            while await self._read(_BATCH):
                pass
        elif gateway := self._model():
            background = BackgroundGateway(gateway, self.database, self.settings)
            while waiting := await self.store.page(FOR_THE_MODEL, 1):
                await self._ask_model(background, waiting[0])

    def _model(self) -> Gateway | None:
        return self.gateway() if self.settings.model_reads_write_ups else None

    async def _ask_model(self, gateway: BackgroundGateway, write_up: StoredWriteUp) -> None:
        """Have the language model pick a write-up's cause and fix sentences, and store them.

        If it picks none, those of the local classifier stay.
        """
        incident = write_up.incident
        if incident.root_cause and any(r.outcome == "WORKED" for r in incident.remedies):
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


def _review_task(write_up: StoredWriteUp, guesser: ServiceGuesser) -> ReviewTask:
    incident = write_up.incident
    return ReviewTask(
        **dict(incident, narrative=incident.narrative or ""),
        revision=write_up.revision,
        proposed_services=[] if incident.service else guesser.propose(incident),
        sentences=[sentence.text for sentence in sentences_of(incident.narrative or "")],
        trigger_is_proposed=bool(incident.trigger and incident.trigger_proposed_by),
    )
