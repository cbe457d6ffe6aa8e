"""Creates temporary Hindsight indexes ("banks") for evaluations, and deletes abandoned ones.

Several data folders may share a Hindsight server, so an index's name says which made it and when.
That folder detects abandonment by a file lock. Any other waits for `LIFETIME`.
"""

import hashlib
import re
import socket
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from oncall_memory.errors import UnavailableError
from oncall_memory.retrieval.hindsight import HindsightMemory, HindsightServer
from oncall_memory.settings import Settings

LIFETIME = 2 * 24 * 3600  # seconds

_NAME = re.compile(r"oncall-run-(?P<home>[0-9a-f]{12})-(?P<made>[0-9]{10})-[0-9a-f]{8}")


@dataclass(frozen=True)
class Bank:
    """A temporary Hindsight index for one replay or trial, and when it was created."""

    memory: HindsightMemory
    made: float

    @property
    def expiring(self) -> bool:
        """Whether this temporary index should be replaced, before it is deleted as abandoned."""
        return time.time() - self.made > LIFETIME / 2


class Banks:
    """Creates temporary Hindsight indexes for replays and trials, and deletes abandoned ones."""

    def __init__(self, server: HindsightServer, settings: Settings) -> None:
        self._server = server
        self._settings = settings
        self._locks = settings.home / "run-banks"
        self._locks.mkdir(parents=True, exist_ok=True)
        self._home = _identity(self._locks)

    @asynccontextmanager
    async def fresh(self) -> AsyncIterator[Bank]:
        """Yield a new, empty Hindsight index, and delete it on exit (or later, by `sweep`)."""
        made = time.time()
        name = f"oncall-run-{self._home}-{int(made):010}-{uuid.uuid4().hex[:8]}"
        with self._lock(name):
            try:
                yield Bank(self._server.bank(name, strategies=self._settings.strategies), made)
            finally:
                with suppress(UnavailableError):
                    await self._delete(name)

    async def sweep(self) -> None:
        """Delete the temporary Hindsight indexes and lock files that dead processes left."""
        for name in set(await self._server.banks()) - {self._settings.bank}:
            if (parts := _NAME.fullmatch(name)) and parts["home"] == self._home:
                with suppress(Timeout), self._lock(name):
                    await self._delete(name)
            elif _expired(name):
                await self._delete(name)
        for path in self._locks.glob("*.lock"):
            if _expired(path.stem):
                path.unlink(missing_ok=True)

    def _lock(self, name: str) -> FileLock:
        return FileLock(self._locks / f"{name}.lock", timeout=0)

    async def _delete(self, name: str) -> None:
        await self._server.delete_bank(name)
        (self._locks / f"{name}.lock").unlink(missing_ok=True)


def _expired(name: str) -> bool:
    parts = _NAME.fullmatch(name)
    return parts is not None and time.time() - int(parts["made"]) > LIFETIME


def _identity(locks: Path) -> str:
    """Return a stable id for the data folder. A copy, or one on another host, gets another."""
    token = locks / "home-id"
    with FileLock(locks / "home-id.guard"):
        if not token.exists():
            token.write_text(uuid.uuid4().hex)
        parts = (token.read_text(), socket.gethostname(), str(locks))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
