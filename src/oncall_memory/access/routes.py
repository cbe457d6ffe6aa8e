"""The routes that say who the caller is, sign them out, and manage personal tokens."""

from fastapi import APIRouter, Request, Response
from pydantic import Field

from oncall_memory.access.callers import SESSION_COOKIE
from oncall_memory.access.models import Caller, needs
from oncall_memory.access.service import NewToken, PersonalToken
from oncall_memory.records.models import FrozenModel
from oncall_memory.settings import Role
from oncall_memory.surfaces.http import ActorDep, AppDep

router = APIRouter(prefix="/api", tags=["access"])


class Me(FrozenModel):
    """Who the caller is, and whether this server offers sign-in."""

    caller: Caller | None = Field(description="Null until you sign in or send a token.")
    sign_in: bool = Field(description="People can sign in, at /auth/login.")


class TokenRequest(FrozenModel):
    name: str
    role: Role


@router.get("/me")
async def me(app: AppDep, request: Request) -> Me:
    """Say who the caller is, and whether people can sign in. It needs no token."""
    return Me(caller=request.state.caller, sign_in=app.settings.oidc_issuer is not None)


@router.post("/sign-out", status_code=204)
async def sign_out(app: AppDep, request: Request, response: Response) -> None:
    """End this browser's session, without signing out of the identity provider."""
    if session := request.cookies.get(SESSION_COOKIE):
        await app.credentials.close_session(session)
        response.delete_cookie(SESSION_COOKIE)


@router.get("/tokens")
@needs("admin")
async def list_tokens(app: AppDep) -> list[PersonalToken]:
    """List the personal tokens by name and role, without their secrets."""
    return await app.credentials.tokens()


@router.post("/tokens", status_code=201)
@needs("admin")
async def create_token(app: AppDep, actor: ActorDep, wanted: TokenRequest) -> NewToken:
    """Create a personal access token. Its secret is shown only in this response."""
    return await app.credentials.create_token(wanted.name, wanted.role, actor=actor)


@router.delete("/tokens/{name}", status_code=204)
@needs("admin")
async def revoke_token(app: AppDep, name: str) -> None:
    """Revoke a personal token at once, or end the sessions of the person with this name."""
    await app.credentials.revoke(name)
