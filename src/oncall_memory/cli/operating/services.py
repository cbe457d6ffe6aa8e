"""The processes that run beside `oncall serve`: workers, an MCP server and Hindsight."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import DemoOption, get_settings, progress, with_app

if TYPE_CHECKING:
    from oncall_memory.runtime import App


def worker(
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=64, help="Replay calls at once. Default: 1 for Ollama, else 4."),
    ] = None,
) -> None:
    """Take background work from the shared database: indexing, alerts and replays' model calls."""
    from oncall_memory.evaluation.replay import RunLimits, serve_calls
    from oncall_memory.runtime.background import responding

    async def work(app: "App") -> None:
        async with AsyncExitStack() as stack:
            # First, as the engine listens only to the queues that are known at its launch.
            await stack.enter_async_context(responding(app))
            if app.gateway:
                at_once = RunLimits(concurrency=concurrency).calls_at_once(app.settings.model)
                url = app.endpoints.database_url
                calls = serve_calls(url, app.settings, app.gateway, at_once=at_once)
                await stack.enter_async_context(calls)
            await stack.enter_async_context(app.indexing.keeping_up())
            progress(f"Working, with the model {app.settings.model}. Ctrl-C stops it.")
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        with_app(work)
    progress("Stopped.")


def mcp(demo: DemoOption = False) -> None:
    """Serve the MCP tools on standard input and output. `oncall serve` has them at /mcp."""
    from oncall_memory.mcp import make_server

    async def work(app: "App") -> None:
        async with app.indexing.keeping_up():
            await make_server(app).run_stdio_async()

    with suppress(KeyboardInterrupt):
        with_app(work, demo=demo)


def hindsight(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8888,
) -> None:
    """Run Hindsight alone, on ONCALL_DATABASE_URL, for several servers and workers to share."""
    from oncall_memory.runtime import become_hindsight

    become_hindsight(get_settings(), host, port)
