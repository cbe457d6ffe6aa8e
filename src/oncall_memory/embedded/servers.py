"""How a running server tells its owner's commands where it is: a file that only they can read."""

import fcntl
import hashlib
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from oncall_memory.embedded.folder import is_locked, lock, read_json, write_json
from oncall_memory.settings import Settings

_LEDGER = "ONCALL_DATABASE_URL"
# These change no answer, or are compared in another way.
_IGNORED = (
    "ONCALL_HOME",
    "ONCALL_DEMO",
    "ONCALL_URL",
    "ONCALL_TOKEN",
    "ONCALL_LOG",
    "ONCALL_DEBUG",
)


@dataclass(frozen=True)
class Server:
    """A running OnCall Memory server's URL, access token and model name."""

    url: str
    token: str = field(repr=False)
    model: str = "none"  # also where it is not known

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


@contextmanager
def announcing(settings: Settings, server: Server, port: int) -> Iterator[None]:
    """Keep the server's address in a locked file during the block, for CLI commands to find."""
    path = _folder(settings) / f"{port}.json"
    with ExitStack() as stack:
        with suppress(OSError):  # on a Postgres of its own, a server needs no writable home
            for folder in (settings.home, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_json(path, {"server": asdict(server), "settings": _digests(settings)})
            stack.callback(os.close, lock(path, fcntl.LOCK_EX))
            stack.callback(path.unlink, missing_ok=True)
        yield


def running_server(settings: Settings) -> Server | None:
    """Find a running local OnCall Memory server with the same data folder and settings."""
    asked = _digests(settings)
    for path in sorted(_folder(settings).glob("*.json")):
        found = read_json(path)
        # A shared lock, so that two commands that look at once do not take each other for a server.
        if found and asked.items() <= found["settings"].items() and is_locked(path, fcntl.LOCK_SH):
            return Server(**found["server"])
    return None


def _folder(settings: Settings) -> Path:
    """Return the folder in which this machine's running servers record their addresses."""
    return settings.home / "servers" / socket.gethostname()


def _digests(settings: Settings) -> dict[str, str]:
    """Hash each ONCALL_* setting, so processes can compare settings without storing secrets."""
    given = {
        name: value
        for name, value in os.environ.items()
        if value and name.startswith(("ONCALL_", "GROQ_API_KEY")) and not name.startswith(_IGNORED)
    }
    values = {_LEDGER: "embedded", **given, "demo": str(settings.demo)}
    return {name: hashlib.sha256(os.fsencode(value)).hexdigest() for name, value in values.items()}
