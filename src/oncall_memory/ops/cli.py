"""The commands that run and look after an installation: serve, doctor, backup and others."""

import asyncio
import errno
import gc
import os
import socket
import sys
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.embedded.servers import Server, announcing
from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.settings import Settings
from oncall_memory.surfaces.commands import (
    DemoOption,
    JsonOption,
    destination,
    get_settings,
    with_app,
)
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.doctor import Check


_SHUTDOWN_PATIENCE = 10  # seconds for requests in flight


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, callers need a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    demo: DemoOption = False,
) -> None:
    """Serve the web app and the API, starting Postgres and Hindsight if need be."""
    from oncall_memory.surfaces.guards import check_listening

    settings = get_settings(demo=demo)
    check_listening(settings, host)
    # Bound first, so that a port in use is reported before the slow part.
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        asyncio.run(_start(settings, host, listener))
    progress("Stopped.")


async def _start(settings: Settings, host: str, listener: socket.socket) -> None:
    """Start the embedded Postgres and Hindsight, then run the web server on `listener`."""
    from oncall_memory.embedded.lease import entered, open_services

    async with entered(open_services(settings, progress)):
        await _serve(settings, host, listener)


async def _serve(settings: Settings, host: str, listener: socket.socket) -> None:
    import uvicorn

    from oncall_memory.app import open_app
    from oncall_memory.server import create_app

    async with open_app(settings, progress) as app:
        config = uvicorn.Config(
            create_app(app, host=host, port=listener.getsockname()[1]),
            log_config=None,  # uvicorn's records go through our handler, which masks secrets
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_PATIENCE,
        )
        server = uvicorn.Server(config)
        _favour_requests()
        history = "the fictional sample history" if settings.demo else "your history"
        model = "no model" if settings.model == "none" else settings.model
        progress(f"Serving {history} at {_address(host, listener)} with {model}. Ctrl-C stops it.")
        address, port = listener.getsockname()[:2]
        local = _address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address), listener)
        with announcing(settings, Server(local, app.credentials.owner_key, settings.model), port):
            await server.serve([listener])
        if not server.started:
            raise UnavailableError("The server did not start; the reason is above.")


def _favour_requests() -> None:
    """Tune thread switching and garbage collection so that heavy work delays requests less."""
    # A request gives up the interpreter's lock at each read and write, and then waits this long.
    sys.setswitchinterval(0.001)
    # A full collection stops every thread, and need not walk the libraries each time.
    gc.freeze()
    gc.set_threshold(700)  # Python's own, which `main` raised for a quick start


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's delay off only for sockets that name their protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host.strip("[]"), port))
        listener.listen()
    except (OSError, TypeError) as error:  # TypeError: a name that is no host name
        listener.close()
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Choose another with --port.") from None
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot listen on {host} port {port}: {reason}.") from None
    return listener


def _address(host: str, listener: socket.socket) -> str:
    name = f"[{host.strip('[]')}]" if ":" in host else host
    return f"http://{name}:{listener.getsockname()[1]}"


def worker(
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=64, help="Replay calls at once. Default: 1 for Ollama, else 4."),
    ] = None,
) -> None:
    """Take background work from the shared database: indexing, alerts and replays' model calls."""
    from oncall_memory.evals.replay.calls import serve_calls
    from oncall_memory.evals.replay.prepare import RunLimits
    from oncall_memory.worker import responding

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
    from oncall_memory.surfaces.client import call, find_server
    from oncall_memory.surfaces.mcp_relay import Relay

    async def in_process(app: "App") -> None:
        from oncall_memory.mcp import make_server

        async with app.indexing.keeping_up():
            await make_server(app).run_stdio_async()

    settings = get_settings(demo=demo)
    with suppress(KeyboardInterrupt):
        if find_server(settings):
            call("GET", "/services", demo=demo)  # so that a wrong address or token is told now
            Relay(settings, version("oncall-memory")).run()
        else:
            with_app(in_process, demo=demo)


def hindsight(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8888,
) -> None:
    """Run Hindsight alone, on ONCALL_DATABASE_URL, for several servers and workers to share."""
    from oncall_memory.embedded.standalone import become_hindsight

    become_hindsight(get_settings(), host, port)


def doctor(
    model: Annotated[
        bool,
        typer.Option(
            "--model", help="Instead, try the model on four sample incidents: four calls."
        ),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Check the database, Hindsight, the index and the model. Exits with 1 if one fails."""
    from oncall_memory.doctor import examine, examine_model
    from oncall_memory.masking.secrets import mask

    async def run() -> list["Check"]:
        examination = examine_model if model else examine
        return [check async for check in examination(get_settings(), progress)]

    checks = [c.model_copy(update={"finding": mask(c.finding)}) for c in asyncio.run(run())]
    healthy = all(check.state != "failed" for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [check.model_dump() for check in checks]})
    else:
        for check in checks:
            say(f"{check.state:<9}{check.part:<11}{check.finding} {check.advice}".rstrip())
    if not healthy:
        raise typer.Exit(1)


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Such as ledger.zip.")],
    as_json: JsonOption = False,
) -> None:
    """Write the whole ledger to one file, while servers go on. `oncall restore` reads it."""
    from oncall_memory.ops.backup import write_backup

    with destination(file) as stream:
        count = with_app(lambda app: write_backup(app.database, stream), hindsight=False)
    if as_json:
        print_json({"file": str(file), "incidents": count})
    else:
        say(f"Wrote {count:,} incidents to {file}.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `oncall backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard what the ledger holds, for the backup.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
    # Accepted only so that whoever means `unretire` gets the message below.
    _record: Annotated[str, typer.Option("--author", "--expected-revision", hidden=True)] = "",
) -> None:
    """Restore the whole ledger from a backup."""
    from oncall_memory.ops.backup import restore_backup

    if not os.path.isfile(file):  # noqa: PTH113 (a very long name makes Path raise)
        raise InputError(
            f"There is no backup file {file}. "
            "To bring back a retired record, use `oncall unretire ID`."
        )

    async def work(app: "App") -> tuple[int, int]:
        count = await restore_backup(app.database, file, replace=replace)
        return count, (await app.indexing.catch_up()).pending

    count, pending = with_app(work, demo=demo, hindsight=False)
    if as_json:
        print_json({"incidents": count, "pending": pending})
    else:
        later = f" Found by keyword only until Hindsight is up: {pending:,}." if pending else ""
        say(f"Restored {count:,} incidents from {file}.{later}")


def reindex(demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """Rebuild Hindsight's index from the ledger. Diagnoses go on meanwhile."""

    async def work(app: "App") -> tuple[int, int]:
        lag = await app.indexing.reindex()
        indexed, _ = await app.outbox.expected()
        return indexed, lag.pending

    indexed, pending = with_app(work, demo=demo)
    if as_json:
        print_json({"indexed": indexed, "pending": pending})
    else:
        say(f"Incidents indexed: {indexed:,}.")
    if pending:
        raise UnavailableError(f"Still queued, and found by keyword only: {pending:,}.")
