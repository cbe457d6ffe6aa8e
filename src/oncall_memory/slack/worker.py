"""Does what people asked for in Slack, as jobs, and answers in their thread."""

import logging
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from oncall_memory.app import App
from oncall_memory.errors import ConflictError, InputError, NotFoundError, UnavailableError
from oncall_memory.jobs.consumers import Job, RetryLater
from oncall_memory.records.models import Incident, Observation, validate
from oncall_memory.records.revisions import Actor
from oncall_memory.records.timeline import Update
from oncall_memory.slack import client, messages
from oncall_memory.slack.client import Message, SlackError, name_of
from oncall_memory.slack.inbox import SlackRequest
from oncall_memory.slack.markup import markup_of, text_and_logs
from oncall_memory.slack.messages import notice_form, text_message

_REFUSALS = (ConflictError, InputError, NotFoundError)
_TITLE = 200
_SEARCHED = 4_000  # characters in which a service's name is looked for
_NAME_WORDS = 3
_WORD = re.compile(r"[\w.-]*\w")
_AFTER_THE_CLOSE = (
    "This incident is resolved, and what was said here since is now in its write-up. "
    "If it is back, mention me in a new thread."
)
_READ_ONLY = "Slack has the role viewer here, so nothing can be opened or recorded from it."

logger = logging.getLogger(__name__)


class _Post(NamedTuple):
    user: str
    text: str
    logs: str


class Conversation:
    """Runs the background jobs that answer Slack requests, in order within each thread."""

    def __init__(self, app: App, site: str) -> None:
        self._app = app
        self._inbox = app.slack_inbox
        self._site = site
        self._bot = ""  # our own user id. A job asks for it, since a job is retried

    async def handle(self, job: Job) -> None:
        while request := await self._inbox.next(job.key):
            try:
                with client.retried_by(job):
                    await self._answer(request)
            except Exception as error:
                # One that can never succeed must not hold up the rest of its thread.
                if isinstance(error, UnavailableError | RetryLater) or job.failures < client.TRIES:
                    raise
                logger.exception("A request from Slack was given up")
            await self._inbox.finish(request)

    async def _answer(self, request: SlackRequest) -> None:
        """Carry out a Slack request and post the reply, which a crash may cause to repeat."""
        settings = self._app.settings
        self._bot = self._bot or (await client.call(settings, "auth_test"))["user_id"]
        text = request.text.replace(f"@{self._bot}", "").strip()
        request = request.model_copy(update={"text": text})
        if request.kind == "resolve_form":
            form = await self._resolve_form(request)
            await client.call(settings, "views_update", view_id=request.fields["view"], view=form)
            return
        actor = Actor(await name_of(settings, request.user))
        if request.thread is None:
            request = await self._inbox.note(request, thread=await self._new_thread(request, actor))
        if (reply := request.reply) is None:
            try:
                reply = await self._do(request, actor)
            except _REFUSALS as error:
                reply = text_message(f"Nothing was recorded. {error}")
            await self._inbox.note(request, reply=reply)
        if request.response_url and request.thread == request.id:
            await client.post_to_url(request.response_url, messages.without_thread(reply))
        else:
            await client.post(settings, reply, request.thread, request.channel)

    async def _new_thread(self, command: SlackRequest, actor: Actor) -> str | None:
        """Post a slash command's text as a new Slack thread, and return the thread's id.

        If the app cannot post in that channel, the command's id stands for the thread, and the
        answers go privately to whoever typed it.
        """
        root = text_message(f"{actor.author} reports: {command.text or command.logs}")
        try:
            return await client.post(self._app.settings, root, channel=command.channel)
        except SlackError as error:
            if error.passing or not command.response_url:
                raise
            return command.id

    async def _do(self, request: SlackRequest, actor: Actor) -> Message:
        app, fields = self._app, dict(request.fields)
        if request.kind in ("mention", "command"):
            return await self._converse(request, actor)
        if app.settings.slack_role == "viewer":
            return text_message(_READ_ONLY)
        if request.kind == "relevance":
            seen = (await app.diagnoses.load(fields["diagnosis"])).seen
            is_relevant = fields["choice"] == "yes"
            await app.feedback.add(seen, {fields["precedent"]: is_relevant}, actor=actor)
            verdict = "relevant" if is_relevant else "not relevant"
            return text_message(f"{actor.author} found {fields['precedent']} {verdict}.")
        id = fields.pop("incident")
        if request.kind == "remedy":
            outcome = fields.get("choice") or fields.get("outcome")  # of a button, or of the form
            update = validate(
                Update, {"remedies": [{"action": fields.get("fix"), "outcome": outcome}]}
            )
            await app.timelines.add(id, update, actor=actor)
            return messages.remedy_message(update.remedies[0], actor.author)
        id, _ = await self._catch_up(request, id)  # others may have written while the form was open
        resolution = await app.resolver.resolve(fields | {"id": id}, actor=actor, only_if_open=True)
        said = [f"Resolved by {actor.author}.", *resolution.warnings, "This is remembered:"]
        return text_message(f"{' '.join(said)}\n{resolution.retained}")

    async def _resolve_form(self, request: SlackRequest) -> Message:
        """Copy a Slack thread's new posts to its incident, and build the form to resolve it."""
        app = self._app
        if app.settings.slack_role == "viewer":
            return notice_form(_READ_ONLY)
        try:
            id, notes = await self._catch_up(request, request.fields["incident"])
            incident = await app.ledger.get(id)
            kept = await app.resolver.resolve(
                {"id": id}, actor=Actor(), only_if_open=True, dry_run=True
            )
        except _REFUSALS as error:
            return notice_form(str(error))
        place = {"channel": request.channel, "thread": str(request.thread), "incident": id}
        return messages.resolve_form(incident, kept.retained, place, notes)

    async def _catch_up(self, request: SlackRequest, id: str) -> tuple[str, list[str]]:
        """Copy a Slack thread's posts to an incident's timeline. Returns (its id, warnings)."""
        known = await self._inbox.thread(request.channel, str(request.thread))
        said, notes = await self._thread(request)
        return (await self._record(request, id, said, known.report if known else None)).id, notes

    async def _converse(self, request: SlackRequest, actor: Actor) -> Message:
        """Reply to a Slack mention or slash command with a diagnosis or an answer.

        A thread's first mention opens an incident. Later ones ask a question or diagnose again.
        """
        app, thread = self._app, str(request.thread)
        if app.settings.slack_role == "viewer":
            found = await app.diagnoses.precedents(await self._report(request.text, request.logs))
            return messages.precedents_message(found, _READ_ONLY, self._site)
        known = await self._inbox.thread(request.channel, thread)
        said, notes = await self._thread(request)
        if known:
            id, report = known.incident_id, known.report
        else:
            if request.message and (request.text or request.logs):  # even if it is a question
                said[request.message] = _Post(request.user, request.text, request.logs)
            # "Any ideas?" under a report is about that report.
            report = min(said, key=float, default=None)
            _, text, logs = said.get(report or "", ("", request.text, request.logs))
            seen = await self._report(text, logs, (one.text for one in said.values()))
            seen = seen.model_copy(update={"occurred_at": _sent_at(report) if report else None})
            id = await app.live.open(seen, actor=actor, origin=f"slack/{request.channel}/{thread}")
            await self._inbox.attach(request.channel, thread, id, report=report)
        incident = await self._record(request, id, said, report)
        id = incident.id
        if known and request.message != report and _is_question(request.text):
            answer = await app.live.ask(id, request.text)
            quotes = [(s.incident_id, s.title, s.quote) for s in answer.sources]
            return messages.answer_message(answer.answer, quotes, notes, self._site)
        if incident.status == "resolved":
            return text_message(" ".join([_AFTER_THE_CLOSE, *notes]))
        diagnosis = await app.live.diagnose(id, actor=actor)
        notes += diagnosis.since_last
        return messages.diagnosis_message(
            incident, diagnosis, str(diagnosis.id), self._site, notes=notes, interactive=True
        )

    async def _thread(self, request: SlackRequest) -> tuple[dict[str, _Post], list[str]]:
        """Read a Slack thread's posts, keyed by timestamp, and return them with any warnings.

        Questions to this app are skipped. So are bots' posts, except the thread's first, which may
        be an alert.
        """
        settings, said, notes, read = self._app.settings, {}, [], []
        if request.kind != "command" and request.message != request.thread:
            try:
                read = await client.read_thread(settings, request.channel, str(request.thread))
            except SlackError as error:
                if error.passing:
                    raise
                notes.append(f"The thread cannot be read ({error.reason}), so only mentions count.")
        # In a shared channel, `user_team` is the author's own workspace.
        teams = (None, settings.slack_workspace)
        ours = [one for one in read if (one.get("user_team") or one.get("team")) in teams]
        if outside := len(read) - len(ours):
            notes.append(f"Messages from other workspaces were not read: {outside:,}.")
        for message in ours:
            author = message.get("user") or message.get("bot_id")
            counts = not message.get("bot_id") or message["ts"] == request.thread
            if author and author != self._bot and counts:
                markup = markup_of(message)
                text, logs = text_and_logs(markup, self._bot)
                asks = f"<@{self._bot}" in markup and _is_question(text)
                said[message["ts"]] = _Post(author, "" if asks else text, logs)
        if request.message:
            text = "" if _is_question(request.text) else request.text
            said[request.message] = _Post(request.user, text, request.logs)
        return {ts: one for ts, one in said.items() if one.text or one.logs}, notes

    async def _record(
        self, request: SlackRequest, id: str, said: dict[str, _Post], report: str | None
    ) -> Incident:
        """Add Slack posts to an incident's timeline, once each, and return the incident.

        `report` is the timestamp of the post that opened the incident, which is skipped.
        """
        app, said = self._app, {ts: one for ts, one in said.items() if ts != report}
        users = {user for user, _, _ in said.values()}
        names = {user: await name_of(app.settings, user) for user in users}
        for ts, (user, text, logs) in said.items():
            update = validate(Update, {"text": text, "logs": logs})
            key = f"slack/{request.channel}/{ts}"
            await app.timelines.add(
                id, update, actor=Actor(names[user]), origin=key, at=_sent_at(ts)
            )
        return await app.timelines.follow_merges(id)  # after a merge, the one that took over

    async def _report(self, text: str, logs: str, talk: Iterable[str] = ()) -> Observation:
        """Build an incident report from a Slack message's text and logs.

        The service's name is looked for in the text, then in `talk`, the thread's other posts.
        """
        if not (text or logs):
            raise InputError("Say what is going wrong, after the mention.")
        service = await self._service_in("\n".join([text, *talk]))
        title = (text or logs).partition("\n")[0][:_TITLE]
        description = "" if text == title else text
        seen = {"title": title, "service": service, "description": description, "logs": logs}
        return validate(Observation, seen)

    async def _service_in(self, text: str) -> str | None:
        """Return the first known service that a text names, in any spelling."""
        app, words = self._app, _WORD.findall(text[:_SEARCHED])
        names = [*await app.changes.services(), *(s.name for s in await app.listing.services())]
        known = {key: name for name in names if (key := app.services.key(name))}
        for start in range(len(words)):
            for length in range(_NAME_WORDS, 0, -1):
                if (key := app.services.key(" ".join(words[start : start + length]))) in known:
                    return known[key]
        return None


def _sent_at(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


def _is_question(text: str) -> bool:
    return text.endswith(("?", "？"))
