"""Queues Slack requests for background jobs to answer, dropping duplicates."""

from contextlib import suppress
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import Row, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import IntegrityError

from oncall_memory.db.database import Database
from oncall_memory.jobs.queues import JobQueue
from oncall_memory.records.models import FrozenModel
from oncall_memory.slack.tables import requests, threads

# The channel of an alert's thread, since the setting may hold a name where events give an id.
ANNOUNCED = ""
_REMEMBERED = timedelta(days=7)  # Slack's last retry comes within a day


class SlackRequest(FrozenModel):
    """A Slack mention, command, click or form that awaits an answer, with secrets masked."""

    id: str
    kind: Literal["mention", "command", "remedy", "relevance", "resolve_form", "resolution"]
    user: str
    channel: str
    thread: str | None  # a command has none until it is answered
    message: str | None = None  # the `ts` of a mention
    response_url: str | None = None  # of a command; it works where the app is not a member
    text: str = ""
    logs: str = ""
    fields: dict[str, str] = {}
    reply: dict[str, Any] | None = None  # set once the work is done and only posting is left


class SlackInbox:
    """Stores unanswered Slack requests, and which incident each Slack thread is about."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.queue = JobQueue(database, "slack")

    async def add(self, request: SlackRequest) -> None:
        """Store a Slack request and queue a job to answer it, unless it is a duplicate."""
        await self.queue.prepare()
        job = f"{request.channel}/{request.thread or request.id}"
        row = {"id": request.id, "job": job, "at": func.now(), "body": request.model_dump_json()}
        adding = insert(requests).values(row).on_conflict_do_nothing().returning(requests.c.id)
        async with self._database.transaction() as connection:
            if await connection.scalar(adding):
                await self.queue.add(connection, job)

    async def next(self, job: str) -> SlackRequest | None:
        """Return the oldest unanswered Slack request for a job key (a thread), or None."""
        waiting = select(requests.c.body).where(requests.c.job == job, requests.c.body.is_not(None))
        async with self._database.reading() as connection:
            body = await connection.scalar(waiting.order_by(requests.c.number).limit(1))
        return SlackRequest.model_validate_json(body) if body else None

    async def note(self, request: SlackRequest, **done: Any) -> SlackRequest:
        """Save progress (`done` fields) on a Slack request, so that a retry skips that step."""
        request = request.model_copy(update=done)
        saving = update(requests).where(requests.c.id == request.id)
        async with self._database.transaction() as connection:
            await connection.execute(saving.values(body=request.model_dump_json()))
        return request

    async def finish(self, request: SlackRequest) -> None:
        """Mark a Slack request as answered. Only its id is kept, for a week, to spot repeats."""
        old = requests.c.at < func.now() - _REMEMBERED
        async with self._database.transaction() as connection:
            answered = update(requests).where(requests.c.id == request.id)
            await connection.execute(answered.values(body=None))
            await connection.execute(delete(requests).where(old, requests.c.body.is_(None)))

    async def thread(self, channel: str, thread: str) -> Row[Any] | None:
        """Look up the incident that a Slack thread is about, or return None.

        The row has `incident_id`, and as `report` the id of the message that opened it.
        """
        query = select(threads.c.incident_id, threads.c.report).where(
            threads.c.channel.in_([channel, ANNOUNCED]), threads.c.thread == thread
        )
        async with self._database.reading() as connection:
            return (await connection.execute(query)).first()

    async def attach(
        self, channel: str, thread: str, incident_id: str, *, report: str | None = None
    ) -> None:
        """Link a Slack thread to an incident, unless it is linked or the incident is gone.

        `report` is the id (`ts`) of the message that the incident was opened from.
        """
        row = {"channel": channel, "thread": thread, "incident_id": incident_id, "report": report}
        with suppress(IntegrityError):
            async with self._database.transaction() as connection:
                await connection.execute(insert(threads).values(row))
