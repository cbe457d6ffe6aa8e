"""Signs people in with OpenID Connect (the code flow with PKCE), and gives each their role."""

import hmac
import logging
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from fastapi import FastAPI, Request
from starlette.middleware.sessions import SessionMiddleware
from starlette.responses import RedirectResponse

from oncall_memory.access.callers import SESSION_COOKIE
from oncall_memory.access.models import rank
from oncall_memory.access.service import CredentialStore
from oncall_memory.hosts import host_name
from oncall_memory.records.revisions import Actor
from oncall_memory.settings import Role, Settings

_FLOW_SECONDS = 600
_PROVIDER_SECONDS = 15
_LONGEST_NAME = 200
_GOOGLE = "accounts.google.com"
_MICROSOFT = (".microsoftonline.com", ".microsoftonline.us", ".microsoftonline.cn", ".windows.net")

logger = logging.getLogger(__name__)


def add_sign_in(api: FastAPI, settings: Settings, credentials: CredentialStore, site: str) -> None:
    """Add the OpenID Connect sign-in routes, if configured. `site` is this server's URL."""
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
    async def login(request: Request, next: str = "/") -> Any:
        request.session.clear()
        request.session["next"] = next[:1000] if next.startswith("/") else "/"
        try:
            return await provider.authorize_redirect(request, f"{site}/auth/callback")
        except Exception as error:  # of the provider, its HTTP client or its JSON
            return _turned_away(site, "unavailable", error)

    @api.get("/auth/callback", include_in_schema=False)
    async def callback(request: Request) -> RedirectResponse:
        try:
            claims = await _claims(provider, await provider.authorize_access_token(request))
        except Exception as error:  # also a stale state, or an ID token that does not hold
            return _turned_away(site, "failed", error)
        if (role := role_of(claims, settings)) is None:
            reason = "is in no allowed group, and has no trusted address in an allowed domain"
            return _turned_away(site, "refused", f"{author_name(claims)} {reason}")
        lasts = timedelta(hours=settings.session_hours)
        session = await credentials.open_session(author_name(claims), role, lasts)
        # Joined to our own address, so that `next` cannot lead to another site.
        response = RedirectResponse(site + request.session.pop("next", "/"), 303)
        age = int(lasts.total_seconds())  # Starlette adds SameSite=Lax
        response.set_cookie(SESSION_COOKIE, session, age, secure=is_https, httponly=True)
        return response


async def _claims(provider: Any, token: Mapping[str, Any]) -> dict[str, Any]:
    """Return a user's OpenID Connect claims, from the ID token and the UserInfo endpoint."""
    signed, more = token["userinfo"], {}
    if "userinfo_endpoint" in provider.server_metadata:
        try:
            more = await provider.userinfo(token=token)
        except Exception as error:  # the ID token alone may well be enough
            logger.warning("The provider's UserInfo was not read: %r", error)
    return {**more, **signed} if more.get("sub") == signed["sub"] else dict(signed)


def role_of(claims: Mapping[str, Any], settings: Settings) -> Role | None:
    """Return a user's role from their OpenID Connect claims, or None if they may not sign in."""
    email, claimed = _email(claims), claims.get(settings.oidc_groups_claim)
    groups = _group_names(claimed if isinstance(claimed, list) else [claimed])
    allowed_groups = groups & _group_names(settings.oidc_allowed_groups)
    domains = {domain.lower().lstrip("@") for domain in settings.oidc_allowed_domains}
    if not (allowed_groups or (email and email.rpartition("@")[2] in domains)):
        return None

    def is_theirs(name: str) -> bool:
        if "@" not in name:
            return name.removeprefix("/") in groups
        # Only a listed group counts, or naming a group after an admin would give their role.
        return name.lower() == email or name in allowed_groups

    given = (role for name, role in settings.oidc_roles.items() if is_theirs(name))
    return max(given, key=rank, default=settings.oidc_default_role)


def _group_names(groups: Iterable[object]) -> set[str]:
    """Return user group names without the leading slash that Keycloak adds."""
    return {group.removeprefix("/") for group in groups if isinstance(group, str)}


def author_name(claims: Mapping[str, Any]) -> str:
    """Derive a signed-in user's name from their e-mail address, as in `kim (example.com)`.

    A display name could be faked, and a plain e-mail address would be masked when stored.
    """
    user, _, domain = _email(claims).rpartition("@")
    name = f"{user} ({domain})" if user else str(claims["sub"])
    return Actor(name[:_LONGEST_NAME]).author or "unnamed"


def _email(claims: Mapping[str, Any]) -> str:
    """Return the person's e-mail address, or "" unless the provider has verified it."""
    email = claims.get("email")
    if not isinstance(email, str) or "@" not in email:
        return ""
    issuer, domain = host_name(claims.get("iss", "")), email.lower().rpartition("@")[2]
    # A personal Google account can keep a company's address, verified. `hd` names its manager.
    if issuer == _GOOGLE and domain not in ("gmail.com", str(claims.get("hd")).lower()):
        return ""
    # In Entra, which also sends `tid`, any tenant can give its users any address.
    is_entra = issuer.endswith(_MICROSOFT) or "tid" in claims
    # Many providers say nothing of their own users' addresses.
    proofs = (claims.get("email_verified", True), claims.get("xms_edov", not is_entra))
    return email.lower() if all(str(proof).lower() in ("true", "1") for proof in proofs) else ""


def _turned_away(site: str, why: str, reason: object) -> RedirectResponse:
    logger.warning("A sign-in did not succeed: %r", reason)
    return RedirectResponse(f"{site}/signed-out?why={why}", 303)
