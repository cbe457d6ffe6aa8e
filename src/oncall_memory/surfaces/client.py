"""How a command calls the API: at ONCALL_URL, at a local server, or in its own process."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

import httpx

from oncall_memory.embedded.servers import Server, running_server
from oncall_memory.errors import STATUS, InputError, OncallError, UnavailableError
from oncall_memory.settings import Settings
from oncall_memory.surfaces.commands import Result, get_settings, is_remote, with_app
from oncall_memory.terminal.output import progress

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.records.models import Observation

_ERRORS = {status: kind for kind, status in STATUS.items()}
_SHORT_QUEUE = 50
_CONNECT_TIMEOUT = 10  # seconds; an answer has none, since the server bounds its own work


@dataclass(frozen=True)
class Api:
    """The commands' client of the HTTP API. Error responses are raised as `OncallError`."""

    http: httpx.AsyncClient
    model: str
    app: "App | None" = None  # when the routes run in this process

    async def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        """Send an API request, and return its JSON or Markdown. None query values are omitted."""
        # In ASCII, so that it is the route that deals with half a surrogate pair.
        sent = None if body is None else json.dumps(body)
        headers = {"Content-Type": "application/json"}
        async with self._request(method, path, query, content=sent, headers=headers) as response:
            return await _parsed(response)

    async def upload(
        self, path: str, files: list[tuple[str, IO[bytes]]], form: dict[str, str], **query: Any
    ) -> Any:
        """Upload (name, content) files to an API path, and return the JSON response."""
        parts = [("files", file) for file in files]
        async with self._request("POST", path, query, files=parts, data=form) as response:
            return await _parsed(response)

    async def download(self, path: str, file: IO[bytes], **query: Any) -> None:
        async with self._request("GET", path, query) as response:
            async for block in response.aiter_bytes():
                file.write(block)

    async def catch_up(self, seen: "Observation | None" = None) -> None:
        """Index queued incidents and extract their write-ups' facts, if no server is running.

        If many are waiting, facts are extracted only from incidents similar to the report `seen`.
        """
        if self.app:
            if 0 < (await self.app.outbox.lag()).pending <= _SHORT_QUEUE:
                await self.app.indexing.catch_up()
            await self.app.findings.catch_up(seen)

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, query: dict[str, Any], **options: Any
    ) -> AsyncIterator[httpx.Response]:
        params = {name: value for name, value in query.items() if value is not None}
        try:
            async with self.http.stream(method, f"/api{path}", params=params, **options) as reply:
                if not reply.is_success:
                    hint = " Check ONCALL_TOKEN." if reply.status_code == 401 else ""
                    kind = _ERRORS.get(reply.status_code, OncallError)
                    raise kind(f"{(await _parsed(reply))['detail']}{hint}")
                yield reply
        except httpx.TransportError as error:
            reason = str(error).rstrip(".") or type(error).__name__
            raise UnavailableError(f"{self.http.base_url} did not answer: {reason}.") from None


async def _parsed(response: httpx.Response) -> Any:
    await response.aread()
    kind = response.headers.get("content-type", "")
    if response.status_code == 204 or kind.startswith("text/markdown"):
        return response.text
    if kind.startswith("application/json") and (response.is_success or '"detail"' in response.text):
        return response.json()
    raise UnavailableError(
        f"{response.url.host} answered with status {response.status_code}, and not as OnCall "
        "Memory does. Check ONCALL_URL: redirects are not followed."
    )


def find_server(settings: Settings) -> Server | None:
    """Return the server that commands should call: ONCALL_URL, a running local one, or None.

    ONCALL_TOKEN is sent only to ONCALL_URL.
    """
    if not is_remote(settings):
        return running_server(settings)
    token = settings.token.get_secret_value().strip() if settings.token else ""
    if not (token.isascii() and token.isprintable()):
        raise InputError("ONCALL_TOKEN: it holds a character that no token has.")
    return Server(str(settings.url).rstrip("/"), token)


def connection_to(server: Server) -> dict[str, Any]:
    """Return httpx options for calling a server, with proxies off to protect the token."""
    return {
        "base_url": server.url,
        "headers": server.headers,
        "trust_env": False,
        "timeout": (_CONNECT_TIMEOUT, None, None, None),
        # The system's authorities, for a team that has its own. Plain HTTP need not load them.
        "verify": server.url.startswith("https") and ssl.create_default_context(),
    }


def with_api(
    work: Callable[[Api], Awaitable[Result]], *, demo: bool = False, hindsight: bool = False
) -> Result:
    """Run `work` with an API client: of a running server, or else of an in-process app.

    In-process, `hindsight=True` also starts Hindsight and waits for it.
    """

    async def by_server(server: Server) -> Result:
        async with httpx.AsyncClient(**connection_to(server)) as http:
            return await work(Api(http, server.model))

    async def in_process(app: "App") -> Result:
        from oncall_memory.server import guarded_routes

        if hindsight:
            await app.indexing.wait_for_hindsight()
        owner = Server("http://localhost", app.credentials.owner_key)
        transport = httpx.ASGITransport(guarded_routes(app))
        async with httpx.AsyncClient(transport=transport, **connection_to(owner)) as http:
            return await work(Api(http, app.settings.model, app))

    if server := find_server(get_settings(demo=demo)):
        return asyncio.run(by_server(server))
    return with_app(in_process, demo=demo, hindsight=hindsight)


def call(method: str, path: str, body: object = None, *, demo: bool, **query: Any) -> Any:
    """Make one request to the API from a command, and return the route's JSON."""
    return with_api(lambda api: api.call(method, path, body, **query), demo=demo)


def ask(
    path: str, body: object = None, *, demo: bool, seen: "Observation | None" = None, **query: Any
) -> Any:
    """POST a diagnosis or question request to the API, and return the JSON response.

    With no server running, pending indexing is done first. `seen` is the report to be diagnosed.
    """

    async def work(api: Api) -> Any:
        await api.catch_up(seen)
        if api.model != "none":
            progress(f"Asking {api.model}")
        return await api.call("POST", path, body, **query)

    return with_api(work, demo=demo)


def segment(name: str) -> str:
    """Encode an id or a name as one part of a URL's path, whatever slashes and dots it holds."""
    if not name:
        raise InputError("An id or a name may not be empty.")
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def incident_path(id: str) -> str:
    return f"/incidents/{segment(id)}"
