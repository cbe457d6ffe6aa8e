"""Does what people asked for in Slack, as jobs, and answers in their thread."""

import logging
import re
from functools import partial
from typing import NamedTuple

from oncall_memory.errors import ConflictError, InputError, NotFoundError, UnavailableError
from oncall_memory.incidents import Actor, Observation, validate
from oncall_memory.incidents.slack import SlackRequest
from oncall_memory.incidents.timeline import Update
from oncall_memory.integrations import slack
from oncall_memory.integrations.slack import Message, SlackError
from oncall_memory.jobs import Job, RetryLater
from oncall_memory.runtime.app import App

_TRIES = 10  # over some 17 minutes
_TITLE = 200
_WORD = re.compile(r"[\w.-]*\w")
_READ_ONLY = "Slack has the role viewer here, so nothing can be opened or recorded from it."

logger = logging.getLogger(__name__)


class _Said(NamedTuple):
    user: str
    text: str
    logs: str


class Conversation:
    def __init__(self, app: App, site: str) -> None:
        self._app = app
        self._inbox = app.slack_inbox
        self._site = site

    async def handle(self, job: Job) -> None:
        while request := await self._inbox.next(job.key):
            try:
                await self._answer(request)
            except SlackError as error:
                if error.retry_after is not None:
                    raise RetryLater(error.retry_after) from error
                if error.passing and job.failures < _TRIES:
                    raise
                logger.error("A request from Slack was not answered. %s", error)
            except Exception as error:
                # One that can never succeed must not hold up the rest of its thread.
                if isinstance(error, UnavailableError) or job.failures < _TRIES:
                    raise
                logger.exception("A request from Slack was given up")
            await self._inbox.finish(request)

    async def _answer(self, request: SlackRequest) -> None:
        post = partial(slack.post, self._app.settings, channel=request.channel)
        actor = Actor(await slack.name_of(self._app.settings, request.user))
        if request.thread is None:
            root = slack.text_message(f"{actor.author} reports: {request.text or request.logs}")
            request = await self._inbox.note(request, thread=await post(root))
        if (reply := request.reply) is None:
            try:
                reply = await self._do(request, actor)
            except (ConflictError, InputError, NotFoundError) as error:
                reply = slack.text_message(f"Nothing was recorded. {error}")
            await self._inbox.note(request, reply=reply)
        await post(reply, request.thread)

    async def _do(self, request: SlackRequest, actor: Actor) -> Message:
        app, fields = self._app, dict(request.fields)
        if request.kind in ("mention", "command"):
            return await self._converse(request, actor)
        if app.settings.slack_role == "viewer":
            return slack.text_message(_READ_ONLY)
        if request.kind == "relevance":
            seen = (await app.diagnoses.load(fields["diagnosis"])).seen
            is_relevant = fields["choice"] == "yes"
            await app.feedback.add(seen, {fields["precedent"]: is_relevant}, actor=actor)
            verdict = "relevant" if is_relevant else "not relevant"
            return slack.text_message(f"{actor.author} found {fields['precedent']} {verdict}.")
        id = fields.pop("incident")
        if request.kind == "remedy":
            remedy = {
                "action": fields.get("fix"),
                "outcome": fields.get("choice") or fields.get("outcome"),
            }
            update = validate(Update, {"remedies": [remedy]})
            await app.live.update(id, update, actor=actor)
            return slack.remedy_message(update.remedies[0], actor.author)
        resolution = await app.live.close(id, fields, actor=actor)
        said = [f"Resolved by {actor.author}.", *resolution.warnings, "This is remembered:"]
        return slack.text_message(f"{' '.join(said)}\n{resolution.retained}")

    async def _converse(self, request: SlackRequest, actor: Actor) -> Message:
        """A first mention opens an incident; a later one asks a question, or diagnoses again."""
        app, thread = self._app, str(request.thread)
        if app.settings.slack_role == "viewer":
            found = await app.diagnoses.precedents(await self._report(request.text, request.logs))
            return slack.precedents_message(found, _READ_ONLY, self._site)
        known = await self._inbox.thread(request.channel, thread)
        said, notes = await self._thread(request)
        if known:
            id, report = known.incident_id, known.report
        else:
            # A bare mention under a report is about that report.
            report = request.message if request.text or request.logs else next(iter(said), None)
            _, text, logs = said.get(report or "", ("", request.text, request.logs))
            seen = await self._report(text, logs)
            id = await app.live.open(seen, actor=actor, key=f"slack/{request.channel}/{thread}")
            await self._inbox.attach(request.channel, thread, id, report=report)
        await self._record(request, id, {ts: one for ts, one in said.items() if ts != report})
        if known and request.message != report and _is_question(request.text):
            answer = await app.live.ask(id, request.text)
            quotes = [(s.incident_id, s.title, s.quote) for s in answer.sources]
            return slack.answer_message(answer.answer, quotes, notes, self._site)
        diagnosis = await app.live.diagnose(id, actor=actor)
        incident = await app.ledger.get(id)
        notes += diagnosis.since_last
        return slack.diagnosis_message(
            incident, diagnosis, str(diagnosis.id), self._site, notes=notes, interactive=True
        )

    async def _thread(self, request: SlackRequest) -> tuple[dict[str, _Said], list[str]]:
        """People's messages by `ts`, without questions to us; and why any could not be read."""
        said: dict[str, _Said] = {}
        notes, messages = [], []
        if request.message not in (None, request.thread):
            try:
                messages = await slack.read_thread(
                    self._app.settings, request.channel, str(request.thread)
                )
            except SlackError as error:
                if error.passing:
                    raise
                why = f"the app lacks the scope {error.needed}" if error.needed else error.reason
                notes.append(f"The thread cannot be read ({why}), so only mentions are used.")
        for message in messages:
            if message.get("user") and not message.get("bot_id"):
                markup = message.get("text", "")
                text, logs = slack.text_and_logs(markup, request.bot)
                if not (f"<@{request.bot}" in markup and _is_question(text)):
                    said[message["ts"]] = _Said(message["user"], text, logs)
        if request.message and not _is_question(request.text):
            said[request.message] = _Said(request.user, request.text, request.logs)
        return {ts: one for ts, one in said.items() if one.text or one.logs}, notes

    async def _record(self, request: SlackRequest, id: str, said: dict[str, _Said]) -> None:
        """Put messages on the timeline, each once and under its author's name."""
        app = self._app
        if (await app.ledger.get(id)).status != "open":  # talk after the end is not memory
            return
        users = {user for user, _, _ in said.values()}
        names = {user: await slack.name_of(app.settings, user) for user in users}
        for ts, (user, text, logs) in said.items():
            update = validate(Update, {"text": text, "logs": logs})
            await app.live.update(
                id, update, actor=Actor(names[user]), key=f"slack/{request.channel}/{ts}"
            )

    async def _report(self, text: str, logs: str) -> Observation:
        """Its first line is the title, and its service the first of the history's that it names."""
        if not (text or logs):
            raise InputError("Say what is going wrong, after the mention.")
        known = {one.name.lower(): one.name for one in await self._app.listing.services()}
        service = next(
            (known[word] for word in _WORD.findall(text.lower()[:2000]) if word in known), None
        )
        title = (text or logs).partition("\n")[0][:_TITLE]
        description = "" if text == title else text
        return validate(
            Observation,
            {"title": title, "service": service, "description": description, "logs": logs},
        )


def _is_question(text: str) -> bool:
    return text.endswith(("?", "？"))
