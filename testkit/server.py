"""Run the real `oncall` command, and `oncall serve`, as a user would.

The `oncall` fixture has an empty ledger and bank on the session's services. For a wider scope:

    with isolated_oncall(endpoints, folder) as oncall, oncall.serve("--demo") as server:
        server.client.get("/api/health")

`Oncall(folder)` by itself starts embedded services of its own, which is slow.
"""

import asyncio
import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from oncall_memory.embedded.access import free_port
from testkit.services import clean_environment, fresh_variables

PROGRAM = Path(sys.executable).with_name("oncall")


def wait_until(condition, what, timeout=300):
    """Return the condition's first true value. The timeout only keeps a failure from hanging."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return value


async def eventually(condition, what, timeout=120):
    """As `wait_until`, in an event loop. The condition may be a coroutine function."""
    deadline = asyncio.get_running_loop().time() + timeout
    while not (value := await found if asyncio.iscoroutine(found := condition()) else found):
        assert asyncio.get_running_loop().time() < deadline, f"gave up waiting until {what}"
        await asyncio.sleep(0.1)
    return value


@dataclass
class Server:
    url: str
    client: httpx.Client
    process: subprocess.Popen
    log: Path

    def output(self):
        return self.log.read_text(errors="replace")

    def health(self):
        """The health report, or None while the server does not answer."""
        assert self.process.poll() is None, f"oncall serve exited:\n{self.output()}"
        try:
            response = self.client.get("/api/health")
        except httpx.TransportError:
            return None
        return response.json() if response.is_success else None

    def wait_until_ready(self):
        wait_until(lambda: (self.health() or {}).get("ready"), f"it is ready (see {self.log})")

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(120)
        finally:
            self.process.kill()


class Oncall:
    """`env`, here and in each call, adds variables; an empty value leaves a setting unset."""

    program = PROGRAM  # the tests put a quicker one in its place

    def __init__(self, folder, env=None, program=None, user=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / "home"
        self.program = program or self.program
        self.user = user
        self.env = {"ONCALL_HOME": str(self.home), "NO_COLOR": "1", "COLUMNS": "200", **(env or {})}

    def run(self, *arguments, input="", env=None, check=True):
        result = subprocess.run(
            [self.program, *map(str, arguments)],
            input=input,
            capture_output=True,
            text=True,
            **self._options(env),
        )
        if check:
            assert result.returncode == 0, f"exit {result.returncode}:\n{result.stderr}"
        return result

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def start(self, *arguments, env=None, **options):
        """Start a command and return its `Popen`, which the caller must end."""
        command = [self.program, *map(str, arguments)]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, **self._options(env), **options)

    @contextmanager
    def serve(self, *arguments, env=None, ready=True):
        """Yield a `Server` once it is ready or, with `ready=False`, once it answers at all."""
        port = free_port()
        url, log = f"http://127.0.0.1:{port}", self.folder / f"serve-{port}.log"
        token = self._options(env)["env"].get("ONCALL_TOKEN")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with (
            log.open("wb") as output,
            httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client,
        ):
            process = self.start(
                "serve", "--port", port, *arguments, env=env, stdout=output, stderr=output
            )
            server = Server(url, client, process, log)
            try:
                wait_until(server.health, f"it answers (see {log})")
                if ready:
                    server.wait_until_ready()
                yield server
            finally:
                server.stop()

    def _options(self, env):
        options = {"cwd": self.folder, "env": {**clean_environment(), **self.env, **(env or {})}}
        if self.user:
            options |= {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        return options


@contextmanager
def isolated_oncall(endpoints, folder, env=None, template=None):
    with fresh_variables(endpoints, template) as variables:
        yield Oncall(folder, {**variables, **(env or {})})
