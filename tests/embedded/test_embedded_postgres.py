"""The embedded Postgres and its supervisor. Hindsight is left out, as it is slow to start."""

import os
import stat

import psutil
import psycopg
import pytest

from oncall_memory.embedded import logs
from oncall_memory.embedded.folder import Folder
from oncall_memory.embedded.lease import open_services
from oncall_memory.embedded.processes import inherited_environment, is_alive
from oncall_memory.errors import UnavailableError
from oncall_memory.settings import Settings
from testkit.server import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("embedded") / "a home's $name; ünusual")


def postgres(folder):
    return open_services(Settings(home=folder.home), lambda _: None, hindsight=False)


def ask(endpoints, query):
    with psycopg.connect(endpoints.database_url, autocommit=True) as connection:
        return connection.execute(query).fetchone()[0]


def process_of(folder):
    return psutil.Process(folder.status().postgres.pid)


def test_it_is_durable_and_private(folder):
    with postgres(folder) as endpoints:
        for setting in ("fsync", "synchronous_commit", "full_page_writes"):
            assert ask(endpoints, f"SHOW {setting}") == "on"
        assert ask(endpoints, "SHOW listen_addresses") == "127.0.0.1"
        assert ask(endpoints, "SHOW unix_socket_directories") == ""
        assert process_of(folder).uids().effective != 0
        for role in ("oncall", "hindsight"):
            with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
                psycopg.connect(endpoints.database_url, user=role, password=role)
        assert stat.S_IMODE(folder.credentials.stat().st_mode) == 0o600
        assert stat.S_IMODE(folder.home.stat().st_mode) == 0o700


def test_commands_share_it_and_the_last_one_stops_it(folder):
    with postgres(folder) as first:
        server = process_of(folder)
        with postgres(folder) as second:
            assert second.database_url == first.database_url
            assert process_of(folder) == server
        assert ask(first, "SELECT 1") == 1
    assert not is_alive(server)


@pytest.mark.parametrize("victim", ["postgres", "supervisor"])
def test_a_killed_process_is_replaced_at_the_same_address(folder, victim):
    with postgres(folder) as endpoints:
        with psycopg.connect(endpoints.database_url, autocommit=True) as connection:
            connection.execute(f"CREATE TABLE after_{victim} AS SELECT 7 AS kept")
        old = process_of(folder)
        assert "supervisor" in " ".join(old.parent().cmdline()), "not our supervisor"
        (old if victim == "postgres" else old.parent()).kill()

        def replaced():
            status = folder.status().postgres
            return status.state == "ready" and status.pid != old.pid

        wait_until(replaced, "Postgres is back")
        assert ask(endpoints, f"SELECT kept FROM after_{victim}") == 7


def test_it_starts_after_a_reboot_reused_its_pid_and_with_its_passwords_lost(folder):
    with postgres(folder) as before:
        pid_file = (folder.database / "postmaster.pid").read_text().splitlines()
    (folder.database / "postmaster.pid").write_text("\n".join([str(os.getpid()), *pid_file[1:]]))
    folder.credentials.unlink()
    with postgres(folder) as after:
        assert after.database_url != before.database_url
        assert ask(after, "SELECT 1") == 1


def test_a_failure_to_start_gives_the_reason_and_the_log(folder):
    with postgres(folder):
        configuration = folder.database / "postgresql.conf"
    original = configuration.read_text()
    configuration.write_text(original + "shared_buffers = plenty\n")
    try:
        with pytest.raises(UnavailableError, match=r"contains errors.*postgres\.log"):
            postgres(folder).__enter__()
    finally:
        configuration.write_text(original)


def test_a_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(UnavailableError, match=r"Cannot use .*notes as ONCALL_HOME"):
        postgres(Folder(tmp_path / "notes")).__enter__()


def test_the_services_inherit_no_keys_or_foreign_settings(monkeypatch):
    foreign = ("GROQ_API_KEY", "HINDSIGHT_API_HOST", "PGPORT")
    for name in (*foreign, "HF_HOME"):
        monkeypatch.setenv(name, "x")
    assert inherited_environment().keys() & {*foreign, "HF_HOME"} == {"HF_HOME"}


def test_a_reason_from_a_log_holds_no_password(tmp_path):
    log = tmp_path / "service.log"
    log.write_text("starting\n\x1b[31mOSError: no route to postgresql://u:hunter2@db/x\nbye\n")
    assert logs.reason(log) == "OSError: no route to postgresql://u:***@db/x"
