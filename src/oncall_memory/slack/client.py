"""Calls Slack, with a bot token (which can thread and read) or at an incoming webhook."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from oncall_memory.errors import UnavailableError
from oncall_memory.hosts import host_name, is_loopback
from oncall_memory.jobs.consumers import Job, RetryLater
from oncall_memory.settings import Settings

if TYPE_CHECKING:
    from slack_sdk.web.async_client import AsyncWebClient

Message = dict[str, Any]

TRIES = 10  # of a job, over some 17 minutes
_TIMEOUT = 10
_PAGE = 200
_MOST_READ = 5_000  # messages of a thread
_PASSING = re.compile("ratelimited|internal_error|service_unavailable|request_timeout|fatal_error")

logger = logging.getLogger(__name__)


class SlackError(UnavailableError):
    """A call to Slack failed. The message never holds the URL, which is a webhook's secret."""

    def __init__(self, reason: str, *, passing: bool, retry_after: float | None = None) -> None:
        super().__init__(f"Slack did not take the call: {reason}.")
        self.reason = reason
        self.passing = passing
        self.retry_after = retry_after


@contextmanager
def retried_by(job: Job) -> Iterator[None]:
    """Turn a temporary Slack error in the block into a retry of `job`, and log any other."""
    try:
        yield
    except SlackError as error:
        if error.retry_after is not None:
            raise RetryLater(error.retry_after) from error
        if error.passing and job.failures < TRIES:
            raise
        logger.error("A message about %s was not posted. %s", job.key, error)


def web_client(settings: Settings) -> "AsyncWebClient":
    """Make a Slack Web API client with no retries of its own, since jobs are retried."""
    from slack_sdk.web.async_client import AsyncWebClient

    assert settings.slack_bot_token
    token, url = settings.slack_bot_token.get_secret_value().strip(), settings.slack_api_url
    client = AsyncWebClient(token, f"{url.rstrip('/')}/", _TIMEOUT, retry_handlers=[])
    client.proxy = None if is_loopback(host_name(url)) else client.proxy
    return client


async def call(settings: Settings, method: str, **arguments: Any) -> Any:
    """Call a Slack Web API method, such as `auth_test`. A failure raises `SlackError`."""
    with _slack_errors():
        return await getattr(web_client(settings), method)(**arguments)


async def post(
    settings: Settings, message: Message, thread: str | None = None, channel: str | None = None
) -> str | None:
    """Post a message to Slack, and return its id (`ts`), or None if sent by webhook."""
    if not settings.slack_bot_token:
        assert settings.slack_webhook_url
        await post_to_url(settings.slack_webhook_url.get_secret_value(), message)
        return None
    place = {"channel": channel or settings.slack_channel, "thread_ts": thread}
    ts: str | None = (await call(settings, "chat_postMessage", **place, **message)).get("ts")
    return ts


async def read_thread(settings: Settings, channel: str, thread: str) -> list[Message]:
    """Return a thread's messages, oldest first, up to 5,000."""
    pages = await call(settings, "conversations_replies", channel=channel, ts=thread, limit=_PAGE)
    messages: list[Message] = []
    with _slack_errors():
        async for page in pages:
            messages += page["messages"] or []
            if len(messages) >= _MOST_READ:
                break
    return messages


async def name_of(settings: Settings, user: str) -> str:
    """Return a Slack user's name followed by their id, since names are not unique."""
    try:
        person = (await call(settings, "users_info", user=user))["user"] or {}
    except SlackError as error:
        if error.passing:
            raise
        person = {}
    name = person.get("real_name") or person.get("name")
    return f"{str(name)[:100]} (Slack {user})" if name else f"Slack {user}"


async def post_to_url(url: str, message: Message) -> None:
    """Post a message to a Slack incoming webhook, or to a slash command's `response_url`."""
    from slack_sdk.webhook.async_client import AsyncWebhookClient

    client = AsyncWebhookClient(url, _TIMEOUT, retry_handlers=[])
    client.proxy = None if is_loopback(host_name(url)) else client.proxy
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
    reason = str(data.get("error") or f"status {status}")[:60]
    if scope := data.get("needed"):
        reason = f"the app lacks the scope {str(scope)[:200]}"
    return SlackError(reason, passing=status >= 500 or bool(_PASSING.fullmatch(reason)))
