"""The HTTP server: every router, behind the guards, and the web app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request

from oncall_memory.api import diagnoses, incidents, labels, plan, replays, transfer, trials
from oncall_memory.api.deps import AppDep
from oncall_memory.api.guards import Guards, authorized, check_listening
from oncall_memory.api.pages import STATIC, web_app
from oncall_memory.api.problems import Problem, handle_errors
from oncall_memory.runtime.app import VERSION, App
from oncall_memory.runtime.health import Health


def create_app(app: App, *, host: str = "127.0.0.1", static: Path = STATIC) -> FastAPI:
    """Serve it in the event loop that opened `app`. `host` is the address to be listened on."""
    check_listening(app.settings, host)
    _ = app.gateway  # a model that is set up wrongly is reported now, not at the first incident
    api = routes()
    api.state.oncall = app
    api.add_middleware(Guards, settings=app.settings, host=host)
    api.router.default = web_app(static)
    return api


def routes() -> FastAPI:
    api = FastAPI(
        title="OnCall Memory",
        version=VERSION,
        lifespan=_lifespan,
        # Both would load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        responses={"default": {"model": Problem, "description": "The request was not served."}},
        generate_unique_id_function=lambda route: "_".join([*map(str, route.tags), route.name]),
    )
    handle_errors(api)
    api.add_api_route("/api/health", health)
    api.include_router(diagnoses.router)
    api.include_router(incidents.router)
    api.include_router(transfer.router)
    api.include_router(labels.router)
    api.include_router(plan.router)
    api.include_router(replays.router)
    api.include_router(trials.router)
    return api


async def health(app: AppDep, request: Request) -> Health:
    """Needs no token, but without one it gives only the states."""
    report = await app.health()
    return report if authorized(app.settings, request.headers) else report.public()


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    async with api.state.oncall.keeping_up():
        yield
