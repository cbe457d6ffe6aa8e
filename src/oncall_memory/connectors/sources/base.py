"""What every source offers to a sync."""

import os
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

from oncall_memory.connectors.models import ConnectorConfig
from oncall_memory.errors import OncallError
from oncall_memory.imports.sources import digest
from oncall_memory.records.models import ActionStatus


class SourceError(OncallError):
    """A source cannot be read. The message says why, and holds no credential."""


@dataclass(frozen=True)
class Item:
    """A file, page or issue, as a listing gives it."""

    site: str  # the repository or site, within which `id` is unique
    id: str
    version: str  # differs whenever the content does
    name: str  # the file name that the importers see; unique in a listing
    link: str
    is_issue: bool = False

    @cached_property
    def key(self) -> str:
        """Identifies the item without holding its path, which may be a deleted record's title."""
        return digest([self.site, self.id])

    @cached_property
    def state(self) -> str:
        """Differs whenever the item must be read again."""
        return digest([self.version, self.name, self.link])


Fetched = tuple[Item, bytes]


class Source(Protocol):
    async def listing(self) -> list[Item]:
        """List everything that the connector follows, or raise: never a part of it."""

    def fetch(self, items: Sequence[Item]) -> AsyncIterator[Fetched]:
        """Yield each item as a file that an importer reads. One that has just gone is left out."""


@runtime_checkable
class Tracker(Protocol):
    """A source whose issues an action item may link to."""

    def issue_at(self, url: str) -> str | None:
        """Name the issue that an address leads to, if it is one of this site's."""

    async def status(self, issue: str) -> ActionStatus | None:
        """Return None if there is no such issue, or the token may not see it."""


def read_token(config: ConnectorConfig) -> str | None:
    """Read the connector's token from the environment, if it names one."""
    if config.token_env is None:
        return None
    token = os.environ.get(config.token_env, "").strip()
    if not token:
        raise SourceError(
            f"{config.token_env} is not set. Set it to the token for every server and worker."
        )
    if not (token.isascii() and token.isprintable()):
        raise SourceError(f"{config.token_env} holds characters that no token has. Copy it again.")
    return token


def refused_access(config: ConnectorConfig, host: str) -> SourceError:
    if config.token_env is None:
        return SourceError(f"{host} wants a token. Add the connector with the variable of one.")
    return SourceError(
        f"{host} refused the token in {config.token_env}. "
        "It may have expired, or lack the right to read this."
    )
