"""Reads one site's REST API, and sends nothing to any other."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import httpx

from oncall_memory.connectors.models import ConnectorConfig
from oncall_memory.connectors.sources.base import SourceError, read_token, refused_access

_ATTEMPTS = 5
_LONGEST_WAIT = 60  # seconds. Asked for more, a sync ends and the next one goes on
_TIMEOUT = 60


class NotVisibleError(SourceError):
    """The thing asked for does not exist, or the token may not see it."""


def origin_of(url: str | httpx.URL) -> str:
    """Return the scheme, host and port of an address."""
    address = httpx.URL(url)
    return f"{address.scheme}://{address.netloc.decode()}"


class RestClient:
    """Raises `SourceError`, in plain words, for whatever goes wrong."""

    def __init__(self, config: ConnectorConfig, base_url: str) -> None:
        self._config = config
        self._origin = origin_of(base_url)
        self._host = httpx.URL(base_url).host
        token = read_token(config)
        bearer = {"Authorization": f"Bearer {token}"} if token and not config.user else {}
        self._client = httpx.AsyncClient(
            base_url=base_url,
            auth=(config.user, token) if token and config.user else None,
            headers={"Accept": "application/json", **bearer},
            timeout=_TIMEOUT,
            follow_redirects=True,  # GitHub redirects after a repository is renamed
            event_hooks={"request": [self._stay_on_site]},
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def get(self, path: str, params: dict[str, Any] | None = None) -> Any:
        return self._json(await self._send(path, params or {}))

    async def pages(self, path: str, params: dict[str, Any]) -> AsyncIterator[Any]:
        """Yield each page of a list. Of a `next` link only the query is used, never the host."""
        first, asked = params, []
        while params not in asked:
            asked.append(params)
            response = await self._send(path, params)
            page = self._json(response)
            yield page
            fields = page if isinstance(page, dict) else {}
            link = response.links.get("next", {}).get("url") or fields.get("_links", {}).get("next")
            if fields.get("nextPageToken") and not fields.get("isLast"):
                params = params | {"nextPageToken": fields["nextPageToken"]}
            elif link:
                params = dict(httpx.URL(link).params) | first
            else:
                return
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
                response = await self._client.get(path, params=params)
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
            return refused_access(self._config, host)
        if status == 403:
            return NotVisibleError(str(refused_access(self._config, host)))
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
    """Whether a rate limit refused the request. GitHub also says so with 403."""
    headers = response.headers
    says_so = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0"
    return response.status_code == 429 or (response.status_code == 403 and says_so)
