"""Takes Slack's calls through Bolt. Each is checked, stored and at once acknowledged."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from slack_bolt.adapter.fastapi.async_handler import AsyncSlackRequestHandler
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from oncall_memory.app import App
from oncall_memory.errors import UnavailableError
from oncall_memory.masking.secrets import mask
from oncall_memory.slack import messages
from oncall_memory.slack.client import Message, call, web_client
from oncall_memory.slack.inbox import SlackRequest
from oncall_memory.slack.markup import text_and_logs

Body = Mapping[str, Any]

_NOT_HERE = "OnCall Memory is not set up to answer here."
_USAGE = "Say what is going wrong, as in: /oncall checkout-api returns 503 since the deploy"
_READING = "Reading the thread. The form appears here in a moment."

logger = logging.getLogger(__name__)


@asynccontextmanager
async def listening(app: App) -> AsyncIterator[AsyncSlackRequestHandler]:
    """Listen to Slack: yield its HTTP request handler, and use Socket Mode if configured."""
    bolt = _Listeners(app).bolt
    tasks = [asyncio.create_task(app.slack_inbox.queue.prepare())]  # too slow for a first call
    if token := app.settings.slack_app_token:
        tasks.append(asyncio.create_task(_connect(bolt, token.get_secret_value())))
    try:
        yield AsyncSlackRequestHandler(bolt)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _connect(bolt: AsyncApp, token: str) -> None:
    """Stay connected to Slack in Socket Mode until cancelled. The SDK reconnects by itself."""
    socket = AsyncSocketModeHandler(bolt, token.strip()).client
    socket.proxy = bolt.client.proxy
    try:
        await socket.connect()  # type: ignore[no-untyped-call]
        await asyncio.Event().wait()
    finally:
        await socket.close()  # type: ignore[no-untyped-call]


async def _authorize() -> AuthorizeResult:
    return AuthorizeResult(enterprise_id=None, team_id=None)


class _Listeners:
    """The Slack Bolt callbacks for mentions, slash commands, buttons and forms."""

    def __init__(self, app: App) -> None:
        self._app = app
        client = web_client(app.settings)
        client.token = None  # with one, Bolt first calls auth.test, and drops a request if it fails
        self.bolt = AsyncApp(
            client=client,
            authorize=_authorize,
            request_verification_enabled=False,  # the route does it, and a socket needs none
            # Acknowledged only once it is stored, so that Slack sends again what a crash loses.
            process_before_response=True,
        )
        self.bolt.event("app_mention")(self.mention)
        self.bolt.command(re.compile("/.+"))(self.command)  # a team may give it another name
        self.bolt.action(re.compile(".+"))(self.click)
        self.bolt.view(re.compile(".+"))(self.submission)

    async def mention(self, body: Body, event: Body) -> None:
        teams = (body.get("team_id"), event.get("user_team") or event.get("team"))
        if event.get("user") and not event.get("bot_id") and self._allows(event["channel"], *teams):
            text, logs = text_and_logs(event.get("text", ""))
            await self._store(
                # By its message, which an edit or a second event does not change.
                id=f"mention/{event['channel']}/{event['ts']}",
                kind="mention",
                user=event["user"],
                channel=event["channel"],
                thread=event.get("thread_ts") or event["ts"],
                message=event["ts"],
                text=text,
                logs=logs,
            )

    async def command(self, ack: AsyncAck, command: Body) -> None:
        text, logs = text_and_logs(command.get("text", ""))
        if not self._allows(command["channel_id"], command.get("team_id")):
            await ack(_NOT_HERE)
        elif not (text or logs):
            await ack(_USAGE)
        else:
            await self._store(
                id=f"command/{command['trigger_id']}",
                kind="command",
                user=command["user_id"],
                channel=command["channel_id"],
                thread=None,
                response_url=command.get("response_url"),
                text=text,
                logs=logs,
            )
            await ack()

    async def click(self, ack: AsyncAck, body: Body, action: Body) -> None:
        channel, message = body["channel"]["id"], body["message"]
        if self._allows(channel, body["team"]["id"], body["user"].get("team_id")):
            name, about = action["action_id"], json.loads(action["value"])
            place = {"channel": channel, "thread": message.get("thread_ts") or message["ts"]}
            user = body["user"]["id"]
            request = {"id": f"click/{user}/{action['action_ts']}", "user": user, **place}
            if name == messages.REMEDY_FORM:
                await self._open(messages.remedy_form(place | about), body)
            elif name == messages.RESOLVE_FORM:
                # A form must open within three seconds of the click, so a job fills it in later.
                view = await self._open(messages.notice_form(_READING), body)
                fields = about | {"view": view}
                try:
                    await self._store(kind="resolve_form", fields=fields, **request)
                except UnavailableError as error:
                    form = messages.notice_form(str(error))
                    await call(self._app.settings, "views_update", view_id=view, view=form)
            else:
                kind, _, choice = name.partition(":")
                await self._store(kind=kind, fields=about | {"choice": choice}, **request)
        await ack()

    async def submission(self, ack: AsyncAck, body: Body, view: Body) -> None:
        place, fields = messages.submitted(view)
        if self._allows(place["channel"], body["team"]["id"], body["user"].get("team_id")):
            await self._store(
                id=f"form/{view['id']}",
                kind=view["callback_id"],
                user=body["user"]["id"],
                channel=place["channel"],
                thread=place["thread"],
                fields=fields | {"incident": place["incident"]},
            )
        await ack()

    async def _open(self, form: Message, click: Body) -> str:
        """Open a Slack form for the person who clicked a button, and return the form's view id."""
        opened = await call(
            self._app.settings, "views_open", trigger_id=click["trigger_id"], view=form
        )
        return str(opened["view"]["id"])

    def _allows(self, channel: str, workspace: str | None, home: str | None = None) -> bool:
        """Whether the settings allow Slack requests from this channel and workspace.

        `home` is the sender's own workspace, which differs for a guest in a shared channel.
        """
        settings = self._app.settings
        is_ours = workspace == settings.slack_workspace and home in (None, workspace)
        if is_ours and channel in (settings.slack_channels or [str(settings.slack_channel)]):
            return True
        logger.warning(
            "A call from a member of the Slack workspace %s, in the channel %s, is not answered. "
            "See ONCALL_SLACK_WORKSPACE and ONCALL_SLACK_CHANNELS.",
            home or workspace,
            channel,
        )
        return False

    async def _store(self, **given: Any) -> None:
        texts = {name: mask(given.get(name, "")) for name in ("text", "logs")}
        fields = {name: mask(text) for name, text in given.get("fields", {}).items()}
        await self._app.slack_inbox.add(SlackRequest(**given | texts | {"fields": fields}))
