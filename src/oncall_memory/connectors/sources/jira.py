"""The issues that a Jira Cloud query finds."""

import json
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any

from oncall_memory.connectors.models import ConnectorConfig
from oncall_memory.connectors.sources.base import Fetched, Item
from oncall_memory.connectors.sources.rest import NotVisibleError, RestClient, origin_of
from oncall_memory.imports.fields import closed_unfixed
from oncall_memory.records.models import ActionStatus

_FIELDS = "summary,description,comment,status,resolution,components,labels,created,resolutiondate"
_ORDER = re.compile(r"""(?i)\border\s+by\s(?:[^"']|"[^"]*"|'[^']*')*$""")


class Jira:
    def __init__(self, config: ConnectorConfig) -> None:
        self._config = config
        self._site = origin_of(config.url)
        self.api = RestClient(config, f"{(config.api_url or self._site).rstrip('/')}/rest/api/3")

    async def listing(self) -> list[Item]:
        if self._config.token_env:
            # A search with an expired token may be answered as if nobody had signed in.
            await self.api.get("/myself")
        # By creation: in the order of edits, an issue that is edited meanwhile would be missed.
        query = f"{_ORDER.sub('', self._config.query or '').strip()} ORDER BY created ASC"
        params = {"jql": query, "fields": "updated", "maxResults": 1_000}
        return [
            Item(
                site=self._site,
                id=str(issue["id"]),  # which stays when it moves to another project
                version=issue["fields"]["updated"],
                name=f"{issue['key']}.json",
                link=f"{self._site}/browse/{issue['key']}",
                is_issue=True,
            )
            async for page in self.api.pages("/search/jql", params)
            for issue in page["issues"]
        ]

    async def fetch(self, items: Sequence[Item]) -> AsyncIterator[Fetched]:
        for item in items:
            if issue := await self._issue(item.id, _FIELDS):
                comments = await self._comments(item.id, issue["fields"].get("comment") or {})
                issue["fields"]["comment"] = {"comments": comments}
                issue.pop("self", None)  # its link is the item's: this may be the API's host
                yield item, json.dumps(issue).encode()

    def issue_at(self, url: str) -> str | None:
        pattern = r"/(?:browse/|.*[?&]selectedIssue=)([A-Z][A-Z0-9_]*-\d+)\b"
        found = re.match(re.escape(self._site) + pattern, url, re.IGNORECASE)
        return found[1].upper() if found else None

    async def status(self, issue: str) -> ActionStatus | None:
        if not (found := await self._issue(issue, "status,resolution")):
            return None
        status, resolution = found["fields"]["status"], found["fields"].get("resolution") or {}
        if status["statusCategory"]["key"] != "done":
            return "open"
        closing = (status["name"], resolution.get("name", ""))
        return "dropped" if any(map(closed_unfixed, closing)) else "done"

    async def _issue(self, id: str, fields: str) -> Any:
        try:
            return await self.api.get(f"/issue/{id}", {"fields": fields})
        except NotVisibleError:
            return None

    async def _comments(self, id: str, first_page: dict[str, Any]) -> list[Any]:
        """Return all of an issue's comments, less those that only a role or a group may read."""
        comments = list(first_page.get("comments", ()))
        while len(comments) < first_page.get("total", 0):
            page = await self.api.get(f"/issue/{id}/comment", {"startAt": len(comments)})
            if not page["comments"]:
                break
            comments += page["comments"]
        return [comment for comment in comments if not comment.get("visibility")]
