"""A connector's settings, its state, and what a sync did."""

import re
from datetime import datetime
from typing import Annotated, Literal, NoReturn, Self

from pydantic import (
    ConfigDict,
    Field,
    StringConstraints,
    computed_field,
    field_validator,
    model_validator,
)

from oncall_memory.errors import InputError
from oncall_memory.hosts import host_name, is_loopback
from oncall_memory.imports.models import DateOrder, ReadOptions
from oncall_memory.records.models import FrozenModel, OptionalName, validate

Kind = Literal["git", "confluence", "jira", "github"]
Action = Literal["created", "updated", "missing"]
Line = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=2_000, pattern=r"^[^\x00-\x1f\x7f]*$"
    ),
]

AUDIENCE = "Every viewer here can read what is synced, whatever its permissions at the source."
# Any other variable could be one of the server's own secrets, which an admin may not read.
TOKEN_PREFIX = "ONCALL_CONNECTOR_"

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


class ConnectorConfig(FrozenModel):
    """Where a team's write-ups live, and how to read them. It holds no credential."""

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

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}", name):
            raise ValueError("use up to 60 letters, digits and dashes, such as postmortems")
        return name

    @field_validator("token_env")
    @classmethod
    def _own_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(rf"{TOKEN_PREFIX}[A-Z0-9_]{{1,60}}", name):
            raise ValueError(f"give the name of a variable that starts with {TOKEN_PREFIX}")
        return name

    @field_validator("url", "api_url", "link")
    @classmethod
    def _no_credentials(cls, url: str | None) -> str | None:
        if url and re.match(r"(?i)https?://[^/]*@|\w+://[^/@:]*:[^/]*@", url):
            raise ValueError("leave the user and password out, and name the token's variable")
        return url

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        def refuse(field: str, reason: str) -> NoReturn:
            raise InputError(f"{field}: {reason}", field=field)

        for name, kinds in _ONLY_FOR.items():
            if getattr(self, name) and self.kind not in kinds:
                refuse(name, f"it does not apply to a {self.kind} connector")
        if self.kind == "jira" and not self.query:
            refuse("query", "a Jira connector needs one, such as project = OPS")
        if self.kind == "github" and not self.labels:
            refuse("labels", "a GitHub connector needs one, such as incident")
        if self.kind in ("jira", "confluence") and self.token_env and not self.user:
            refuse("user", "an Atlassian token needs its account's e-mail address")
        if self.link and not (is_web_address(self.link) and "{path}" in self.link):
            refuse("link", "it must be a web address with {path} in it")
        for name in ("url", "api_url") if self.kind != "git" or self.token_env else ():
            if address := getattr(self, name):
                is_private = address.lower().startswith("https") or is_loopback(host_name(address))
                if not is_web_address(address):
                    refuse(name, "it must start with https://")
                if self.token_env and not is_private:
                    refuse(name, "a token is sent only to an https:// address")
        return self

    def read_options(self, known_services: list[str]) -> ReadOptions:
        chosen = self.model_dump(include={"service", "timezone", "date_order"})
        return validate(ReadOptions, {**chosen, "known_services": known_services})


def is_web_address(text: str | None) -> bool:
    return bool(text and re.match(r"(?i)https?://", text) and host_name(text))


class Run(FrozenModel):
    """What one sync did. If it failed, the counts are of what it had done by then."""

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
    action: Action
    at: datetime


class Connector(FrozenModel):
    """A connector and its state."""

    config: ConnectorConfig
    last_run: Run | None
    succeeded_at: datetime | None
    due_at: datetime
    stale: bool = Field(description="No sync has succeeded for three intervals.")


class ConnectorDetails(Connector):
    changes: list[SyncedRecord] = Field(description="The latest 50, newest first.")
    not_read: list[str] = Field(description="Up to 100 files that gave no record, with the reason.")


class SampleRecord(FrozenModel):
    title: str
    link: str | None
    occurred_at: datetime | None = None
    cause: str | None = None


class ConnectorPreview(FrozenModel):
    """What a connector finds, from a sample of up to ten files, pages or issues."""

    dry_run: bool = Field(description="The connector was not added.")
    listed: int
    records: list[SampleRecord]
    notes: list[str] = Field(description="What was not read, and doubts about what was.")
    notices: list[str] = Field(description="Who will be able to read what is synced.")
