"""Who sent a request, and what their role allows."""

from collections.abc import Callable
from typing import Literal, TypeVar, get_args

from pydantic import Field

from oncall_memory.errors import ForbiddenError
from oncall_memory.records.models import FrozenModel
from oncall_memory.records.revisions import Actor
from oncall_memory.settings import Role

Handler = TypeVar("Handler", bound=Callable[..., object])

rank = get_args(Role).index  # of a role: viewer is the lowest


class Caller(FrozenModel):
    """Who sent a request, their role, and how they were authenticated."""

    name: str | None = Field(description="Null for the team token, and where nobody signs in.")
    role: Role
    by: Literal["loopback", "team_token", "webhook_secret", "token", "session"]

    @property
    def actor(self) -> Actor:
        """The caller as an `Actor`, the author that is recorded with a write."""
        return Actor(self.name)

    def require(self, role: Role) -> None:
        """Raise `ForbiddenError` unless the caller has this role or a higher one."""
        if rank(self.role) < rank(role):
            raise ForbiddenError(f"This needs the role {role}, and yours is {self.role}.")


LOCAL_USER = Caller(name=None, role="admin", by="loopback")


def needs(role: Role) -> Callable[[Handler], Handler]:
    """Decorate a route or MCP tool with the minimum role to call it. The default is admin."""

    def declare(handler: Handler) -> Handler:
        vars(handler)["role"] = role
        return handler

    return declare


def declared_role(handler: Callable[..., object]) -> Role | None:
    """Return the minimum role that `@needs` set on a route or MCP tool, or None."""
    role: Role | None = getattr(handler, "role", None)
    return role
