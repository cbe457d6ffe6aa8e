"""The files through which `oncall` commands talk to the embedded servers' supervisor.

Who is alive is told by `flock` alone. The kernel drops a lock when its process dies, so nothing
here goes stale after kill -9 or a reboot.
"""

import fcntl
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from oncall_memory.errors import UnavailableError
from oncall_memory.text.embedding_files import model_folder


@dataclass(frozen=True)
class ServiceStatus:
    """Whether one embedded service is up, with a message for the user."""

    state: Literal["waiting", "starting", "ready", "failed"] = "waiting"
    message: str = ""
    pid: int | None = None


@dataclass(frozen=True)
class Status:
    """The state of the embedded Postgres and Hindsight. `run` identifies their supervisor."""

    run: str
    supervisor_pid: int | None = None
    postgres: ServiceStatus = field(default_factory=ServiceStatus)
    hindsight: ServiceStatus = field(default_factory=ServiceStatus)
    reflect_model: str | None = None


class Folder:
    """The paths of the embedded servers' files inside the data folder (ONCALL_HOME)."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.root = home / "services"
        self.logs = home / "logs"
        self.database = home / "postgres"
        self.embedding_model = model_folder(home)
        self.credentials = self.root / "credentials.json"
        self.ports = self.root / "ports.json"
        self.requests = self.root / "requests"
        self.lease_lock = self.root / "lease.lock"
        self.supervisor_lock = self.root / "supervisor.lock"
        self._status = self.root / "status.json"

    def create(self) -> None:
        """Create the services' folders, readable only by their owner."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.root.exists() and self.root.stat().st_uid != os.geteuid():
            raise UnavailableError(
                f"{self.home} belongs to another user (uid {self.root.stat().st_uid}). "
                "Run the command as that user, or set ONCALL_HOME to a folder of your own."
            )
        for path in (self.root, self.logs, self.requests):
            path.mkdir(mode=0o700, exist_ok=True)

    @property
    def tag(self) -> str:
        """An id for this data folder, put in its servers' command lines so they can be found."""
        stat = self.root.stat()
        return "oncall-" + hashlib.sha256(f"{stat.st_dev}:{stat.st_ino}".encode()).hexdigest()[:16]

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    @contextmanager
    def gate(self) -> Iterator[None]:
        """Hold the file lock that lets only one process at a time start or stop the servers."""
        descriptor = lock(self.root / "gate.lock", fcntl.LOCK_EX)
        try:
            yield
        finally:
            os.close(descriptor)

    def status(self) -> Status:
        fields = read_json(self._status) or {"run": ""}
        for name in fields.keys() & {"postgres", "hindsight"}:
            fields[name] = ServiceStatus(**fields[name])
        return Status(**fields)

    def publish(self, status: Status) -> None:
        """Write the embedded servers' status to a file, for other processes to read."""
        write_json(self._status, asdict(status))


def lock(path: Path, mode: int) -> int:
    """Lock `path` until the returned descriptor is closed."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def is_locked(path: Path, mode: int = fcntl.LOCK_EX) -> bool:
    """Whether an existing `flock` on `path` would block taking one of this `mode`."""
    try:
        os.close(lock(path, mode | fcntl.LOCK_NB))
    except BlockingIOError:
        return True
    return False


def read_json(path: Path) -> dict[str, Any] | None:
    """Read a JSON object, or return None if the file is missing or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return value if isinstance(value, dict) else None


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path` as JSON, atomically, readable only by the file's owner."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".draft")
    try:
        with os.fdopen(descriptor, "w") as file:
            json.dump(value, file, indent=2)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
