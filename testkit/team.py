"""The layout of compose.yaml as plain processes on loopback, each with the file's own command."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil
import yaml

from oncall_memory.embedded.access import free_port
from oncall_memory.embedded.folder import Folder
from oncall_memory.embedded.lease import open_services
from oncall_memory.settings import Settings
from testkit.server import PROGRAM, Oncall, wait_until

COMPOSE = Path(__file__).resolve().parents[1] / "compose.yaml"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]
TOKEN, KEY = "team-token-3f9a", "hindsight-key-7c1d"


class Team:
    """A process is named after its service, with a number if there are several: `worker-2`."""

    def __init__(self, folder, database_url, env):
        self.folder = folder
        self.processes = {}
        self._ports = {"hindsight": free_port()}
        ours = {
            "ONCALL_TOKEN": TOKEN,
            "ONCALL_DATABASE_URL": database_url,
            "ONCALL_HINDSIGHT_URL": self.url("hindsight"),
            "ONCALL_HINDSIGHT_KEY": KEY,
            "ONCALL_PUBLIC_URL": self.url("app"),
            "ONCALL_ALLOWED_HOSTS": "app",
            "OLLAMA_BASE_URL": "",
        }
        self.env = {**SERVICES["app"]["environment"], **ours, **env}
        assert not any("${" in value for value in self.env.values())

    def url(self, name):
        return f"http://127.0.0.1:{self._ports.setdefault(name, free_port())}"

    def client(self, name="app"):
        headers = {"Authorization": f"Bearer {KEY if name == 'hindsight' else TOKEN}"}
        return httpx.Client(base_url=self.url(name), headers=headers, timeout=120, trust_env=False)

    def oncall(self, name="app"):
        # Hindsight's own process id is needed, to freeze it and to measure it.
        program = PROGRAM if name == "hindsight" else None
        return Oncall(self.folder / name.partition("-")[0], self.env, program)

    def output(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def start(self, name, *more):
        command = [self._here(name, part) for part in SERVICES[name.partition("-")[0]]["command"]]
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = self.oncall(name).start(*command, *more, stdout=log, stderr=log)

    def wait_until_healthy(self, name):
        """By the file's own health check."""
        _, program, *rest = SERVICES[name.partition("-")[0]]["healthcheck"]["test"]
        rest = [self._here(name, part) for part in rest]

        def healthy():
            assert self.processes[name].poll() is None, self.output(name)
            if program == "oncall":
                return "Working" in self.output(name) and self.oncall(name).run(*rest)
            with socket.socket() as probe:  # far cheaper than the check, which starts a Python
                if probe.connect_ex(("127.0.0.1", self._ports[name])):
                    return False
            return subprocess.run([sys.executable, *rest], capture_output=True).returncode == 0

        wait_until(healthy, f"{name} is healthy", timeout=500)

    def kill(self, name):
        """Postgres is brought back by its supervisor, as Compose would."""
        if name == "postgres":
            server = psutil.Process(Folder(self.folder / "postgres").status().postgres.pid)
            assert psutil.Process() in server.parents()
            server.kill()
        else:
            self.processes[name].kill()
            self.processes.pop(name).wait()

    def stop(self):
        for name in list(self.processes):
            self.kill(name)

    def _here(self, name, part):
        port = self.url(name).rpartition(":")[2]
        return part.replace("0.0.0.0", "127.0.0.1").replace("8000", port).replace("8888", port)


@contextmanager
def open_team(folder, names=("hindsight", "app", "worker"), env=None):
    with ExitStack() as stack:
        settings = Settings(home=folder / "postgres", database_url=None, hindsight_url=None)
        endpoints = stack.enter_context(open_services(settings, lambda _: None, hindsight=False))
        team = Team(folder, endpoints.database_url, env or {})
        stack.callback(team.stop)
        for name in names:
            team.start(name)
        for name in names:
            team.wait_until_healthy(name)
        yield team
