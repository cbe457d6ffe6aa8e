"""Calls to Slack, with a bot token (which can thread and read) or to an incoming webhook."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from oncall_memory.errors import UnavailableError
from oncall_memory.settings import Settings
from oncall_memory.slack.blocks import Message

if TYPE_CHECKING:
    from slack_sdk.web.async_client import AsyncWebClient


_TIMEOUT = 10
_PAGE = 200
_MOST_PAGES = 25
_PASSING = (
    "ratelimited",
    "internal_error",
    "service_unavailable",
    "request_timeout",
    "fatal_error",
)


class SlackError(UnavailableError):
    """Its message never holds the URL, which is the secret of a webhook."""

    def __init__(
        self, reason: str, *, passing: bool, retry_after: float | None = None, needed: str = ""
    ) -> None:
        super().__init__(f"Slack did not take the call: {reason}.")
        self.reason = reason
        self.passing = passing
        self.retry_after = retry_after
        self.needed = needed  # the scope that the app lacks


def is_configured(settings: Settings) -> bool:
    return bool(settings.slack_bot_token or settings.slack_webhook_url)


def web_client(settings: Settings) -> "AsyncWebClient":
    """It does not retry: the job engine does, and waits out a 429 without holding a slot."""
    from slack_sdk.web.async_client import AsyncWebClient

    assert settings.slack_bot_token
    token, url = settings.slack_bot_token.get_secret_value().strip(), settings.slack_api_url
    client = AsyncWebClient(token, f"{url.rstrip('/')}/", _TIMEOUT, retry_handlers=[])
    client.proxy = None if _is_local(url) else client.proxy
    return client


async def post(
    settings: Settings, message: Message, thread: str | None = None, channel: str | None = None
) -> str | None:
    """Returns the message's `ts`, where there is one, for replies."""
    with _slack_errors():
        if not settings.slack_bot_token:
            assert settings.slack_webhook_url
            await post_to_url(settings.slack_webhook_url.get_secret_value(), message)
            return None
        channel = channel or str(settings.slack_channel)
        reply = await web_client(settings).chat_postMessage(
            channel=channel, thread_ts=thread, **message
        )
    return str(reply["ts"]) if reply.get("ts") else None


async def update_form(settings: Settings, view: str, form: Message) -> None:
    """Put `form` in the place of one that is open."""
    with _slack_errors():
        await web_client(settings).views_update(view_id=view, view=form)


async def read_thread(settings: Settings, channel: str, thread: str) -> list[dict[str, Any]]:
    """Its messages, oldest first, up to 5,000."""
    client, cursor = web_client(settings), None
    messages: list[dict[str, Any]] = []
    with _slack_errors():
        for _ in range(_MOST_PAGES):
            page = await client.conversations_replies(
                channel=channel, ts=thread, limit=_PAGE, cursor=cursor
            )
            messages += page["messages"] or []
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                break
    return messages


async def name_of(settings: Settings, user: str) -> str:
    """With the id, since anyone can change their name in Slack to anyone's."""
    try:
        with _slack_errors():
            person = (await web_client(settings).users_info(user=user))["user"] or {}
    except SlackError as error:
        if error.passing:
            raise
        person = {}
    name = person.get("real_name") or person.get("name")
    return f"{str(name)[:100]} (Slack {user})" if name else f"Slack {user}"


async def own_user(settings: Settings) -> str:
    """Return the app's own user id."""
    with _slack_errors():
        return str((await web_client(settings).auth_test())["user_id"])


async def post_to_url(url: str, message: Message) -> None:
    """Post to an incoming webhook, or to a command's `response_url`."""
    from slack_sdk.webhook.async_client import AsyncWebhookClient

    client = AsyncWebhookClient(url, _TIMEOUT, retry_handlers=[])
    client.proxy = None if _is_local(url) else client.proxy
    with _slack_errors():
        reply = await client.send_dict(message)
    if reply.status_code != 200:
        word = reply.body if re.fullmatch(r"\w{1,60}", reply.body or "") else None
        raise _refusal(reply.status_code, reply.headers, {"error": word})


@contextmanager
def _slack_errors() -> Iterator[None]:
    from aiohttp import ClientError
    from slack_sdk.errors import SlackApiError

    try:
        yield
    except SlackApiError as error:
        reply = error.response  # aiohttp's own, if the body was not JSON
        status, data = getattr(reply, "status_code", 502), getattr(reply, "data", None)
        raise _refusal(status, reply.headers, data if isinstance(data, dict) else {}) from None
    except (ClientError, TimeoutError, ValueError) as error:
        raise SlackError(type(error).__name__, passing=True) from None


def _refusal(status: int, headers: Mapping[str, Any], data: Mapping[str, Any]) -> SlackError:
    if status == 429:
        wait = next((str(v) for k, v in headers.items() if k.lower() == "retry-after"), "")
        seconds = min(int(wait), 3600) if wait.isdecimal() else 5
        return SlackError("too many calls", passing=True, retry_after=seconds)
    return SlackError(
        str(data.get("error") or f"status {status}")[:60],
        passing=status >= 500 or data.get("error") in _PASSING,
        needed=str(data.get("needed") or "")[:200],
    )


def _is_local(url: str) -> bool:
    """A company's proxy cannot reach this machine's loopback."""
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
