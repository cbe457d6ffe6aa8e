"""Answers alerts in the background: diagnose, tell Slack, and later ask how it ended."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from oncall_memory.errors import NotFoundError, UnavailableError
from oncall_memory.incidents import LEASE, Incident, Job
from oncall_memory.integrations.slack import (
    Message,
    SlackError,
    again_message,
    cleared_message,
    diagnosis_message,
    is_configured,
    post,
)
from oncall_memory.runtime.app import App
from oncall_memory.runtime.diagnoses import SavedAnalysis

_AT_ONCE = 4
_POLL = 0.5
_SLACK_TRIES = 10  # over some 17 minutes

logger = logging.getLogger(__name__)


@asynccontextmanager
async def responding(app: App, site: str = "http://127.0.0.1:8000") -> AsyncIterator[None]:
    """`site` is where links lead, unless ONCALL_PUBLIC_URL says otherwise."""
    task = asyncio.create_task(_Responder(app, app.settings.public_url or site).run())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class _Responder:
    def __init__(self, app: App, site: str) -> None:
        self._app = app
        self._jobs = app.alert_jobs
        self._site = site
        self._free = asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as running:
            while True:
                await self._free.acquire()
                job = None
                with suppress(UnavailableError):
                    job = await self._jobs.claim()
                if job:
                    running.create_task(self._attempt(job))
                else:
                    self._free.release()
                    await asyncio.sleep(_POLL)

    async def _attempt(self, job: Job) -> None:
        work = asyncio.create_task(self._answer(job))
        try:
            while not (await asyncio.wait([work], timeout=LEASE.total_seconds() / 3))[0]:
                await self._jobs.note(job)
            await self._settle(job, work.exception())
        except UnavailableError:
            pass  # the claim lapses, and the job is taken up again
        finally:
            work.cancel()
            self._free.release()

    async def _settle(self, job: Job, error: BaseException | None) -> None:
        if error is None:
            await self._jobs.finish(job)
        elif isinstance(error, SlackError) and error.retry_after is not None:
            await self._jobs.postpone(job, error.retry_after, failed=False)
        else:
            trace = None if isinstance(error, UnavailableError) else error
            logger.warning("Alert %s will be tried again: %s", job.id, error, exc_info=trace)
            await self._jobs.postpone(job, 2 ** min(job.failures, 10))

    async def _answer(self, job: Job) -> None:
        """Each finished step is recorded, so a job that is taken over goes on from there."""
        try:
            incident = await self._app.ledger.get(job.id)
        except NotFoundError:
            return
        if incident.status != "open":
            if job.firing and job.announced:
                await self._post(job, again_message(incident, self._site), job.thread)
            return
        thread = job.thread
        if not job.announced:
            saved = await self._diagnosis(job, incident)
            message = diagnosis_message(incident, saved, str(saved.id), self._site)
            thread = await self._post(job, message)
            await self._jobs.note(job, announced=True, thread=thread)
        if not job.firing and not job.reminded:
            await self._post(job, cleared_message(incident, job.doubt, self._site), thread)

    async def _diagnosis(self, job: Job, incident: Incident) -> SavedAnalysis:
        app, cap = self._app, self._app.settings.alert_calls_per_hour
        with suppress(NotFoundError):
            if isinstance(saved := await app.diagnoses.load(job.diagnosis_id or ""), SavedAnalysis):
                return saved
        without_model = None
        if app.gateway and not await self._jobs.may_ask_model(job, cap):
            without_model = (
                f"Alerts have used their {cap:,} model calls of this hour, so this answer is "
                "built from the precedents alone."
            )
        saved = await app.diagnoses.analyze_and_save(
            incident.seen(), of=job.id, without_model=without_model
        )
        if saved.id is None:
            raise UnavailableError("Its diagnosis could not be saved.")
        await self._jobs.note(job, diagnosis_id=saved.id)
        return saved

    async def _post(self, job: Job, message: Message, thread: str | None = None) -> str | None:
        if not is_configured(self._app.settings):
            return None
        try:
            return await post(self._app.settings, message, thread)
        except SlackError as error:
            if error.passing and job.failures < _SLACK_TRIES:
                raise
            logger.error("Alert %s was not announced. %s", job.id, error)
            return None
