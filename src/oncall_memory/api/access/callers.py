"""From a request's token or cookie to its caller, and from the caller to a yes or a 403."""

import secrets

from fastapi import Request
from starlette.requests import HTTPConnection

from oncall_memory.api.access.policy import ROLES, WITH_WEBHOOK_SECRET, is_public
from oncall_memory.errors import ForbiddenError
from oncall_memory.incidents.access import LOCAL_USER, TOKEN_PREFIX, Caller
from oncall_memory.integrations import has_webhook_secret
from oncall_memory.runtime import App

SESSION_COOKIE = "oncall_session"
_TEAM = Caller(name=None, role="admin", by="team_token")
_PIPELINE = Caller(name=None, role="responder", by="webhook_secret")
_READING = ("GET", "HEAD")


def needs_no_caller(method: str, path: str) -> bool:
    """The public routes, and the web app's files, which must load to offer signing in."""
    if path.startswith(("/api/", "/mcp", "/metrics")):
        return is_public(f"{method} {path}")
    return method in _READING


async def identify(app: App, request: HTTPConnection) -> Caller | None:
    """None for a stranger. Only the team token is known while the ledger is down."""
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    sent = sent.strip() if scheme.lower() == "bearer" else ""
    team = app.settings.token.get_secret_value().strip() if app.settings.token else ""
    if team and secrets.compare_digest(sent.encode("latin-1"), team.encode()):
        return _TEAM
    route = f"{request.scope['method']} {request.scope['path']}"
    if route == WITH_WEBHOOK_SECRET and has_webhook_secret(app.settings, request.headers):
        return _PIPELINE
    if sent.startswith(TOKEN_PREFIX):
        return await app.credentials.caller("token", sent)
    if not app.settings.is_guarded:
        return LOCAL_USER
    if app.settings.oidc_issuer and (session := request.cookies.get(SESSION_COOKIE)):
        # A browser sends its cookie whoever asks. It names the asking page, which is checked.
        if request.scope["method"] not in _READING and "origin" not in request.headers:
            raise ForbiddenError("Origin: a change made with a session must come from our pages.")
        return await app.credentials.caller("session", session)
    return None


async def check_role(request: Request) -> None:
    """A dependency of every route. The guards have already turned strangers away."""
    route = f"{request.method} {request.scope['route'].path}"
    if not needs_no_caller(request.method, request.scope["route"].path):
        request.state.caller.require(ROLES.get(route, "admin"))
