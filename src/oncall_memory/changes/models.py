"""The request and response models of a deploy or other change to a service."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from oncall_memory.records.models import FrozenModel, Name, OptionalText, OptionalTime, Title

WINDOW = timedelta(hours=24)  # how long before an incident a change counts as recent


def _web_address(url: str | None) -> str | None:
    """Validate that a URL is http or https, since it is shown as a link."""
    if url and not (url.lower().startswith(("http://", "https://")) and len(url) <= 2_000):
        raise ValueError("it must start with http:// or https://, and fit 2,000 characters")
    return url


def _named(service: str) -> str:
    if not any(map(str.isalnum, service)):
        raise ValueError("name the service that was changed")
    return service


class NewChange(FrozenModel):
    """A deploy, feature flag, migration or other change to a service, to be recorded."""

    service: Annotated[Name, AfterValidator(_named)]
    summary: Title
    at: OptionalTime = Field(default=None, description="When it took effect. By default, now.")
    url: Annotated[OptionalText, AfterValidator(_web_address)] = None


class RecentChange(FrozenModel):
    """A recorded deploy or other change to a service, which may or may not be a cause."""

    id: str
    service: str
    summary: str
    at: datetime
    url: str | None = None
    author: str | None = None
    stage: str | None = Field(
        default=None, description="Its environment, unless that is production or unknown; or push."
    )
