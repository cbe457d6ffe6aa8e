"""How a command gets Postgres and Hindsight: the configured servers, or the embedded ones."""

import asyncio
import fcntl
import logging
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import (
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import dataclass, field
from typing import TypeVar

from oncall_memory.embedded import logs, supervisor
from oncall_memory.embedded.access import Access, prepare_access, read_access
from oncall_memory.embedded.folder import Folder, ServiceStatus, Status, is_locked, lock, write_json
from oncall_memory.embedded.processes import inherited_environment
from oncall_memory.embedded.programs import check_platform
from oncall_memory.embedded.reflect import MODEL_SETTING, reflect_settings
from oncall_memory.errors import OncallError, UnavailableError
from oncall_memory.settings import Settings

Progress = Callable[[str], None]

# Long enough for a first download on a slow line, or for Postgres to recover from a crash.
START_TIMEOUT = 900.0
_POLL = 0.05
_WATCH_INTERVAL = 1.0
_SUPERVISOR_TRIES = 3

logger = logging.getLogger(__name__)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Endpoints:
    """The addresses of the Postgres and Hindsight that this process uses."""

    database_url: str = field(repr=False)
    # Empty only if Hindsight was not asked for and nothing embedded is running.
    hindsight_url: str
    hindsight_key: str | None = field(default=None, repr=False)
    _wait: Callable[[Progress], bool] = field(default=lambda _: True, repr=False, compare=False)

    def wait_for_hindsight(self, progress: Progress = lambda _: None) -> bool:
        """Block until the embedded Hindsight has started, and return whether it did.

        `progress` receives status and error messages. With an external server
        (ONCALL_HINDSIGHT_URL), this returns True at once.
        """
        return self._wait(progress)


@contextmanager
def open_services(
    settings: Settings, progress: Progress, *, hindsight: bool = True
) -> Iterator[Endpoints]:
    """Yield the Postgres and Hindsight URLs, starting embedded servers for any not configured.

    It yields as soon as Postgres is up. Hindsight may still be starting.
    """
    database_url = settings.database_url.get_secret_value() if settings.database_url else ""
    url = settings.hindsight_url or ""
    key = settings.hindsight_key.get_secret_value() if settings.hindsight_key else None
    is_given = bool(url)
    embed_hindsight = hindsight and not is_given

    def wait(progress: Progress) -> bool:
        return lease.wait_for_hindsight(progress) if embed_hindsight else is_given

    with ExitStack() as stack:
        # The embedded Hindsight always keeps its index in the embedded Postgres, for pgvector.
        if embed_hindsight or not database_url:
            check_platform()
            request = reflect_settings(settings) if embed_hindsight else None
            lease = stack.enter_context(_Lease(Folder(settings.home), request))
            access = lease.wait_for_postgres(progress)
            database_url = database_url or access.database_url
            if not url:
                url, key = access.hindsight_url, access.credentials.hindsight_key
        yield Endpoints(database_url, url, key, wait)


class _Lease:
    """Keeps the embedded servers running while open, restarting their supervisor if it dies."""

    def __init__(self, folder: Folder, hindsight_request: dict[str, str] | None) -> None:
        self._folder = folder
        self._request = hindsight_request
        self._descriptor: int | None = None
        self._run = ""
        self._runs_seen = 0
        self._closing = threading.Event()

    def __enter__(self) -> "_Lease":
        try:
            self._folder.create()
            self._status()
        except BaseException as error:
            self._release()
            if isinstance(error, OSError):
                message = f"Cannot use {self._folder.home} as ONCALL_HOME: {error}"
                raise UnavailableError(message) from error
            raise
        threading.Thread(target=self._watch, name="services-lease", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Release the embedded servers. If no other process uses them, wait until they stop."""
        self._closing.set()
        folder = self._folder
        with suppress(FileNotFoundError):  # the home was deleted; the supervisor notices too
            while True:
                with folder.gate():
                    self._release()
                    if is_locked(folder.lease_lock):
                        return
                    if not is_locked(folder.supervisor_lock):
                        if folder.status().run:
                            supervisor.clear_up(folder)
                        return
                time.sleep(_POLL)
        self._release()

    def wait_for_postgres(self, progress: Progress) -> Access:
        self._wait_for("Postgres", lambda status: status.postgres, progress)
        return read_access(self._folder)

    def wait_for_hindsight(self, progress: Progress) -> bool:
        model = (self._request or {}).get(MODEL_SETTING)

        def hindsight(status: Status) -> ServiceStatus:
            if status.postgres.state != "ready":
                return status.postgres
            return ServiceStatus() if model and not status.reflect_model else status.hindsight

        try:
            status = self._wait_for("Hindsight", hindsight, progress)
        except UnavailableError as error:
            progress(str(error))
            return False
        if model and status.reflect_model != model:
            progress(f"Hindsight reflects with {status.reflect_model} until it is next started")
        return True

    def _wait_for(
        self, name: str, pick: Callable[[Status], ServiceStatus], say: Progress
    ) -> Status:
        """Block until the service that `pick` selects is ready, and raise if it cannot start."""
        deadline = time.monotonic() + START_TIMEOUT
        give_up_at = self._runs_seen + _SUPERVISOR_TRIES
        said = ""
        while time.monotonic() < deadline:
            status = self._status()
            service = pick(status)
            if service.state == "ready":
                return status
            if service.state == "failed":
                raise UnavailableError(service.message)
            if self._runs_seen >= give_up_at:
                log = self._folder.log("supervisor")
                reason = logs.reason(log) or "its supervisor keeps exiting"
                raise UnavailableError(f"{name} did not start: {reason}. See {log}")
            if service.message and service.message != said:
                say(said := service.message)
            time.sleep(_POLL)
        log = self._folder.log(name.lower())
        raise UnavailableError(f"{name} is not up after {START_TIMEOUT:.0f} s. Its log is {log}")

    def _status(self) -> Status:
        """Return the embedded servers' status, first starting their supervisor if need be."""
        folder = self._folder
        with folder.gate():
            if self._closing.is_set():
                raise UnavailableError("The services are shutting down")
            if not is_locked(folder.supervisor_lock):
                _start_supervisor(folder)
            if self._descriptor is None:
                self._descriptor = lock(folder.lease_lock, fcntl.LOCK_SH)
            status = folder.status()
            if status.run != self._run:
                self._run = status.run
                self._runs_seen += 1
                if self._request is not None:
                    write_json(folder.requests / f"{uuid.uuid4().hex}.json", self._request)
            return status

    def _watch(self) -> None:
        pause = _WATCH_INTERVAL
        while not self._closing.wait(pause):
            try:
                self._status()
                pause = _WATCH_INTERVAL
            except (OSError, OncallError) as error:
                if not self._closing.is_set():
                    logger.warning("Cannot supervise Postgres and Hindsight: %s", error)
                pause = min(pause * 2, 60)

    def _release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


def _start_supervisor(folder: Folder) -> None:
    """Start the process that supervises the embedded servers. Hold `folder.gate()` to call it."""
    supervisor.clear_up(folder)
    prepare_access(folder, keep_ports=is_locked(folder.lease_lock))
    run = uuid.uuid4().hex
    folder.publish(Status(run=run))
    log = folder.log("supervisor")
    logs.rotate(log)
    descriptor = lock(folder.supervisor_lock, fcntl.LOCK_EX)
    try:
        with logs.open_log(log) as output:
            process = subprocess.Popen(
                [sys.executable, "-m", supervisor.__name__, folder.home, run, str(descriptor)],
                cwd=folder.root,
                env=inherited_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[descriptor],
                start_new_session=True,  # Ctrl-C in one command's terminal must not reach it
            )
    finally:
        os.close(descriptor)
    threading.Thread(target=process.wait, name="services-reaper", daemon=True).start()


@asynccontextmanager
async def entered(manager: AbstractContextManager[Value]) -> AsyncIterator[Value]:
    """Enter and leave a blocking context manager off the event loop, even if cancelled."""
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
