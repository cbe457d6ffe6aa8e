"""What every request passes before it is routed: its host, origin, caller and size."""

import logging
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oncall_memory.access.callers import identify, is_public
from oncall_memory.app import App
from oncall_memory.errors import InputError, OncallError
from oncall_memory.hosts import host_name, ip_address, is_loopback
from oncall_memory.settings import Settings
from oncall_memory.surfaces.problems import problem, problem_of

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

logger = logging.getLogger(__name__)


def check_listening(settings: Settings, host: str) -> None:
    """Refuse to listen beyond loopback unless requests need a token or a sign-in."""
    if not (settings.requires_auth or is_loopback(host)):
        raise InputError(
            f"Others can reach {host or 'every address'}, so set ONCALL_TOKEN, "
            "ONCALL_REQUIRE_TOKEN or ONCALL_OIDC_ISSUER to listen there.",
            field="ONCALL_TOKEN",
        )


def warn_if_nobody_can_get_in(settings: Settings) -> None:
    if settings.exposing_setting and not settings.auth_configured:
        logger.warning("%s", _how_to_get_in(settings))


class Guards:
    """Middleware that refuses a foreign host or origin, an unknown caller or too large a body.

    It leaves who is calling in `request.state.caller`. Their role is checked after routing.
    """

    def __init__(self, app: ASGIApp, oncall: App, host: str) -> None:
        self._app = app
        self._oncall = oncall
        settings = oncall.settings
        self._requires_auth = settings.requires_auth
        names = [*settings.allowed_hosts, settings.public_url or ""]
        self._allowed = {host_name(name) for name in names} - {""}
        own = {host.lower(), socket.gethostname().lower()} - {""}
        self._own = own if self._requires_auth else set()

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
        limit = MAX_UPLOAD if scope["path"] in ("/api/import", "/api/runbooks") else MAX_BODY
        answer = await self._refusal(scope, limit) or self._app
        await answer(scope, _limited(receive, limit), send_with_headers)

    async def _refusal(self, scope: Scope, limit: int) -> Response | None:
        """Return an error response for a bad host, origin, caller or body size, or else None."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_ours(host_name(host)):
            return problem(
                403, "Host: not a name of this server. See ONCALL_ALLOWED_HOSTS.", "Host"
            )
        if origin is not None and not self._is_our_page(origin, headers):
            return problem(403, "Origin: pages of other sites may not call this server.", "Origin")
        if refusal := await self._identify(HTTPConnection(scope)):
            return refusal
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > limit:
            return problem(413, f"body: {_too_large(limit)}", "body")
        return None

    async def _identify(self, request: HTTPConnection) -> Response | None:
        """Store the caller on the request. Returns an error response if authentication fails."""
        is_open = is_public(request.scope["method"], request.scope["path"])
        request.state.caller = None
        try:
            request.state.caller = await identify(
                self._oncall.settings, self._oncall.credentials, request
            )
        except OncallError as error:
            return None if is_open else problem_of(error)
        if is_open or request.state.caller:
            return None
        detail = _how_to_get_in(self._oncall.settings)
        return problem(401, detail, "Authorization", {"WWW-Authenticate": "Bearer"})

    def _is_our_page(self, origin: str, headers: Headers) -> bool:
        host = headers.get("host", "").lower()
        if origin.lower() in (f"http://{host}", f"https://{host}"):
            return True
        # Behind a proxy that rewrites Host. Another port of that name would share our cookie.
        is_sibling = "cookie" in headers and headers.get("sec-fetch-site") == "same-site"
        return host_name(origin) in self._allowed and not is_sibling

    def _is_ours(self, name: str) -> bool:
        """Whether a host name is this server's. Refusing others prevents DNS rebinding."""
        by_address = self._requires_auth and ip_address(name) is not None
        return is_loopback(name) or by_address or name in self._allowed | self._own


def _how_to_get_in(settings: Settings) -> str:
    if settings.auth_configured:
        return "This server needs a token, sent as the bearer of the Authorization header."
    sign = settings.exposing_setting
    why = f"{sign} is set" if sign else "This request came through a proxy"
    command = f"oncall token create NAME --role admin{' --demo' if settings.demo else ''}"
    return (
        f"{why}, so others may reach this server, and it needs a token. "
        f"Its owner can make one with `{command}`, or set ONCALL_TOKEN."
    )


def _limited(receive: Receive, limit: int) -> Receive:
    """Wrap `receive` to stop a body at `limit` bytes, even if it does not state its length."""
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
