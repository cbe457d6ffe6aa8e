"""Imports the product once, and forks a command for each client, until its own input ends."""

import atexit
import gc
import json
import os
import pkgutil
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from importlib import import_module

import oncall_memory
from oncall_memory.cli import main

# Slow ones that the product imports when it first needs them. None reads a setting on import.
LIBRARIES = "dbos uvicorn httpcore openai.resources.chat alembic.command scipy.stats"
LEFT_OUT = ("__main__", ".migrations.", "hindsight_process")


def import_all():
    for module in pkgutil.walk_packages(oncall_memory.__path__, "oncall_memory."):
        if not any(part in module.name for part in LEFT_OUT):
            import_module(module.name)
    for name in LIBRARIES.split():
        import_module(name)
    gc.freeze()  # a collection would copy every page into the fork


def next_client(listener):
    """Accept clients. This returns only in a fork, with that fork's client."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        client, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return client
        client.close()
    os._exit(0)


def watch(pid, client):
    """Tell the client the command's id and exit code. If the client is killed, so is it."""
    try:
        client.sendall(b"%d\n" % pid)
        while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
            if select.select([client], [], [], 0.005)[0]:
                raise ConnectionError
        client.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
    except ConnectionError:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    finally:
        os._exit(0)


def become_command(client):
    """Fork, and give the new process the client's streams, arguments, folder and environment."""
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    with client.makefile() as request:
        sys.argv, folder, environment = json.loads(request.readline())
    if pid := os.fork():
        watch(pid, client)
    client.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects remember whether their files could seek.
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()


def exit_at_once():
    """End after all other exit handlers, without the half second of freeing every module."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(exit_code)


if __name__ == "__main__":
    exit_code = 1
    atexit.register(exit_at_once)
    import_all()
    become_command(next_client(socket.socket(fileno=int(sys.argv[1]))))
    try:
        main()
    except SystemExit as end:
        if isinstance(end.code, str):
            raise
        exit_code = end.code or 0
