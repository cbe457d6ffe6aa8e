"""Finds who sent a request from its token or cookie, and checks their role."""

import secrets

from fastapi import Request
from starlette.requests import HTTPConnection

from oncall_memory.access.models import LOCAL_USER, Caller, declared_role
from oncall_memory.access.senders import has_webhook_secret
from oncall_memory.access.service import TOKEN_PREFIX, CredentialStore
from oncall_memory.errors import ForbiddenError
from oncall_memory.settings import Settings

# Open to anyone. The web app must learn how to sign in, and webhooks check their own secrets.
_PUBLIC = ("GET /api/health", "GET /api/ready", "GET /api/me", "POST /api/sign-out")
_FOR_PIPELINES = "POST /api/changes"  # so that a pipeline needs no token that can read
SESSION_COOKIE = "oncall_session"
_TEAM = Caller(name=None, role="admin", by="team_token")
_PIPELINE = Caller(name=None, role="responder", by="webhook_secret")
_READING = ("GET", "HEAD")
# How the headers that proxies and tunnels add begin.
_FORWARDING = (
    "forwarded", "via", "x-forwarded-", "x-real-ip", "x-original-", "x-client-ip", "x-envoy-",
    "true-client-ip", "cf-", "cdn-loop", "tailscale-", "ngrok-",
)  # fmt: skip


def is_public(method: str, path: str) -> bool:
    """Whether a request needs no token or session: public routes, and the web app's files."""
    if path.startswith(("/api/", "/mcp", "/metrics")):
        route = f"{method} {path}"
        return route in _PUBLIC or route.startswith("POST /api/webhooks/")
    return method in _READING


async def identify(
    settings: Settings, credentials: CredentialStore, request: HTTPConnection
) -> Caller | None:
    """Identify who sent a request from its token, cookie or shared secret, or return None."""
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    sent = sent.strip() if scheme.lower() == "bearer" else ""
    team = settings.token.get_secret_value().strip() if settings.token else ""
    if team and secrets.compare_digest(sent.encode("latin-1"), team.encode()):
        return _TEAM
    if secrets.compare_digest(sent.encode("latin-1"), credentials.owner_key.encode()):
        return LOCAL_USER
    route = f"{request.scope['method']} {request.scope['path']}"
    if route == _FOR_PIPELINES and has_webhook_secret(settings, request.headers):
        return _PIPELINE
    if sent.startswith(TOKEN_PREFIX):
        return await credentials.caller("token", sent)
    if not (settings.requires_auth or _is_forwarded(request)):
        return LOCAL_USER
    if settings.oidc_issuer and (session := request.cookies.get(SESSION_COOKIE)):
        # A browser sends its cookie whoever asks. It names the asking page, which is checked.
        if request.scope["method"] not in _READING and "origin" not in request.headers:
            raise ForbiddenError("Origin: a change made with a session must come from our pages.")
        return await credentials.caller("session", session)
    return None


def _is_forwarded(request: HTTPConnection) -> bool:
    """Whether a request came through a proxy, judging by its headers or nginx's HTTP/1.0."""
    has_header = any(name.startswith(_FORWARDING) for name in request.headers)
    return has_header or request.scope.get("http_version") == "1.0"


async def check_role(request: Request) -> None:
    """Raise `ForbiddenError` if the caller's role is lower than the route requires."""
    route = request.scope["route"]
    if not is_public(request.method, route.path):
        request.state.caller.require(declared_role(route.endpoint) or "admin")
