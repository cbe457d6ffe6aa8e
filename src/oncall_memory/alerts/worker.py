"""Answers alerts in the background: diagnoses them, tells Slack, and later asks how it ended.

Progress is kept in the ledger and not in DBOS's steps, since it must outlast a job and a backup.
"""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, func, select, update

from oncall_memory.alerts.tables import episodes
from oncall_memory.app import App
from oncall_memory.diagnosis.models import SavedAnalysis
from oncall_memory.errors import ConflictError, NotFoundError, UnavailableError
from oncall_memory.jobs.consumers import Job
from oncall_memory.records.revisions import Actor
from oncall_memory.slack import client, messages
from oncall_memory.slack.inbox import ANNOUNCED

_FLAPPING = 3  # firings, from which Slack is no longer told of each
_CAP_LOCK = 0x6F6E63616C6C03


class AlertResponder:
    """Runs the background jobs that diagnose alert-opened incidents and notify Slack."""

    def __init__(self, app: App, site: str) -> None:
        self._app = app
        self._site = site

    async def handle(self, job: Job) -> None:
        """Diagnose the job's incident, and tell Slack when its alerts start or stop."""
        while episode := await self._pending(job.key):
            with suppress(ConflictError, NotFoundError):  # a person has closed or deleted it
                await self._answer(job, episode)
            # It stays pending if its alerts stopped, or fired again, in the meantime.
            same = (episodes.c.firing == episode.firing) & (episodes.c.firings == episode.firings)
            done = {"reminded": same & (not episode.firing), "announced_firings": episode.firings}
            await self._save(episode, pending=~same, **done)

    async def _answer(self, job: Job, episode: Row[Any]) -> None:
        app, site, thread = self._app, self._site, episode.thread
        incident = await app.ledger.get(episode.id)
        if incident.status != "open":
            if episode.firing and episode.announced:
                await self._post(job, messages.closed_but_firing(incident, site), thread)
            return
        if not episode.announced:
            saved = await self._diagnosis(episode)
            buttons = app.settings.slack_listens and app.settings.slack_role != "viewer"
            message = messages.diagnosis_message(
                incident, saved, str(saved.id), site, interactive=buttons
            )
            if thread := await self._post(job, message):
                await app.slack_inbox.attach(ANNOUNCED, thread, incident.id)
            await self._save(episode, announced=True, thread=thread)
        elif episode.announced_firings < min(episode.firings, _FLAPPING):
            flaps = episode.firings if episode.firings >= _FLAPPING else 0
            await self._post(job, messages.firing_again(incident, flaps, site), thread)
            await self._save(episode, announced_firings=episode.firings)
        if not episode.firing and not episode.reminded and episode.firings < _FLAPPING:
            await self._post(job, messages.alerts_stopped(incident, episode.doubt, site), thread)

    async def _diagnosis(self, episode: Row[Any]) -> SavedAnalysis:
        """Diagnose an incident that alerts opened, or load an earlier attempt's diagnosis."""
        app, cap = self._app, self._app.settings.alert_calls_per_hour
        with suppress(NotFoundError):
            saved = await app.diagnoses.load(episode.diagnosis_id or "")
            if isinstance(saved, SavedAnalysis):
                return saved
        without_model = None
        if app.gateway and not await self._take_model_call(episode, cap):
            without_model = (
                f"Alerts have used their {cap:,} model calls of this hour, so this answer is "
                "built from the precedents alone."
            )
        saved = await app.live.diagnose(episode.id, actor=Actor(), without_model=without_model)
        if saved.id is None:
            raise UnavailableError("Its diagnosis could not be saved.")
        await self._save(episode, diagnosis_id=saved.id)
        return saved

    async def _take_model_call(self, episode: Row[Any], per_hour: int) -> bool:
        """Reserve a model call from the alerts' hourly quota. Returns False if none is left."""
        recent = episodes.c.asked_model_at > func.now() - timedelta(hours=1)
        others = select(func.count()).where(recent, episodes.c.id != episode.id).correlate(None)
        taking = update(episodes).where(episodes.c.id == episode.id)
        taking = taking.where(others.scalar_subquery() < per_hour).values(asked_model_at=func.now())
        async with self._app.database.transaction() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(_CAP_LOCK)))
            return bool((await connection.execute(taking)).rowcount)

    async def _post(
        self, job: Job, message: client.Message, thread: str | None = None
    ) -> str | None:
        settings = self._app.settings
        if settings.slack_bot_token or settings.slack_webhook_url:
            with client.retried_by(job):
                return await client.post(settings, message, thread)
        return None

    async def _pending(self, id: str) -> Row[Any] | None:
        query = select(episodes).where(episodes.c.id == id, episodes.c.pending)
        async with self._app.database.reading() as connection:
            return (await connection.execute(query)).first()

    async def _save(self, episode: Row[Any], **progress: Any) -> None:
        saving = update(episodes).where(episodes.c.id == episode.id).values(progress)
        async with self._app.database.transaction() as connection:
            await connection.execute(saving)
