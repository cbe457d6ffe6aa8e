"""Where the embedded services listen, and the generated secrets that open them."""

import secrets
import socket
from collections.abc import Container
from dataclasses import asdict, dataclass, field, fields

from oncall_memory.embedded.folder import Folder, read_json, write_json
from oncall_memory.errors import UnavailableError

LOOPBACK = "127.0.0.1"
# Below the range that kernels give to outgoing connections, one of which could otherwise take
# a port while its service restarts.
_PORTS = range(20_000, 32_000)


def _secret() -> str:
    return secrets.token_hex(24)


@dataclass(frozen=True, repr=False)
class ServiceSecrets:
    """The generated passwords and API key of the embedded Postgres and Hindsight."""

    oncall_password: str = field(default_factory=_secret)
    hindsight_password: str = field(default_factory=_secret)
    hindsight_key: str = field(default_factory=_secret)


@dataclass(frozen=True)
class Access:
    """The ports and secrets for connecting to the embedded Postgres and Hindsight."""

    postgres_port: int
    hindsight_port: int
    credentials: ServiceSecrets

    @property
    def database_url(self) -> str:
        return self._database_url("oncall", self.credentials.oncall_password)

    @property
    def hindsight_database_url(self) -> str:
        return self._database_url("hindsight", self.credentials.hindsight_password)

    @property
    def hindsight_url(self) -> str:
        return f"http://{LOOPBACK}:{self.hindsight_port}"

    def _database_url(self, role: str, password: str) -> str:
        return f"postgresql://{role}:{password}@{LOOPBACK}:{self.postgres_port}/{role}"


def read_access(folder: Folder) -> Access:
    """Read the embedded servers' ports and secrets from the data folder."""
    ports, credentials = read_json(folder.ports), read_json(folder.credentials)
    if not ports or not credentials:
        raise UnavailableError(
            f"Files in {folder.root} were removed while in use. "
            "Stop every oncall command on this home, then try again."
        )
    return Access(ports["postgres"], ports["hindsight"], ServiceSecrets(**credentials))


def prepare_access(folder: Folder, *, keep_ports: bool) -> None:
    """Choose ports and secrets for the embedded servers, and save them in the data folder.

    Saved ports are reused if they are free. `keep_ports` reuses them regardless, for when running
    commands already know them.
    """
    stored = read_json(folder.credentials) or {}
    if stored.keys() != {item.name for item in fields(ServiceSecrets)}:
        write_json(folder.credentials, asdict(ServiceSecrets()))
    folder.credentials.chmod(0o600)

    previous = read_json(folder.ports) or {}
    ports: dict[str, int] = {}
    for name in ("postgres", "hindsight"):
        port = previous.get(name)
        if not isinstance(port, int) or not (keep_ports or _is_free(port)):
            port = free_port(avoid=[*previous.values(), *ports.values()])
        ports[name] = port
    write_json(folder.ports, ports)


def free_port(avoid: Container[int] = ()) -> int:
    for _ in range(200):
        port = secrets.choice(_PORTS)
        if port not in avoid and _is_free(port):
            return port
    raise UnavailableError(f"No free port on {LOOPBACK} from {_PORTS.start} to {_PORTS.stop}.")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except (OSError, OverflowError):
            return False
    return True
