"""A connector's settings and state, what its source lists, and what a sync did."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, computed_field, model_validator

from oncall_memory.errors import InputError, OncallError
from oncall_memory.hosts import host_name, is_loopback
from oncall_memory.imports.models import DateOrder
from oncall_memory.imports.sources import digest
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import FrozenModel, OptionalName

Kind = Literal["git", "confluence", "jira", "github"]
_PRINTABLE = r"^[^\x00-\x1f\x7f]+$"
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=_PRINTABLE)]

# Any other variable could be one of the server's own secrets, which an admin may not read.
_TOKEN_PREFIX = "ONCALL_CONNECTOR_"

_ONLY_FOR: dict[str, tuple[Kind, ...]] = {
    "branch": ("git",),
    "paths": ("git",),
    "link": ("git",),
    "runbooks": ("git", "confluence"),
    "query": ("jira",),
    "labels": ("github",),
    "user": ("git", "confluence", "jira"),
    "api_url": ("confluence", "jira", "github"),
}


class SourceError(OncallError):
    """A connector cannot read its repository or site. The message holds no credential."""


class ConnectorConfig(FrozenModel):
    """A connector's settings: which repository or site to import from, how and how often.

    It names the environment variable that holds the token, and never holds the token itself.
    """

    model_config = ConfigDict(extra="forbid")

    name: str
    kind: Kind
    url: Line = Field(description="Of the repository, the Confluence space or page, or the site.")
    branch: Line | None = Field(default=None, description="Git. Default: the repository's own.")
    paths: list[Line] = Field(
        default=[], max_length=100, description="Git: folders, files or patterns. Default: all."
    )
    link: Line | None = Field(default=None, description="Git: a file's web address, with {path}.")
    query: Line | None = Field(default=None, description="Jira: the JQL that finds incidents.")
    labels: list[Line] = Field(default=[], max_length=20, description="GitHub: all must be set.")
    runbooks: bool = Field(default=False, description="The documents are runbooks.")
    token_env: str | None = Field(default=None, description="The variable that holds the token.")
    user: Line | None = Field(default=None, description="The account that the token belongs to.")
    api_url: Line | None = Field(default=None, description="If the API is not at the usual place.")
    every_minutes: int = Field(default=15, ge=1, le=10_080)
    service: OptionalName = Field(default=None, description="For records that name no service.")
    timezone: str = Field(default="UTC", description="The IANA zone of times written without one.")
    date_order: DateOrder | None = None

    @model_validator(mode="after")
    def _refuse_the_first_fault(self) -> Self:
        for field, reason in self._faults():
            raise InputError(f"{field}: {reason}", field=field)
        return self

    def _faults(self) -> Iterator[tuple[str, str]]:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}", self.name):
            yield "name", "use up to 60 letters, digits and dashes, such as postmortems"
        if self.token_env and not re.fullmatch(rf"{_TOKEN_PREFIX}[A-Z0-9_]+", self.token_env):
            yield "token_env", f"give the name of a variable that starts with {_TOKEN_PREFIX}"
        for name, kinds in _ONLY_FOR.items():
            if getattr(self, name) and self.kind not in kinds:
                yield name, f"it does not apply to a {self.kind} connector"
        if self.kind == "jira" and not self.query:
            yield "query", "a Jira connector needs one, such as project = OPS"
        if self.kind == "github" and not self.labels:
            yield "labels", "a GitHub connector needs one, such as incident"
        if self.kind in ("jira", "confluence") and self.token_env and not self.user:
            yield "user", "an Atlassian token needs its account's e-mail address"
        if self.link and not (is_web_address(self.link) and "{path}" in self.link):
            yield "link", "it must be a web address with {path} in it"
        for name, url in self.model_dump(include={"url", "api_url", "link"}).items():
            if url and _holds_credentials(url):
                yield name, "leave the user, password or token out, and name the token's variable"
            if url and name != "link" and (self.kind != "git" or self.token_env):
                is_private = url.lower().startswith("https") or is_loopback(host_name(url))
                if not is_web_address(url):
                    yield name, "it must start with https://"
                if self.token_env and not is_private:
                    yield name, "a token is sent only to an https:// address"

    def read_token(self) -> str | None:
        """Read the connector's token from the environment, if it names a variable."""
        if not (name := self.token_env):
            return None
        if not (token := os.environ.get(name, "").strip()):
            raise SourceError(f"{name} is not set. Set it for every server and worker.")
        if not (token.isascii() and token.isprintable()):
            raise SourceError(f"{name} holds characters that no token has. Copy it again.")
        return token

    def access_error(self, host: str) -> SourceError:
        """Return the error to raise when `host` refuses access."""
        if not self.token_env:
            return SourceError(f"{host} wants a token. Add the connector with the variable of one.")
        why = "It may have expired, or lack the right to read this."
        return SourceError(f"{host} refused the token in {self.token_env}. {why}")


def is_web_address(text: str | None) -> bool:
    return bool(text and re.match(r"(?i)https?://", text) and host_name(text))


def _holds_credentials(url: str) -> bool:
    query = "".join(url.partition("?")[1:])
    return bool(re.match(r"(?i)https?://[^/]*@|\w+://[^/@:]*:[^/]*@", url)) or mask(query) != query


@dataclass(frozen=True)
class Item:
    """One file, page or issue in a connector's source, with its version but not its content."""

    site: str  # the repository or site, within which `id` is unique
    id: str
    version: str  # differs whenever the content does
    name: str  # the file name that the importers see; unique in a listing
    link: str
    is_issue: bool = False

    @cached_property
    def key(self) -> str:
        """A hash that identifies this file, page or issue across syncs.

        It is stored in place of the path, which might reveal a deleted incident's title.
        """
        return digest([self.site, self.id])

    @cached_property
    def state(self) -> str:
        """A hash that changes when a source document's version, name or link changes."""
        return digest([self.version, self.name, self.link])


Fetched = tuple[Item, bytes]


class SyncRun(FrozenModel):
    """The counts of what one run of a connector fetched and changed, and its error if any."""

    at: datetime
    listed: int = Field(default=0, description="Files, pages or issues at the source.")
    fetched: int = Field(default=0, description="Those of them that were new or had changed.")
    created: int = 0
    updated: int = 0
    missing: int = Field(default=0, description="Records that it marked as gone from the source.")
    kept_out: int = Field(default=0, description="Records that an admin had deleted here.")
    action_items: int = Field(default=0, description="Those whose status it changed.")
    error: str | None = None

    @computed_field(description="The counts, in words.")  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        counts = {
            "new": self.created,
            "updated": self.updated,
            "gone from the source": self.missing,
            "deleted here and kept out": self.kept_out,
            f"action item{'s' * (self.action_items != 1)} updated": self.action_items,
        }
        done = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        read = f" Read {self.fetched:,} of {self.listed:,}." if self.listed else ""
        return f"{done or 'Nothing changed'}.{read}"


class SyncedRecord(FrozenModel):
    """An incident or a runbook that a connector changed."""

    id: str
    title: str
    action: Literal["created", "updated", "missing"]
    at: datetime


class Connector(FrozenModel):
    """A connector's settings, the result of its last sync, and when the next is due."""

    config: ConnectorConfig
    last_run: SyncRun | None
    succeeded_at: datetime | None
    due_at: datetime
    stale: bool = Field(description="No sync has succeeded for three intervals.")


class ConnectorDetails(Connector):
    """A synced source, with the incidents it last stored and the files it could not read."""

    changes: list[SyncedRecord] = Field(description="The latest 50, newest first.")
    not_read: list[str] = Field(description="Up to 100 files that gave no record, with the reason.")


class SampleRecord(FrozenModel):
    """An incident or a runbook in brief, as the preview of a new connector shows it."""

    title: str
    link: str | None
    occurred_at: datetime | None = None
    cause: str | None = None


class ConnectorPreview(FrozenModel):
    """What a new connector would import, from a sample of up to ten files, pages or issues."""

    dry_run: bool = Field(description="The connector was not added.")
    listed: int
    records: list[SampleRecord]
    notes: list[str] = Field(description="What was not read, and doubts about what was.")
    notices: list[str] = Field(description="Who will be able to read what is synced.")
