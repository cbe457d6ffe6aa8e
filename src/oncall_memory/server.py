"""The HTTP server: every feature's routes behind the guards, and the web app.

Run as a program, it prints the OpenAPI document from which the web app's types are generated.
"""

import json
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from fastapi import Depends, FastAPI, Request
from starlette.routing import Route

from oncall_memory.access import routes as access
from oncall_memory.access.callers import check_role
from oncall_memory.access.sign_in import add_sign_in
from oncall_memory.alerts import routes as alerts
from oncall_memory.app import App
from oncall_memory.changes import routes as changes
from oncall_memory.connectors import routes as connectors
from oncall_memory.diagnosis import routes as diagnosis
from oncall_memory.errors import UnavailableError
from oncall_memory.evals import routes as evals
from oncall_memory.evals.replay import routes as replay
from oncall_memory.imports import routes as imports
from oncall_memory.insights import routes as insights
from oncall_memory.live import routes as live
from oncall_memory.mcp_route import MCP_PATHS, McpRoute
from oncall_memory.ops import routes as ops
from oncall_memory.ops.health import VERSION, Health
from oncall_memory.ops.routes import Metrics, MetricsMiddleware
from oncall_memory.records import routes as records
from oncall_memory.review import routes as review
from oncall_memory.runbooks import routes as runbooks
from oncall_memory.slack import routes as slack
from oncall_memory.surfaces.guards import (
    MAX_BODY,
    Guards,
    check_listening,
    warn_if_nobody_can_get_in,
)
from oncall_memory.surfaces.http import AppDep
from oncall_memory.surfaces.problems import Problem, handle_errors
from oncall_memory.surfaces.web_app import STATIC, web_app
from oncall_memory.worker import responding

ROUTERS = (
    access.router,
    diagnosis.router,
    records.router,
    live.router,
    changes.router,
    changes.webhooks,
    runbooks.router,
    imports.router,
    connectors.router,
    review.router,
    evals.router,
    insights.router,
    replay.router,
    alerts.router,
    slack.router,
    ops.router,
)


def create_app(app: App, *, host: str = "127.0.0.1", port: int = 8000) -> FastAPI:
    """Build the FastAPI server, with API, MCP and web app. Run it in `app`'s event loop."""
    check_listening(app.settings, host)
    warn_if_nobody_can_get_in(app.settings)
    _ = app.gateway  # a model that is set up wrongly is reported now, not at the first incident
    api = routes()
    api.state.oncall = app
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
    api.state.site = f"http://{f'[{name}]' if ':' in name else name}:{port}"
    public_url = (app.settings.public_url or api.state.site).rstrip("/")
    add_sign_in(api, app.settings, app.credentials, public_url)
    api.add_middleware(Guards, oncall=app, host=host)
    api.state.metrics = Metrics()
    api.add_middleware(MetricsMiddleware, metrics=api.state.metrics)
    api.state.mcp = McpRoute(app, MAX_BODY)
    api.router.routes += [Route(path, api.state.mcp, methods=["POST"]) for path in MCP_PATHS]
    api.router.default = web_app(STATIC)
    return api


def guarded_routes(app: App) -> Guards:
    """Build the API alone, with access checks, for a command to call in its own process."""
    api = routes()
    api.state.oncall = app
    return Guards(api, app, "localhost")


def routes() -> FastAPI:
    """Make a FastAPI app with every feature's routes, not yet tied to an `App`."""
    api = FastAPI(
        title="OnCall Memory",
        version=VERSION,
        lifespan=_lifespan,
        dependencies=[Depends(check_role)],
        # Both would load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        responses={"default": {"model": Problem, "description": "The request was not served."}},
        generate_unique_id_function=lambda route: "_".join([*map(str, route.tags), route.name]),
    )
    handle_errors(api)
    api.add_api_route("/api/health", health)
    api.add_api_route("/api/ready", ready)
    for router in ROUTERS:
        api.include_router(router)
    return api


async def health(app: AppDep, request: Request) -> Health:
    """Report the state of the ledger, Hindsight and the model. Details need a token."""
    report = await app.health.report()
    return report if request.state.caller else report.public()


async def ready(app: AppDep) -> dict[str, bool]:
    """Answer a readiness probe: 200 if the ledger's database accepts writes, or else 503."""
    try:
        await app.database.check_room()
    except UnavailableError:  # why is for those with a token, at /api/health
        raise UnavailableError("The ledger is down.") from None
    return {"ready": True}


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    """Run the server's background work: indexing, expiry, jobs, MCP and Slack."""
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
    """Return a context manager that listens for Slack requests, if Slack is configured."""
    if not app.settings.slack_listens:
        return nullcontext()
    from oncall_memory.slack.listeners import listening  # Bolt is slow to import

    return listening(app)


if __name__ == "__main__":
    print(json.dumps(routes().openapi(), indent=2))
