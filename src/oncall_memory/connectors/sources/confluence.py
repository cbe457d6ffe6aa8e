"""The pages of a Confluence Cloud space, or of one page's tree."""

import html
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any
from urllib.parse import unquote

from oncall_memory.connectors.models import ConnectorConfig
from oncall_memory.connectors.sources.base import Fetched, Item, SourceError
from oncall_memory.connectors.sources.rest import RestClient, origin_of

_ADDRESS = re.compile(r"/wiki/spaces/(?P<space>[^/?#]+)(?:/pages/(?:edit-v2/)?(?P<page>\d+))?")
_LISTED = 250  # the most that a request may ask for
_FETCHED = 25
_DEEPEST = 10


class Confluence:
    def __init__(self, config: ConnectorConfig) -> None:
        address = _ADDRESS.search(config.url)
        if address is None or "/folder/" in config.url:
            raise SourceError(
                "Give the address of a space or a page, such as "
                "https://SITE.atlassian.net/wiki/spaces/OPS."
            )
        self._space, self._root = unquote(address["space"]), address["page"]
        self._site = origin_of(config.url)
        self._runbooks = config.runbooks
        self.api = RestClient(config, f"{(config.api_url or self._site).rstrip('/')}/wiki/api/v2")

    async def listing(self) -> list[Item]:
        pages = await (self._tree(self._root) if self._root else self._whole_space())
        return [
            Item(
                site=self._site,
                id=str(page["id"]),
                version=str(page["version"]["number"]),
                name=self._file_name(page["title"]),
                link=f"{self._site}/wiki{page['_links']['webui']}",
            )
            for page in pages
        ]

    async def fetch(self, items: Sequence[Item]) -> AsyncIterator[Fetched]:
        by_id = {item.id: item for item in items}
        async for page in self._pages(list(by_id), _FETCHED, {"body-format": "storage"}):
            # A page's title is not in its body. In a runbook, a heading would begin a step.
            title = html.escape(page["title"])
            heading = "" if self._runbooks else f"<h1>{title}</h1>"
            body = page["body"]["storage"]["value"]
            document = f'<meta charset="utf-8"><title>{title}</title>{heading}{body}'
            yield by_id[str(page["id"])], document.encode("utf-8-sig", errors="replace")

    async def _whole_space(self) -> list[Any]:
        spaces = (await self.api.get("/spaces", {"keys": self._space}))["results"]
        if not spaces:
            raise SourceError(f"There is no space {self._space}, or this account may not see it.")
        # By id: in the order of edits, a page that is edited meanwhile would be missed.
        params = {"status": "current", "sort": "id", "limit": _LISTED}
        return await self._results(f"/spaces/{spaces[0]['id']}/pages", params)

    async def _tree(self, root: str) -> list[Any]:
        ids, parents = [root], [root]
        while parents:
            path = f"/pages/{parents.pop()}/descendants"
            below = await self._results(path, {"depth": _DEEPEST, "limit": _LISTED})
            pages = [one for one in below if one["type"] == "page"]
            ids += [str(page["id"]) for page in pages]
            parents += [str(page["id"]) for page in pages if page.get("depth") == _DEEPEST]
        return [page async for page in self._pages(ids, _LISTED, {})]  # for their versions

    async def _pages(self, ids: list[str], size: int, params: dict[str, Any]) -> AsyncIterator[Any]:
        for start in range(0, len(ids), size):
            wanted = {"id": ",".join(ids[start : start + size]), "status": "current", "limit": size}
            for page in await self._results("/pages", wanted | params):
                yield page

    async def _results(self, path: str, params: dict[str, Any]) -> list[Any]:
        return [one async for page in self.api.pages(path, params) for one in page["results"]]

    def _file_name(self, title: str) -> str:
        # A runbook's id ends at the first dot of its file's name.
        return re.sub(r"[/.]" if self._runbooks else "/", "-", title) + ".html"
