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
    name: str
    log: Path

    def activity(self) -> str:
        """What the user is waiting for while it starts."""

    def start(self) -> subprocess.Popen[bytes]: ...

    def is_ready(self) -> bool: ...

    def stop(self) -> None: ...


class Child:
    def __init__(self, service: Service, on_change: Callable[[], None]) -> None:
        self.status = ServiceStatus()
        self._service = service
        self._on_change = on_change
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._failures = 0
        self._next_start = 0.0

    def tend(self) -> None:
        """Take the next step. A failure to start stays on show until a later start succeeds."""
        if self._process is None:
            if time.monotonic() >= self._next_start:
                self._start()
        elif (code := self._process.poll()) is not None:
            self._exited(code)
        elif self.status.state == "ready":
            logs.rotate(self._service.log)
        elif self._service.is_ready():
            self._failures = 0
            self._show(ServiceStatus("ready", f"{self._service.name} is ready", self._process.pid))
        elif not self._failures:
            self._show(ServiceStatus("starting", self._service.activity(), self._process.pid))

    def stop(self) -> None:
        """Stop it cleanly. A later `tend` starts it again."""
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
            self._show(ServiceStatus("starting", self._service.activity()))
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
            self._show(ServiceStatus("starting", f"{self._service.name} {how}; restarting it"))
        else:
            self._fail(logs.reason(self._service.log, self._log_start) or f"it {how}")

    def _fail(self, reason: str) -> None:
        self._next_start = time.monotonic() + min(2 ** min(self._failures, 10), LONGEST_PAUSE)
        self._failures += 1
        name, log = self._service.name, self._service.log
        message = f"{name} did not start: {reason.rstrip('.')}. Its log is {log}"
        self._show(ServiceStatus("failed", message))

    def _show(self, status: ServiceStatus) -> None:
        previous, self.status = self.status, status
        if status.message != previous.message:
            logger.info(status.message)
        if status != previous:
            self._on_change()
