"""The embedded Postgres: one server, with a database for the ledger and one for Hindsight.

Postgres refuses to run as root, so root runs it as `nobody`, with no capabilities. That user
cannot walk down to the data folder. The process is put there before it gives up root, and then
calls the folder /proc/self/cwd, which needs no permission on its parents.
"""

import hashlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from oncall_memory.embedded import logs, processes, programs
from oncall_memory.embedded.access import LOOPBACK, Access
from oncall_memory.embedded.folder import Folder
from oncall_memory.errors import UnavailableError

_OWN_FOLDER = "/proc/self/cwd"
_FAST_SHUTDOWN = signal.SIGINT

# Written once to postgresql.conf, where an operator may change them.
_DEFAULTS = {
    "max_connections": "200",
    "max_locks_per_transaction": "256",  # Hindsight keeps indexes for each bank
    "jit": "off",
}
# Given on the command line, which overrides every file.
_FIXED = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "fsync": "on",
    "synchronous_commit": "on",
    "full_page_writes": "on",
    # A failed statement, or its detail, would copy passwords or incident text to the log.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


class Postgres:
    """Creates, starts, health-checks and stops the embedded Postgres server."""

    name = "Postgres"

    def __init__(self, folder: Folder, access: Access) -> None:
        self.log = folder.log("postgres")
        self._folder = folder
        self._access = access
        self._data = folder.database
        self._programs: Path | None = None

    def activity(self) -> str:
        return "Starting Postgres" if self._data.exists() else "Creating the database"

    def start(self) -> subprocess.Popen[bytes]:
        end_postgres(self._folder)
        if self._programs is None or not (self._programs / "bin" / "postgres").exists():
            programs.remove_temporary(self._folder)
            self._programs = programs.install(self._folder)
        if not self._data.exists():
            self._create()
        _give_to_postgres(self._data)
        self._clear_pid_file()
        self._set_passwords()
        port = {"port": str(self._access.postgres_port)}
        command = [str(self._program("postgres")), *self._flags(self._data), *_settings(port)]
        return processes.spawn(command, self.log, _FAST_SHUTDOWN, **self._options(self._data))

    def is_ready(self) -> bool:
        # Postgres writes its state to the last line of this file; pg_ctl reads it there too.
        return self._pid_file()[7:8] == ["ready"]

    def stop(self) -> None:
        end_postgres(self._folder)

    def _create(self) -> None:
        """Create the Postgres cluster in a temporary folder, then move it into place."""
        for abandoned in self._folder.root.glob("new-database-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="new-database-", dir=self._folder.root))
        _give_to_postgres(draft)
        self._run(
            draft,
            "initdb",
            *("--pgdata", _path_for_postgres(draft), "--username=oncall", "--auth=reject"),
            # The built-in locale sorts the same after an upgrade of the system's C library.
            *("--encoding=UTF8", "--locale=C", "--locale-provider=builtin"),
            *("--builtin-locale=C.UTF-8", "--no-instructions", *_settings(_DEFAULTS)),
        )
        (draft / "pg_hba.conf").write_text(f"host all all {LOOPBACK}/32 scram-sha-256\n")
        self._sql(
            draft,
            "postgres",
            "CREATE DATABASE oncall",
            "CREATE ROLE hindsight LOGIN",
            "CREATE DATABASE hindsight OWNER hindsight",
        )
        self._sql(draft, "hindsight", "CREATE EXTENSION vector", "CREATE EXTENSION pg_trgm")
        self._run(draft, "initdb", "--sync-only", "--pgdata", _path_for_postgres(draft))
        draft.rename(self._data)

    def _set_passwords(self) -> None:
        """Set the database roles' passwords to those in credentials.json, if they changed."""
        credentials = self._access.credentials
        statements = (
            f"ALTER ROLE oncall PASSWORD '{credentials.oncall_password}'",
            f"ALTER ROLE hindsight PASSWORD '{credentials.hindsight_password}'",
        )
        fingerprint = hashlib.sha256("".join(statements).encode()).hexdigest().encode()
        applied = self._data / "oncall_passwords.sha256"
        if not applied.exists() or applied.read_bytes() != fingerprint:
            self._sql(self._data, "postgres", *statements)
            applied.write_bytes(fingerprint)
            _give_to_postgres(applied)

    def _clear_pid_file(self) -> None:
        """Delete a stale postmaster.pid, which stops Postgres if another process has its pid."""
        with suppress(psutil.NoSuchProcess, IndexError, ValueError):
            process = psutil.Process(abs(int(self._pid_file()[0])))
            if processes.is_alive(process) and process.name() == "postgres":
                try:
                    started_by_hand = self._data.samefile(process.cwd())
                except (psutil.AccessDenied, OSError):
                    started_by_hand = False  # Postgres's shared-memory check still guards this
                if started_by_hand:
                    raise UnavailableError(f"process {process.pid} is already using {self._data}")
        (self._data / "postmaster.pid").unlink(missing_ok=True)

    def _pid_file(self) -> list[str]:
        try:
            text = (self._data / "postmaster.pid").read_text(errors="replace")
        except FileNotFoundError:
            return []
        return [line.strip() for line in text.splitlines()]

    def _sql(self, data: Path, database: str, *statements: str) -> None:
        """Run SQL statements in Postgres's single-user mode, on the cluster in `data`."""
        flags = (*self._flags(data), *_settings({"exit_on_error": "on"}))
        self._run(data, "postgres", "--single", *flags, database, text="\n".join(statements))

    def _run(self, data: Path, program: str, *arguments: str, text: str = "") -> None:
        since = logs.size(self.log)
        with logs.open_log(self.log) as log:
            code = subprocess.run(
                [self._program(program), *arguments],
                input=f"{text}\n".encode(),
                stdout=subprocess.DEVNULL,
                stderr=log,
                **self._options(data),
            ).returncode
        if code:
            raise UnavailableError(logs.reason(self.log, since) or f"{program} exited with {code}")

    def _program(self, name: str) -> Path:
        assert self._programs is not None
        return self._programs / "bin" / name

    def _flags(self, data: Path) -> list[str]:
        return [
            "-D",
            _path_for_postgres(data),
            *_settings({**_FIXED, "cluster_name": self._folder.tag}),
        ]

    def _options(self, data: Path) -> dict[str, Any]:
        """Return the folder, environment and user with which to run a Postgres program."""
        libraries = [f"{self._programs}/lib", *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        environment = {"LD_LIBRARY_PATH": ":".join(libraries), "LC_ALL": "C", "TZ": "UTC"}
        options: dict[str, Any] = {"cwd": data, "env": {"PATH": os.defpath, **environment}}
        if account := _postgres_account():
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        return options


def end_postgres(folder: Folder) -> None:
    """Stop the data folder's embedded Postgres server, and any orphaned worker processes."""
    tag = folder.tag
    owners = {os.geteuid()}
    if folder.database.exists():
        owners.add(folder.database.stat().st_uid)

    def is_server(command: list[str]) -> bool:
        return f"cluster_name={tag}" in command and Path(command[0]).name == "postgres"

    def is_worker(command: list[str]) -> bool:
        return " ".join(command).startswith(f"postgres: {tag}: ")

    processes.end(processes.find(is_server, owners), _FAST_SHUTDOWN, timeout=60)
    processes.end(processes.find(is_worker, owners), signal.SIGQUIT, timeout=5)


def _settings(values: dict[str, str]) -> list[str]:
    return [part for name, value in values.items() for part in ("-c", f"{name}={value}")]


def _postgres_account() -> pwd.struct_passwd | None:
    """Return `nobody` when root runs this, or None if Postgres can run as the current user."""
    if os.geteuid() != 0:
        return None
    with suppress(KeyError):
        if Path(_OWN_FOLDER).exists():
            return pwd.getpwnam("nobody")
    raise UnavailableError("as root it needs /proc and the user nobody. Run as an ordinary user")


def _path_for_postgres(data: Path) -> str:
    return _OWN_FOLDER if _postgres_account() else str(data)


def _give_to_postgres(path: Path) -> None:
    """Set the owner and permissions of `path` to those that Postgres requires."""
    account = _postgres_account()
    if account and path.stat().st_uid != account.pw_uid:
        try:
            for item in (*path.rglob("*"), path):
                os.chown(item, account.pw_uid, account.pw_gid, follow_symlinks=False)
        except OSError as error:
            raise UnavailableError(
                f"root may not give {path} to the user nobody here ({error.strerror}). "
                "Run as an ordinary user"
            ) from error
    path.chmod(0o700 if path.is_dir() else 0o600)
