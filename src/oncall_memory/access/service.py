"""Makes, checks and revokes personal tokens and sign-in sessions."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field
from sqlalchemy import Column, Index, MetaData, Table, Text, delete, func, or_, select, text
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.access.models import Caller
from oncall_memory.db.database import Database
from oncall_memory.db.schema import Time
from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.records.models import FrozenModel
from oncall_memory.records.revisions import Actor
from oncall_memory.settings import Role

TOKEN_PREFIX = "ocm_"  # masking knows it, so one that is pasted into a log is not kept
_LONGEST_NAME = 100

# Apart from the ledger's tables: a backup holds no credential, and a restore must neither bring
# back a revoked token nor lock the team out.
metadata = MetaData()
credentials = Table(
    "credentials",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Time, nullable=False, default=func.now()),
    Column("created_by", Text),
    Column("expires_at", Time),
    Index(
        "ix_credentials_token_name", "name", unique=True, postgresql_where=text("kind = 'token'")
    ),
)
_IS_TOKEN = credentials.c.kind == "token"


class PersonalToken(FrozenModel):
    """A personal access token as it is listed, without its secret."""

    name: str = Field(description="The author of every change that is made with it.")
    role: Role
    created_at: datetime
    created_by: str | None


class NewToken(PersonalToken):
    """A newly created personal access token, including its secret."""

    token: str = Field(description="Shown this once.")


_LISTED = [credentials.c[name] for name in PersonalToken.model_fields]


class CredentialStore:
    """Stores personal access tokens and sign-in sessions, keeping only hashes of secrets."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Lets the owner's commands in. It lasts as long as this process, and is in no database.
        self.owner_key = _new_secret()

    async def caller(self, kind: Literal["token", "session"], secret: str) -> Caller | None:
        """Return the owner of a token or session secret, or None if it is unknown or expired."""
        is_live = or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > func.now())
        query = select(credentials.c.name, credentials.c.role).where(
            credentials.c.hash == _hash(secret), credentials.c.kind == kind, is_live
        )
        async with self._database.reading() as connection:
            row = (await connection.execute(query)).first()
        return Caller(name=row.name, role=row.role, by=kind) if row else None

    async def create_token(self, name: str, role: Role, *, actor: Actor) -> NewToken:
        """Create a personal access token. Its secret is returned, and only a hash is stored."""
        name, secret = " ".join(name.split()), _new_secret()
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name.strip(".")):
            raise InputError(f"name: give 1 to {_LONGEST_NAME} printable characters", field="name")
        if "/" in name or Actor(name).author != name:
            reason = "it signs changes, so it may hold no slash, e-mail address or secret"
            raise InputError(f"name: {reason}", field="name")
        row = {"kind": "token", "name": name, "role": role, "created_by": actor.author}
        adding = insert(credentials).values(hash=_hash(secret), **row).on_conflict_do_nothing()
        async with self._database.transaction() as connection:
            made = (await connection.execute(adding.returning(*_LISTED))).mappings().first()
        if made is None:
            raise ConflictError(f"There is a token named {name}. Revoke it, or use another name.")
        return NewToken(token=secret, **made)

    async def tokens(self) -> list[PersonalToken]:
        query = select(*_LISTED).where(_IS_TOKEN)
        async with self._database.reading() as connection:
            rows = await connection.execute(query.order_by(credentials.c.name))
        return [PersonalToken(**row) for row in rows.mappings()]

    async def revoke(self, name: str) -> None:
        """Delete the access token and all sign-in sessions that have this name."""
        named = delete(credentials).where(credentials.c.name == name)
        async with self._database.transaction() as connection:  # Postgres takes no NUL
            if not (name.isprintable() and (await connection.execute(named)).rowcount):
                raise NotFoundError("There is no token with that name.")

    async def open_session(self, name: str, role: Role, lasts: timedelta) -> str:
        """Begin a person's session, and return the secret for the browser's cookie."""
        secret, now = _new_secret(), func.now()
        values = {"kind": "session", "name": name, "role": role, "expires_at": now + lasts}
        async with self._database.transaction() as connection:
            await connection.execute(delete(credentials).where(credentials.c.expires_at < now))
            await connection.execute(insert(credentials).values(hash=_hash(secret), **values))
        return secret

    async def close_session(self, secret: str) -> None:
        ending = delete(credentials).where(credentials.c.hash == _hash(secret), ~_IS_TOKEN)
        async with self._database.transaction() as connection:
            await connection.execute(ending)


def _new_secret() -> str:
    return TOKEN_PREFIX + secrets.token_hex(24)


def _hash(secret: str) -> str:
    """Hash a token with plain SHA-256. It has 192 random bits, so it needs no salt."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
