"""The HTTP server: every router, behind the guards, and the web app."""

import socket
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from starlette.routing import Route

from oncall_memory.api import access, metrics
from oncall_memory.api.deps import AppDep
from oncall_memory.api.guards import MAX_BODY, Guards, check_listening
from oncall_memory.api.pages import STATIC, web_app
from oncall_memory.api.problems import Problem, handle_errors
from oncall_memory.api.routes import ROUTERS
from oncall_memory.api.schema_names import ApiWithReleasedNames
from oncall_memory.mcp import MCP_PATHS, McpRoute
from oncall_memory.runtime import VERSION, App, Health
from oncall_memory.runtime.background import responding


def create_app(
    app: App, *, host: str = "127.0.0.1", port: int = 8000, static: Path = STATIC
) -> FastAPI:
    """Serve it in the event loop that opened `app`. `host` is the address to be listened on."""
    check_listening(app.settings, host)
    _ = app.gateway  # a model that is set up wrongly is reported now, not at the first incident
    api = routes()
    api.state.oncall = app
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
    api.state.site = f"http://{f'[{name}]' if ':' in name else name}:{port}"
    access.add_sign_in(api, app, (app.settings.public_url or api.state.site).rstrip("/"))
    api.add_middleware(Guards, oncall=app, host=host)
    api.state.metrics = metrics.Metrics()
    api.add_middleware(metrics.Measured, metrics=api.state.metrics)
    api.state.mcp = McpRoute(app, MAX_BODY)
    api.router.routes += [Route(path, api.state.mcp, methods=["POST"]) for path in MCP_PATHS]
    api.router.default = web_app(static)
    return api


def routes() -> FastAPI:
    api = ApiWithReleasedNames(
        title="OnCall Memory",
        version=VERSION,
        lifespan=_lifespan,
        dependencies=[Depends(access.check_role)],
        # Both would load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        responses={"default": {"model": Problem, "description": "The request was not served."}},
        generate_unique_id_function=lambda route: "_".join([*map(str, route.tags), route.name]),
    )
    handle_errors(api)
    api.add_api_route("/api/health", health)
    for router in (access.router, *ROUTERS, metrics.router):
        api.include_router(router)
    return api


async def health(app: AppDep, request: Request) -> Health:
    """Needs no token, but without one it gives only the states."""
    report = await app.health.report()
    return report if request.state.caller else report.public()


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    app = api.state.oncall
    async with (
        app.indexing.keeping_up(),
        app.retention.sweeping(),
        responding(app, api.state.site),
        api.state.mcp.running(),
        _slack(app) as api.state.slack,
    ):
        yield


def _slack(app: App) -> AbstractAsyncContextManager[object]:
    if not app.settings.slack_listens:
        return nullcontext()
    from oncall_memory.runtime.slack import listening  # Bolt is slow to import

    return listening(app)
