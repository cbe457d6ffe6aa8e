"""`oncall serve`."""

import asyncio
import errno
import gc
import socket
import sys
from contextlib import suppress
from typing import Annotated

import typer

from oncall_memory.cli.common import DemoOption, get_settings, progress
from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.settings import Settings

_SHUTDOWN_PATIENCE = 10  # seconds for requests in flight


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, callers need a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    demo: DemoOption = False,
) -> None:
    """Serve the web app and the API, starting Postgres and Hindsight if need be."""
    from oncall_memory.api import check_listening

    settings = get_settings(demo=demo)
    check_listening(settings, host)
    # Bound first, so that a port in use is reported before the slow part.
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        asyncio.run(_start(settings, host, listener))
    progress("Stopped.")


async def _start(settings: Settings, host: str, listener: socket.socket) -> None:
    """Hindsight takes the longest, so it is set going before the rest is even imported."""
    from oncall_memory.runtime import entered
    from oncall_memory.runtime.embedded import open_services

    async with entered(open_services(settings, progress)):
        await _serve(settings, host, listener)


async def _serve(settings: Settings, host: str, listener: socket.socket) -> None:
    import uvicorn

    from oncall_memory.api import create_app
    from oncall_memory.runtime import open_app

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
        await server.serve([listener])
        if not server.started:
            raise UnavailableError("The server did not start; the reason is above.")


def _favour_requests() -> None:
    """Keep the interpreter's pauses short while a thread does heavy work, such as an import."""
    # A request gives up the interpreter's lock at each read and write, and then waits this long.
    sys.setswitchinterval(0.001)
    # A full collection stops every thread, and need not walk the libraries each time.
    gc.freeze()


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
