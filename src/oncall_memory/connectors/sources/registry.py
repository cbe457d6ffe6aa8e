"""Opens the source that a connector names."""

import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import httpx

from oncall_memory.connectors.models import ConnectorConfig, Kind
from oncall_memory.connectors.sources.base import Source, SourceError
from oncall_memory.connectors.sources.confluence import Confluence
from oncall_memory.connectors.sources.git import Git
from oncall_memory.connectors.sources.github import GitHub
from oncall_memory.connectors.sources.jira import Jira

_SITES: dict[Kind, Callable[[ConnectorConfig], Confluence | Jira | GitHub]] = {
    "confluence": Confluence,
    "jira": Jira,
    "github": GitHub,
}


@asynccontextmanager
async def open_source(config: ConnectorConfig) -> AsyncIterator[Source]:
    if config.kind == "git":
        # No clone is kept: it would be an unmasked copy, which deleting a record does not reach.
        with tempfile.TemporaryDirectory(prefix="oncall-git-") as folder:
            yield Git(config, Path(folder))
        return
    try:
        site = _SITES[config.kind](config)
    except httpx.InvalidURL:
        raise SourceError("That is not a web address. Copy it from the browser.") from None
    async with aclosing(site.api):
        yield site
