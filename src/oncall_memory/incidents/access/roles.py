"""Who sent a request, and what their role allows."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field

from oncall_memory.errors import ForbiddenError
from oncall_memory.incidents.model import FrozenModel
from oncall_memory.incidents.revisions import Actor
from oncall_memory.settings import Role

_RANK = get_args(Role).index


class Caller(FrozenModel):
    name: str | None = Field(description="Null for the team token, and where nobody signs in.")
    role: Role
    by: Literal["loopback", "team_token", "webhook_secret", "token", "session"]

    @property
    def actor(self) -> Actor:
        return Actor(self.name)

    def require(self, role: Role) -> None:
        if _RANK(self.role) < _RANK(role):
            raise ForbiddenError(f"This needs the role {role}, and yours is {self.role}.")


LOCAL_USER = Caller(name=None, role="admin", by="loopback")


def highest(roles: Iterable[Role], default: Role) -> Role:
    return max(roles, key=_RANK, default=default)
