"""People in a Slack workspace, whose mentions and clicks reach a server over HTTP or a socket."""

import hmac
import json
import time
from contextlib import asynccontextmanager
from itertools import count
from urllib.parse import urlencode

from testkit.server import eventually
from tests.support.api import open_api
from tests.support.slack import BOT, CHANNEL, WORKSPACE, Slack

SECRET = "signing-secret"
_MODES = {"http": {"slack_signing_secret": SECRET}, "socket": {"slack_app_token": "xapp-1"}}


def signed(body, secret=SECRET, age=0):
    stamp = str(int(time.time()) - age)
    signature = hmac.new(secret.encode(), f"v0:{stamp}:{body}".encode(), "sha256").hexdigest()
    kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
    headers = {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": f"v0={signature}"}
    return {"content": body, "headers": headers | {"Content-Type": kind}}


def text_of(message):
    return "\n".join(block["text"]["text"] for block in message["blocks"] if "text" in block)


@asynccontextmanager
async def open_workspace(mode, **settings):
    with Slack() as slack:
        bot = {"slack_bot_token": "xoxb-1", "slack_api_url": slack.url, **_MODES[mode]}
        place = {"slack_workspace": WORKSPACE, "slack_channel": CHANNEL}
        async with open_api(**bot, **place, **settings, token="sesame") as api:
            api.headers["Authorization"] = "Bearer sesame"
            if mode == "socket":
                await eventually(lambda: slack.socket, "the socket is open")
            yield Workspace(slack, api, mode)


class Workspace:
    def __init__(self, slack, api, mode):
        self.slack, self.api, self._mode = slack, api, mode
        self._numbers = count(1)
        self._read = 0

    async def reply(self):
        """The next message that the bot posts."""
        await eventually(lambda: len(self.slack.messages) > self._read, "the bot answers")
        self._read += 1
        return self.slack.messages[self._read - 1]

    async def is_quiet(self):
        async def idle():
            return not await self.api.oncall.slack_inbox.queue.unfinished()

        await eventually(idle, "every request is answered")
        return len(self.slack.messages) == self._read

    async def resolve_form(self, message, thread):
        """Click Resolve, and wait for the form to be filled in."""
        await self.send(self.click(message, "Resolve", thread))
        assert await self.is_quiet()
        return self.slack.views[-1]

    def say(self, text, thread=None, user="U1", ago=0, **others):
        message = {"user": user, "text": text, "ts": f"{time.time() - ago:.6f}", **others}
        self.slack.threads[thread or message["ts"]].append(message)
        return message | ({"thread_ts": thread} if thread else {})

    def mention(self, text, thread=None, user="U1", team=WORKSPACE, ago=0, **others):
        said = self.say(f"<@{BOT}> {text}", thread, user, ago)
        event = {"type": "app_mention", "channel": CHANNEL, **said, **others}
        return {"type": "event_callback", "team_id": team, "event_id": said["ts"], "event": event}

    def command(self, text, channel=CHANNEL):
        sender = {"team_id": WORKSPACE, "channel_id": channel, "user_id": "U1"}
        return {
            "command": "/oncall",
            "text": text,
            "trigger_id": str(next(self._numbers)),
            **sender,
        }

    def click(self, message, label, thread):
        elements = (one for block in message["blocks"] for one in block.get("elements", []))
        button = next(one for one in elements if one["text"]["text"] == label)
        return self._interaction(
            "block_actions",
            channel={"id": CHANNEL},
            message={"ts": "1.9", "thread_ts": thread},
            actions=[button | {"block_id": "b", "action_ts": f"3.{next(self._numbers)}"}],
        )

    def submit(self, view, **typed):
        values = {}
        for element in (block["element"] for block in view["blocks"] if "element" in block):
            name = element["action_id"]
            if option := element.get("initial_option"):
                state = {"selected_option": {"value": typed.get(name, option["value"])}}
            else:
                state = {"value": typed.get(name, element.get("initial_value"))}
            values[name] = {name: state}
        filled = {**view, "id": f"V{next(self._numbers)}", "state": {"values": values}}
        return self._interaction("view_submission", view=filled)

    async def send(self, payload):
        """Returns the acknowledgement's text."""
        kind = (
            "events_api"
            if "event" in payload
            else "slash_commands"
            if "command" in payload
            else "interactive"
        )
        if self._mode == "socket":
            id = f"envelope-{next(self._numbers)}"
            self.slack.push({"type": kind, "envelope_id": id, "payload": payload})
            ack = await eventually(lambda: self.slack.acks.get(id), "it is acknowledged")
            return ack.get("payload", {}).get("text", "")
        form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
        body = json.dumps(payload) if kind == "events_api" else urlencode(form)
        return (await self.api.post("/api/webhooks/slack", **signed(body))).raise_for_status().text

    def _interaction(self, kind, **parts):
        sender = {"team": {"id": WORKSPACE}, "user": {"id": "U2", "team_id": WORKSPACE}}
        return {"type": kind, "trigger_id": str(next(self._numbers)), **sender, **parts}
