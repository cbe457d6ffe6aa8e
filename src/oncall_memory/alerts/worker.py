"""Answers alerts in the background: diagnose, tell Slack, and later ask how it ended."""

import logging
from contextlib import suppress

from oncall_memory.alerts.jobs import Answered
from oncall_memory.app import App
from oncall_memory.diagnosis.service import SavedAnalysis
from oncall_memory.errors import ConflictError, NotFoundError, UnavailableError
from oncall_memory.jobs.consumers import Job, RetryLater
from oncall_memory.records.models import Incident
from oncall_memory.records.revisions import Actor
from oncall_memory.slack.blocks import Message
from oncall_memory.slack.client import SlackError, is_configured, post
from oncall_memory.slack.inbox import ANNOUNCED
from oncall_memory.slack.messages import (
    again_message,
    cleared_message,
    diagnosis_message,
    refired_message,
)

_FLAPPING = 3  # firings, from which Slack is no longer told of each
_SLACK_TRIES = 10  # over some 17 minutes

logger = logging.getLogger(__name__)


class AlertResponder:
    def __init__(self, app: App, site: str) -> None:
        self._app = app
        self._jobs = app.alert_jobs
        self._site = site

    async def handle(self, job: Job) -> None:
        while episode := await self._jobs.pending(job.key):
            await self._answer(job, episode)
            await self._jobs.finish(episode)

    async def _answer(self, job: Job, episode: Answered) -> None:
        """Each finished step is recorded, so a job that is taken over goes on from there."""
        try:
            incident = await self._app.ledger.get(episode.id)
        except NotFoundError:
            return
        if incident.status != "open":
            if episode.firing and episode.announced:
                await self._post(job, again_message(incident, self._site), episode.thread)
            return
        thread = episode.thread
        if not episode.announced:
            try:
                saved = await self._diagnosis(episode, incident)
            except (ConflictError, NotFoundError):  # a person has closed it meanwhile
                return
            settings = self._app.settings
            message = diagnosis_message(
                incident,
                saved,
                str(saved.id),
                self._site,
                interactive=settings.slack_listens and settings.slack_role != "viewer",
            )
            thread = await self._post(job, message)
            if thread:
                await self._app.slack_inbox.attach(ANNOUNCED, thread, incident.id)
            await self._jobs.note(episode, announced=True, thread=thread)
        elif episode.announced_firings < episode.firings and episode.announced_firings < _FLAPPING:
            flapping = episode.firings >= _FLAPPING
            message = refired_message(incident, episode.firings, self._site, flapping=flapping)
            await self._post(job, message, thread)
            await self._jobs.note(episode, announced_firings=episode.firings)
        if not episode.firing and not episode.reminded and episode.firings < _FLAPPING:
            await self._post(job, cleared_message(incident, episode.doubt, self._site), thread)

    async def _diagnosis(self, episode: Answered, incident: Incident) -> SavedAnalysis:
        app, cap = self._app, self._app.settings.alert_calls_per_hour
        with suppress(NotFoundError):
            saved = await app.diagnoses.load(episode.diagnosis_id or "")
            if isinstance(saved, SavedAnalysis):
                return saved
        without_model = None
        if app.gateway and not await self._jobs.may_ask_model(episode, cap):
            without_model = (
                f"Alerts have used their {cap:,} model calls of this hour, so this answer is "
                "built from the precedents alone."
            )
        saved = await app.live.diagnose(incident.id, actor=Actor(), without_model=without_model)
        if saved.id is None:
            raise UnavailableError("Its diagnosis could not be saved.")
        await self._jobs.note(episode, diagnosis_id=saved.id)
        return saved

    async def _post(self, job: Job, message: Message, thread: str | None = None) -> str | None:
        if not is_configured(self._app.settings):
            return None
        try:
            return await post(self._app.settings, message, thread)
        except SlackError as error:
            if error.passing and job.failures < _SLACK_TRIES:
                if error.retry_after is not None:
                    raise RetryLater(error.retry_after) from error
                raise
            logger.error("Alert %s was not announced. %s", job.key, error)
            return None
