"""Signing in with OpenID Connect: the code flow with PKCE, and who is let in with which role."""

import hmac
import logging
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from fastapi import FastAPI, Request
from starlette.middleware.sessions import SessionMiddleware
from starlette.responses import RedirectResponse

from oncall_memory.access.callers import SESSION_COOKIE
from oncall_memory.access.models import highest
from oncall_memory.access.service import Credentials
from oncall_memory.records.revisions import Actor
from oncall_memory.settings import Role, Settings

_FLOW_SECONDS = 600
_PROVIDER_SECONDS = 15
_LONGEST_NAME = 200

logger = logging.getLogger(__name__)


def add_sign_in(api: FastAPI, settings: Settings, credentials: Credentials, site: str) -> None:
    """Serve /auth/login and /auth/callback, if an issuer is set. `site` is our own address."""
    if not (settings.oidc_issuer and settings.oidc_client_secret):
        return
    from authlib.integrations.starlette_client import OAuth

    secret, is_https = settings.oidc_client_secret.get_secret_value(), site.startswith("https:")
    provider = OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=secret,
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.split()])),
            "code_challenge_method": "S256",
            "timeout": _PROVIDER_SECONDS,
        },
    )
    # Carries the state, nonce and verifier between the two routes, whichever process serves them.
    api.add_middleware(
        SessionMiddleware,
        secret_key=hmac.digest(secret.encode(), b"sign-in flow", "sha256").hex(),
        session_cookie="oncall_sign_in",
        path="/auth",
        max_age=_FLOW_SECONDS,
        https_only=is_https,
    )

    @api.get("/auth/login", include_in_schema=False)
    async def login(request: Request, next: str = "/") -> RedirectResponse:
        request.session.clear()
        request.session["next"] = next[:1000] if next.startswith("/") else "/"
        try:
            onward: RedirectResponse = await provider.authorize_redirect(
                request, f"{site}/auth/callback"
            )
        except Exception as error:  # of the provider, its HTTP client or its JSON
            return _turned_away(site, "unavailable", error)
        return onward

    @api.get("/auth/callback", include_in_schema=False)
    async def callback(request: Request) -> RedirectResponse:
        try:
            claims = (await provider.authorize_access_token(request))["userinfo"]
        except Exception as error:  # also a stale state, or an ID token that does not hold
            return _turned_away(site, "failed", error)
        if (role := role_of(claims, settings)) is None:
            return _turned_away(
                site, "refused", f"{name_of(claims)} is in no allowed domain or group"
            )
        lasts = timedelta(hours=settings.session_hours)
        session = await credentials.open_session(name_of(claims), role, lasts)
        # Joined to our own address, so that `next` cannot lead to another site.
        response = RedirectResponse(site + request.session.pop("next", "/"), 303)
        response.set_cookie(
            SESSION_COOKIE,
            session,
            max_age=int(lasts.total_seconds()),
            secure=is_https,
            httponly=True,
            samesite="lax",
        )
        return response


def role_of(claims: Mapping[str, Any], settings: Settings) -> Role | None:
    """The highest role that names the person or a group of theirs. None if they are not let in."""
    email, claimed = _email(claims), claims.get(settings.oidc_groups_claim)
    groups = {
        g for g in (claimed if isinstance(claimed, list) else [claimed]) if isinstance(g, str)
    }
    domains = {domain.lower().lstrip("@") for domain in settings.oidc_allowed_domains}
    in_domain = bool(email) and email.rpartition("@")[2] in domains
    if not in_domain and groups.isdisjoint(settings.oidc_allowed_groups):
        return None
    given = (
        role
        for who, role in settings.oidc_roles.items()
        if (who.lower() == email if "@" in who else who in groups)
    )
    return highest(given, default=settings.oidc_default_role)


def name_of(claims: Mapping[str, Any]) -> str:
    """From the address, which people cannot choose as they can a display name.

    It is written `kim (example.com)`, since masking would hide an e-mail address.
    """
    user, _, domain = _email(claims).rpartition("@")
    name = f"{user} ({domain})" if user else str(claims["sub"])
    return Actor(name[:_LONGEST_NAME]).author or "unnamed"


def _email(claims: Mapping[str, Any]) -> str:
    """Empty if the provider says that it is unverified. Many say nothing of their own users."""
    email = claims.get("email")
    is_verified = str(claims.get("email_verified", True)).lower() == "true"
    return email.lower() if isinstance(email, str) and "@" in email and is_verified else ""


def _turned_away(site: str, why: str, reason: object) -> RedirectResponse:
    logger.warning("A sign-in did not succeed: %r", reason)
    return RedirectResponse(f"{site}/signed-out?why={why}", 303)
