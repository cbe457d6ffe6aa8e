"""What every request passes before it is routed: its host, origin, token and size."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oncall_memory.api.problems import problem
from oncall_memory.errors import InputError
from oncall_memory.settings import Settings

MAX_BODY = 64_000_000
MAX_UPLOAD = 256_000_000

_POLICY = (
    "default-src 'self'; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
# A route may set its own.
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def check_listening(settings: Settings, host: str) -> None:
    if settings.token is None and not _is_loopback(host):
        raise InputError(
            f"Set ONCALL_TOKEN to listen on {host or 'every address'}, which others can reach.",
            field="ONCALL_TOKEN",
        )


def authorized(settings: Settings, headers: Headers) -> bool:
    if settings.token is None:
        return True
    scheme, _, sent = headers.get("authorization", "").partition(" ")
    expected = settings.token.get_secret_value().strip().encode()
    matches = secrets.compare_digest(sent.strip().encode("latin-1"), expected)
    return scheme.lower() == "bearer" and matches and bool(expected)


class Guards:
    def __init__(self, app: ASGIApp, settings: Settings, host: str) -> None:
        self._app = app
        self._settings = settings
        self._allowed = {_host_name(name) for name in settings.allowed_hosts} - {""}
        self._own = {host.lower(), socket.gethostname().lower()} - {""} if settings.token else set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["path"].startswith("/api/incidents/") and scope.get("raw_path"):
            # An id may hold slashes, so it is decoded only after routing.
            scope["path"] = scope["raw_path"].partition(b"?")[0].decode("latin-1")
        limit = MAX_UPLOAD if scope["path"] == "/api/import" else MAX_BODY
        answer = self._refusal(scope, limit) or self._app
        await answer(scope, _limited(receive, limit), send_with_headers)

    def _refusal(self, scope: Scope, limit: int) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_ours(_host_name(host)):
            return problem(
                403, "Host: not a name of this server. See ONCALL_ALLOWED_HOSTS.", "Host"
            )
        if origin is not None and not (
            origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")
            or _host_name(origin) in self._allowed  # behind a proxy that rewrites Host
        ):
            return problem(403, "Origin: pages of other sites may not call this server.", "Origin")
        if not _is_public(scope) and not authorized(self._settings, headers):
            detail = "This server needs its token. Send it as Authorization: Bearer TOKEN."
            return problem(401, detail, "Authorization", {"WWW-Authenticate": "Bearer"})
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > limit:
            return problem(413, f"body: {_too_large(limit)}", "body")
        return None

    def _is_ours(self, name: str) -> bool:
        """A foreign name that resolves to this server is how another site would read it."""
        by_address = self._settings.token is not None and _address(name) is not None
        return _is_loopback(name) or by_address or name in self._allowed | self._own


def _is_public(scope: Scope) -> bool:
    """The web app, which must load to ask for the token, the health check, and the webhooks,
    which check their callers themselves."""
    path: str = scope["path"]
    if path.startswith("/api/webhooks/"):
        return True
    page = path == "/api/health" or not path.startswith(("/api/", "/mcp", "/metrics"))
    return page and scope["method"] in ("GET", "HEAD")


def _limited(receive: Receive, limit: int) -> Receive:
    """For a body that does not state its length."""
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return limited


def _too_large(limit: int) -> str:
    return f"a request may be up to {limit // 1_000_000} MB"


def _host_name(text: str) -> str:
    """From `name`, `name:port` or a URL."""
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
