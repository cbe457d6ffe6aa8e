"""Lists and fetches pages and issues through the REST APIs of Confluence, Jira and GitHub.

Lists are read in the order of creation. In the order of edits, something that is edited while
the list is being read would be missed.
"""

import asyncio
import html
import json
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any
from urllib.parse import unquote

import httpx

from oncall_memory.connectors.models import ConnectorConfig, Fetched, Item, SourceError
from oncall_memory.imports.fields import closed_unfixed
from oncall_memory.records.models import ActionStatus

_ATTEMPTS = 5
_LONGEST_WAIT = 60  # seconds. Asked for more, a sync ends and the next one goes on
_TIMEOUT = 60


class NotVisibleError(SourceError):
    """A requested page or issue does not exist, or the connector's token may not see it."""


def origin_of(url: str | httpx.URL) -> str:
    """Return the scheme, host and port of an address."""
    address = httpx.URL(url)
    return f"{address.scheme}://{address.netloc.decode()}"


class RestClient:
    """An HTTP client for one site's JSON API, which follows no redirect to another site.

    Failures raise `SourceError`.
    """

    def __init__(self, config: ConnectorConfig, base_url: str) -> None:
        self._config = config
        self._origin = origin_of(base_url)
        self._host = httpx.URL(base_url).host
        token = config.read_token()
        bearer = {"Authorization": f"Bearer {token}"} if token and not config.user else {}
        self.http = httpx.AsyncClient(
            base_url=base_url,
            auth=(config.user, token) if token and config.user else None,
            headers={"Accept": "application/json", **bearer},
            timeout=_TIMEOUT,
            follow_redirects=True,  # GitHub redirects after a repository is renamed
            event_hooks={"request": [self._stay_on_site]},
        )

    async def get(self, path: str, **params: Any) -> Any:
        return self._json(await self._send(path, params))

    async def find(self, path: str, **params: Any) -> Any:
        """Return the JSON at a path, or None if there is none or the token may not see it."""
        try:
            return await self.get(path, **params)
        except NotVisibleError:
            return None

    async def collect(self, path: str, field: str | None, **params: Any) -> list[Any]:
        """Fetch every page of a paginated API list, and return all the entries.

        Each page is a list, or has one in `field`. Only the query of a `next` link is used, never
        its host.
        """
        first, asked, entries = params, [], []
        while params not in asked:
            asked.append(params)
            response = await self._send(path, params)
            page = self._json(response)
            entries += page[field] if field else page
            fields = page if isinstance(page, dict) else {}
            link = response.links.get("next", {}).get("url") or fields.get("_links", {}).get("next")
            if fields.get("nextPageToken") and not fields.get("isLast"):
                params = params | {"nextPageToken": fields["nextPageToken"]}
            elif link:
                params = dict(httpx.URL(link).params) | first
            else:
                return entries
        raise SourceError(f"{self._host} gives the same page of its list again and again.")

    async def _stay_on_site(self, request: httpx.Request) -> None:
        if origin_of(request.url) != self._origin:
            raise SourceError(
                f"{self._origin} redirects to {origin_of(request.url)}, which was not followed. "
                "If the site has moved, add the connector with its new address."
            )

    async def _send(self, path: str, params: dict[str, Any]) -> httpx.Response:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                response = await self.http.get(path, params=params)
            except httpx.HTTPError as error:
                reason = str(error) or "it took too long"
                raise SourceError(f"{self._host} cannot be reached: {reason}.") from None
            if not (_is_throttled(response) or response.is_server_error):
                break
            asked = response.headers.get("Retry-After", "")
            wait = int(asked) if asked.isdecimal() else 2 ** (attempt - 1)
            is_spent = response.headers.get("X-RateLimit-Remaining") == "0" and not asked
            if is_spent or wait > _LONGEST_WAIT or attempt == _ATTEMPTS:
                break
            await asyncio.sleep(wait)
        if not response.is_success:
            raise self._failure(response)
        return response

    def _failure(self, response: httpx.Response) -> SourceError:
        host, status = self._host, response.status_code
        if _is_throttled(response):
            return SourceError(f"{host} limits how often it is asked. The next sync goes on.")
        if status == 401:
            return self._config.access_error(host)
        if status == 403:
            return NotVisibleError(str(self._config.access_error(host)))
        if status in (404, 410):
            return NotVisibleError(
                f"{host} has nothing at {response.url.path}, or does not show it to this account."
            )
        if status == 400 and self._config.query:
            reasons = " ".join(map(str, self._json(response).get("errorMessages", ())))
            return SourceError(f"{host} refused the query. {reasons[:300]}")
        return SourceError(f"{host} failed with HTTP status {status}.")

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise SourceError(
                f"{self._host} did not answer as its API does. "
                "Check the address, and that no sign-in page stands before it."
            ) from None


def _is_throttled(response: httpx.Response) -> bool:
    """Whether a response is a rate-limit refusal: 429, or GitHub's 403 with rate-limit headers."""
    headers = response.headers
    says_so = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0"
    return response.status_code == 429 or (response.status_code == 403 and says_so)


class Confluence:
    """Lists and fetches the pages of a Confluence Cloud space, or those under one page."""

    _ADDRESS = re.compile(r"/wiki/spaces/(?P<space>[^/?#]+)(?:/pages/(?:edit-v2/)?(?P<page>\d+))?")
    _LISTED = 250  # the most that a request may ask for
    _FETCHED = 25
    _DEEPEST = 10

    def __init__(self, config: ConnectorConfig) -> None:
        address = self._ADDRESS.search(config.url)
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
                # A runbook's id ends at the first dot of its file's name.
                name=re.sub(r"[/.]" if self._runbooks else "/", "-", page["title"]) + ".html",
                link=f"{self._site}/wiki{page['_links']['webui']}",
            )
            for page in pages
        ]

    async def fetch(self, items: Sequence[Item]) -> AsyncIterator[Fetched]:
        by_id = {item.id: item for item in items}
        async for page in self._pages(list(by_id), self._FETCHED, **{"body-format": "storage"}):
            # A page's title is not in its body. In a runbook, a heading would begin a step.
            title = html.escape(page["title"])
            heading = "" if self._runbooks else f"<h1>{title}</h1>"
            body = page["body"]["storage"]["value"]
            document = f'<meta charset="utf-8"><title>{title}</title>{heading}{body}'
            yield by_id[str(page["id"])], document.encode("utf-8-sig", errors="replace")

    async def _whole_space(self) -> list[Any]:
        spaces = (await self.api.get("/spaces", keys=self._space))["results"]
        if not spaces:
            raise SourceError(f"There is no space {self._space}, or this account may not see it.")
        path = f"/spaces/{spaces[0]['id']}/pages"
        return await self._results(path, status="current", sort="id")

    async def _tree(self, root: str) -> list[Any]:
        ids, parents = [root], [root]
        while parents:
            below = await self._results(f"/pages/{parents.pop()}/descendants", depth=self._DEEPEST)
            pages = [one for one in below if one["type"] == "page"]
            ids += [str(page["id"]) for page in pages]
            parents += [str(page["id"]) for page in pages if page.get("depth") == self._DEEPEST]
        return [page async for page in self._pages(ids, self._LISTED)]  # for their versions

    async def _pages(self, ids: list[str], at_once: int, **params: str) -> AsyncIterator[Any]:
        for start in range(0, len(ids), at_once):
            some = ",".join(ids[start : start + at_once])
            for page in await self._results("/pages", id=some, status="current", **params):
                yield page

    async def _results(self, path: str, **params: Any) -> list[Any]:
        return await self.api.collect(path, "results", limit=self._LISTED, **params)


class Jira:
    """Lists and fetches the issues that a JQL query finds in Jira Cloud."""

    _READ = "summary,description,comment,status,resolution,components,labels,created,resolutiondate"
    _ORDER = re.compile(r"""(?i)\border\s+by\s(?:[^"']|"[^"]*"|'[^']*')*$""")

    def __init__(self, config: ConnectorConfig) -> None:
        self._config = config
        self._site = origin_of(config.url)
        self.api = RestClient(config, f"{(config.api_url or self._site).rstrip('/')}/rest/api/3")

    async def listing(self) -> list[Item]:
        if self._config.token_env:
            # A search with an expired token may be answered as if nobody had signed in.
            await self.api.get("/myself")
        query = f"{self._ORDER.sub('', self._config.query or '').strip()} ORDER BY created ASC"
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
            for issue in await self.api.collect("/search/jql", "issues", **params)
        ]

    async def fetch(self, items: Sequence[Item]) -> AsyncIterator[Fetched]:
        for item in items:
            if issue := await self.api.find(f"/issue/{item.id}", fields=self._READ):
                comments = await self._comments(item.id, issue["fields"].get("comment") or {})
                issue["fields"]["comment"] = {"comments": comments}
                issue.pop("self", None)  # its link is the item's: this may be the API's host
                yield item, json.dumps(issue).encode()

    def issue_at(self, url: str) -> str | None:
        """Return the issue key, such as OPS-12, in a URL of this Jira site, or else None."""
        pattern = r"/(?:browse/|.*[?&]selectedIssue=)([A-Z][A-Z0-9_]*-\d+)\b"
        found = re.match(re.escape(self._site) + pattern, url, re.IGNORECASE)
        return found[1].upper() if found else None

    async def status(self, issue: str) -> ActionStatus | None:
        """Fetch whether a Jira issue is open, done or dropped. Returns None if not visible."""
        if not (found := await self.api.find(f"/issue/{issue}", fields="status,resolution")):
            return None
        status, resolution = found["fields"]["status"], found["fields"].get("resolution") or {}
        if status["statusCategory"]["key"] != "done":
            return "open"
        closing = (status["name"], resolution.get("name", ""))
        return "dropped" if any(map(closed_unfixed, closing)) else "done"

    async def _comments(self, id: str, first_page: dict[str, Any]) -> list[Any]:
        """Return all of an issue's comments, less those that only a role or a group may read."""
        comments = list(first_page.get("comments", ()))
        while len(comments) < first_page.get("total", 0):
            page = await self.api.get(f"/issue/{id}/comment", startAt=len(comments))
            if not page["comments"]:
                break
            comments += page["comments"]
        return [comment for comment in comments if not comment.get("visibility")]


class GitHub:
    """Lists and fetches the issues of a GitHub repository that have the connector's labels."""

    _REPOSITORY = r"/(\w[\w-]*/(?!\.+(?:/|$))[\w.-]+?)(?:\.git)?"

    def __init__(self, config: ConnectorConfig) -> None:
        address = re.match(rf"\w+://[^/]+{self._REPOSITORY}(?:[/?#]|$)", config.url)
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
        params = {"labels": self._labels, "state": "all", "sort": "created", "direction": "asc"}
        found = await self._all(f"/repos/{self._repository}/issues", **params)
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
                comments = await self._all(path) if issue["comments"] else []
            except NotVisibleError:
                continue
            yield item, json.dumps(issue | {"comments": comments}).encode()

    def issue_at(self, url: str) -> str | None:
        """Return `OWNER/NAME/issues/N` for an issue's URL on this GitHub site, or else None."""
        found = re.match(rf"{re.escape(self._site)}{self._REPOSITORY}/issues/(\d+)\b", url)
        return f"{found[1]}/issues/{found[2]}" if found else None

    async def status(self, issue: str) -> ActionStatus | None:
        """Fetch whether a GitHub issue is open, done or dropped. Returns None if not visible."""
        if not (found := await self.api.find(f"/repos/{issue}")):
            return None
        if found["state"] != "closed":
            return "open"
        return "dropped" if found.get("state_reason") in ("not_planned", "duplicate") else "done"

    async def _all(self, path: str, **params: str) -> list[Any]:
        return await self.api.collect(path, None, per_page=100, **params)
