"""The MCP server over HTTP, at /mcp. It is behind the same guards as every other route."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from starlette.types import ASGIApp, Receive, Scope, Send

from oncall_memory.app import App

MCP_PATHS = ("/mcp", "/mcp/")


class McpRoute:
    """An ASGI app that serves MCP. It loads at the first call, so that a server starts sooner."""

    def __init__(self, app: App, max_body: int) -> None:
        self._app = app
        self._max_body = max_body
        self._wanted = asyncio.Event()
        self._ready: asyncio.Future[ASGIApp] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        assert self._ready
        self._wanted.set()
        serve = await asyncio.shield(self._ready)
        await serve({**scope, "path": "/", "raw_path": b"/"}, receive, send)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Serve MCP requests while the context is open."""
        self._ready = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._run(self._ready))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _run(self, ready: "asyncio.Future[ASGIApp]") -> None:
        await self._wanted.wait()
        try:
            await asyncio.to_thread(import_module, "oncall_memory.mcp")
            from mcp.server.transport_security import TransportSecuritySettings

            from oncall_memory.mcp import make_server

            server = make_server(self._app)
            serve = server.streamable_http_app(
                streamable_http_path="/",
                stateless_http=True,
                json_response=True,
                max_request_body_size=self._max_body,
                # The guards have checked Host and Origin, against ONCALL_ALLOWED_HOSTS.
                transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            )
        except Exception as error:
            ready.set_exception(error)
            return
        async with server.session_manager.run():
            ready.set_result(serve)
            await asyncio.Event().wait()
