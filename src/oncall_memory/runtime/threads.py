"""Blocking start-up code, run so that Ctrl-C need not wait for it."""

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, asynccontextmanager
from typing import TypeVar

Value = TypeVar("Value")


@asynccontextmanager
async def entered(manager: AbstractContextManager[Value]) -> AsyncIterator[Value]:
    """`with manager`, off the event loop. If cancelled while entering, it is left once entered."""
    future: Future[Value] = Future()
    future.set_running_or_notify_cancel()

    def enter() -> None:
        try:
            future.set_result(manager.__enter__())
        except BaseException as error:
            future.set_exception(error)

    def leave(done: Future[Value]) -> None:
        if done.exception() is None:
            manager.__exit__(None, None, None)

    # A daemon, since the loop's own threads are waited for at exit.
    threading.Thread(target=enter, name="start-services", daemon=True).start()
    try:
        value = await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        future.add_done_callback(leave)
        raise
    try:
        yield value
    finally:
        await asyncio.to_thread(leave, future)
