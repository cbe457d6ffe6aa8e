"""`oncall serve` with embedded services of its own. Three Hindsights start, so tests share them."""

import json
import shutil
import signal
from contextlib import suppress

import httpx
import psutil
import pytest

from oncall_memory.embedded.access import read_access
from oncall_memory.embedded.folder import Folder
from oncall_memory.embedded.processes import is_alive
from testkit.server import PROGRAM, Oncall, wait_until
from tests.support.ordinary_user import ordinary_oncall

pytestmark = pytest.mark.slow

SEEN = {"title": "Invoice renderer runs out of file descriptors", "service": "billing"}
RECORD = {**SEEN, "root_cause": "A font cache leaked handles", "fix": "Close each font file"}


def family(server):
    """The server and all that it started."""
    process = psutil.Process(server.process.pid)
    return [process, *process.children(recursive=True)]


def listening(processes):
    addresses = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # a database session that has ended
            addresses |= {c.laddr for c in process.net_connections() if c.status == "LISTEN"}
    return addresses


def pull_the_plug(server):
    """Freeze first, so that nothing sees another die and shuts down in good order."""
    processes = family(server)
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
    wait_until(lambda: not any(map(is_alive, processes)), "all are dead")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """As whoever runs the tests (root, in CI): a home that was killed and started again."""
    oncall = Oncall(tmp_path_factory.mktemp("lifecycle"), program=PROGRAM)
    with oncall.serve() as server:
        server.client.post("/api/incidents/resolve", json=RECORD).raise_for_status()
        pull_the_plug(server)
    with oncall.serve() as server:
        yield oncall, server


def test_an_acknowledged_write_survives_kill_9(first):
    oncall, server = first
    found = server.client.post("/api/precedents", json=SEEN).json()
    assert found["recalled_by"] == "hindsight"
    assert found["precedents"][0]["root_cause"] == RECORD["root_cause"]
    assert "automatic recovery" in Folder(oncall.home).log("postgres").read_text()


def test_it_shows_progress_and_where_to_go(first):
    _, server = first
    assert "Starting Postgres" in server.output()
    assert server.url in server.output()


def test_hindsight_listens_on_loopback_and_wants_its_key(first):
    oncall, server = first
    folder = Folder(oncall.home)
    access = read_access(folder)
    hindsight = psutil.Process(folder.status().hindsight.pid)
    assert listening([hindsight]) == {("127.0.0.1", access.hindsight_port)}
    assert [address.ip for address in listening(family(server)[:1])] == ["127.0.0.1"]
    banks = httpx.get(f"{access.hindsight_url}/v1/default/banks", trust_env=False)
    assert banks.status_code == 401
    shown = server.output() + " ".join(hindsight.cmdline())
    assert not any(secret in shown for secret in vars(access.credentials).values())


def test_a_command_uses_the_running_services_and_leaves_them_running(first):
    oncall, server = first
    before = Folder(oncall.home).status()
    diagnosis = oncall.json("diagnose", "-", input=json.dumps(SEEN))
    assert diagnosis["recalled_by"] == "hindsight"
    assert diagnosis["precedents"][0]["grade"] == "direct_match"
    assert Folder(oncall.home).status() == before
    assert server.health()["ready"]


def test_an_ordinary_user_runs_a_second_home_beside_it_and_all_stops_on_exit(first):
    theirs = Folder(first[0].home)
    with ordinary_oncall() as oncall:
        ours = Folder(oncall.home)
        assert oncall.run("export").stdout == ""  # creates the home, with no server running
        shutil.copytree(theirs.embedding_model, ours.embedding_model)  # saves a download
        with oncall.serve() as server:
            processes = family(server)
            status = ours.status()
            assert {status.postgres.pid, status.hindsight.pid} <= {p.pid for p in processes}
            assert processes[0].uids().effective != 0
            assert server.client.post("/api/precedents", json=SEEN).json()["precedents"] == []
            assert server.client.post("/api/incidents/resolve", json=RECORD).json()["indexed"]
            secrets = [vars(read_access(home).credentials).values() for home in (ours, theirs)]
            assert len({*secrets[0], *secrets[1]}) == 6

            assert server.stop(signal.SIGINT) == 0
            assert "Traceback" not in server.output()
            services = [p for p in processes if p.pid != status.supervisor_pid]
            assert not any(map(is_alive, services))
            wait_until(lambda: not any(map(is_alive, processes)), "the supervisor has gone")
    assert first[1].health()["ready"]


def test_the_services_stop_when_only_the_server_is_killed(first):
    _, server = first
    processes = family(server)
    assert len(processes) > 3
    server.stop(signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, processes)), "the services have stopped")
