"""Posting to Slack, with a bot token (which can thread) or to an incoming webhook."""

import re
from urllib.parse import urlsplit

import httpx

from oncall_memory.errors import UnavailableError
from oncall_memory.integrations.slack.messages import Message
from oncall_memory.settings import Settings

_TIMEOUT = 10.0
_PASSING = (
    "ratelimited",
    "internal_error",
    "service_unavailable",
    "request_timeout",
    "fatal_error",
)


class SlackError(UnavailableError):
    """Its message never holds the URL, which is the secret of a webhook."""

    def __init__(self, reason: str, *, passing: bool, retry_after: float | None = None) -> None:
        super().__init__(f"Slack did not take the message: {reason}.")
        self.passing = passing
        self.retry_after = retry_after


def is_configured(settings: Settings) -> bool:
    return bool(settings.slack_bot_token or settings.slack_webhook_url)


async def post(settings: Settings, message: Message, thread: str | None = None) -> str | None:
    """Returns the message's `ts`, where there is one, for replies."""
    headers = {}
    if token := settings.slack_bot_token:
        url = f"{settings.slack_api_url.rstrip('/')}/chat.postMessage"
        headers["Authorization"] = f"Bearer {token.get_secret_value().strip()}"
        message = message | {"channel": settings.slack_channel}
        message |= {"thread_ts": thread} if thread else {}
    else:
        assert settings.slack_webhook_url
        url = settings.slack_webhook_url.get_secret_value()
    try:
        local = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
        async with httpx.AsyncClient(timeout=_TIMEOUT, trust_env=not local) as client:
            response = await client.post(url, json=message, headers=headers)
        if response.status_code == 429:
            wait = response.headers.get("retry-after", "")
            seconds = min(int(wait), 3600) if wait.isdecimal() else 5
            raise SlackError("too many messages", passing=True, retry_after=seconds)
        if not response.is_success:
            word = response.text if re.fullmatch(r"\w{1,60}", response.text) else ""
            reason = f"status {response.status_code} {word}".strip()
            raise SlackError(reason, passing=response.is_server_error)
        reply = response.json() if token else {"ok": True}
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise SlackError(type(error).__name__, passing=True) from None
    if not reply.get("ok"):
        raise SlackError(str(reply.get("error"))[:60], passing=reply.get("error") in _PASSING)
    return str(reply["ts"]) if reply.get("ts") else None
