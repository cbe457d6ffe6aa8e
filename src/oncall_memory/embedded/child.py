"""One supervised service: start it, see it become ready, and start it again when it dies."""

import logging
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from oncall_memory.embedded import logs
from oncall_memory.embedded.folder import ServiceStatus
from oncall_memory.errors import OncallError

LONGEST_PAUSE = 60.0

logger = logging.getLogger(__name__)


class Service(Protocol):
    """A server program that the supervisor can start, check and stop."""

    name: str
    log: Path

    def activity(self) -> str:
        """Return the progress message to show while the server starts."""

    def start(self) -> subprocess.Popen[bytes]: ...

    def is_ready(self) -> bool: ...

    def stop(self) -> None: ...


class SupervisedService:
    """Keeps one server process running, and calls `on_change` when its status changes."""

    def __init__(self, service: Service, on_change: Callable[[], None]) -> None:
        self.status = ServiceStatus()
        self._service = service
        self._on_change = on_change
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._failures = 0
        self._next_start = 0.0

    def supervise(self) -> None:
        """Poll the server process once: start it if it is not running, and update its status."""
        if self._process is None:
            if time.monotonic() >= self._next_start:
                self._start()
        elif (code := self._process.poll()) is not None:
            self._exited(code)
        elif self.status.state == "ready":
            logs.rotate(self._service.log)
        elif self._service.is_ready():
            self._failures = 0
            self._set_status(
                ServiceStatus("ready", f"{self._service.name} is ready", self._process.pid)
            )
        elif not self._failures:
            self._set_status(ServiceStatus("starting", self._service.activity(), self._process.pid))

    def stop(self) -> None:
        """Stop the service cleanly. A later `supervise` starts it again."""
        process, self._process = self._process, None
        self._failures, self._next_start = 0, 0.0
        self.status = ServiceStatus()
        if process is not None:
            try:
                self._service.stop()
            finally:
                process.kill()  # does nothing unless the clean way failed
                process.wait()

    def _start(self) -> None:
        if not self._failures:
            self._set_status(ServiceStatus("starting", self._service.activity()))
        logs.rotate(self._service.log)
        self._log_start = logs.size(self._service.log)
        try:
            self._process = self._service.start()
        except (OncallError, OSError, subprocess.SubprocessError) as error:
            self._fail(str(error))

    def _exited(self, code: int) -> None:
        self._process = None
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        if self.status.state == "ready":
            self._set_status(
                ServiceStatus("starting", f"{self._service.name} {how}; restarting it")
            )
        else:
            self._fail(logs.reason(self._service.log, self._log_start) or f"it {how}")

    def _fail(self, reason: str) -> None:
        """Mark the server's start as failed, and schedule a retry with exponential backoff."""
        self._next_start = time.monotonic() + min(2 ** min(self._failures, 10), LONGEST_PAUSE)
        self._failures += 1
        name, log = self._service.name, self._service.log
        message = f"{name} did not start: {reason.rstrip('.')}. Its log is {log}"
        self._set_status(ServiceStatus("failed", message))

    def _set_status(self, status: ServiceStatus) -> None:
        previous, self.status = self.status, status
        if status.message != previous.message:
            logger.info(status.message)
        if status != previous:
            self._on_change()
