"""The issues of a GitHub repository that carry certain labels."""

import json
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any

from oncall_memory.connectors.models import ConnectorConfig
from oncall_memory.connectors.sources.base import Fetched, Item, SourceError
from oncall_memory.connectors.sources.rest import NotVisibleError, RestClient, origin_of
from oncall_memory.records.models import ActionStatus

_REPOSITORY = r"/(\w[\w-]*/(?!\.+(?:/|$))[\w.-]+?)(?:\.git)?"


class GitHub:
    def __init__(self, config: ConnectorConfig) -> None:
        address = re.match(rf"\w+://[^/]+{_REPOSITORY}(?:[/?#]|$)", config.url)
        if address is None:
            raise SourceError("Give a repository's address, such as https://github.com/OWNER/NAME.")
        self._repository = address[1]
        self._labels = ",".join(config.labels)
        self._site = origin_of(config.url).replace("://www.github.com", "://github.com")
        self._issues: dict[str, Any] = {}
        is_public = self._site == "https://github.com"
        usual = "https://api.github.com" if is_public else f"{self._site}/api/v3"
        self.api = RestClient(config, config.api_url or usual)

    async def listing(self) -> list[Item]:
        # By creation: in the order of edits, an issue that is edited meanwhile would be missed.
        params = {"labels": self._labels, "state": "all", "sort": "created", "direction": "asc"}
        found = await self._all(f"/repos/{self._repository}/issues", params)
        self._issues = {str(one["number"]): one for one in found if "pull_request" not in one}
        return [
            Item(
                site=f"{self._site}/{self._repository.lower()}",
                id=number,
                version=f"{issue['updated_at']} {issue['comments']}",
                name=f"issue-{number}.json",
                link=issue["html_url"],
                is_issue=True,
            )
            for number, issue in self._issues.items()
        ]

    async def fetch(self, items: Sequence[Item]) -> AsyncIterator[Fetched]:
        for item in items:
            issue = self._issues[item.id]
            path = f"/repos/{self._repository}/issues/{item.id}/comments"
            try:
                comments = await self._all(path, {}) if issue["comments"] else []
            except NotVisibleError:
                continue
            yield item, json.dumps(issue | {"comments": comments}).encode()

    def issue_at(self, url: str) -> str | None:
        found = re.match(rf"{re.escape(self._site)}{_REPOSITORY}/issues/(\d+)\b", url)
        return f"{found[1]}/issues/{found[2]}" if found else None

    async def status(self, issue: str) -> ActionStatus | None:
        try:
            found = await self.api.get(f"/repos/{issue}")
        except NotVisibleError:
            return None
        if found["state"] != "closed":
            return "open"
        return "dropped" if found.get("state_reason") in ("not_planned", "duplicate") else "done"

    async def _all(self, path: str, params: dict[str, Any]) -> list[Any]:
        pages = self.api.pages(path, params | {"per_page": 100})
        return [one async for page in pages for one in page]
