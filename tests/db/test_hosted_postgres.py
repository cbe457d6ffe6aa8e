"""The ledger behind a real PgBouncer in transaction mode, and the URLs of hosted databases."""

import asyncio
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import asyncpg
import pytest
from sqlalchemy import make_url, text

from oncall_memory.db.database import Database
from oncall_memory.embedded.access import free_port
from oncall_memory.embedded.standalone import for_asyncpg
from oncall_memory.errors import UnavailableError
from testkit.alerts import ALERTMANAGER, group
from testkit.server import eventually, wait_until
from testkit.services import require_program
from tests.support.api import open_api

_CONFIGURATION = """
[databases]
{url.database} = host={url.host} port={url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder}/users
pool_mode = transaction
server_round_robin = 1
"""


def plain(url):
    return url.render_as_string(hide_password=False)


@pytest.fixture
def pooled_url(service_settings):
    program, port = require_program("pgbouncer"), free_port()
    url = make_url(service_settings.database_url.get_secret_value())
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(_CONFIGURATION.format(url=url, port=port, folder=folder))
        Path(folder, "users").write_text(f'"{url.username}" "{url.password}"')
        # It refuses to run as root, and reads its files before it gives that up.
        user = ["-u", "nobody"] if os.geteuid() == 0 else []

        def listens():
            assert pooler.poll() is None, "pgbouncer exited"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen([program, "-q", *user, settings]) as pooler:
            try:
                wait_until(listens, "PgBouncer listens")
                yield plain(url.set(host="127.0.0.1", port=port))
            finally:
                pooler.kill()


async def test_writes_reads_and_jobs_work_behind_transaction_pooling(pooled_url):
    async with open_api(database_url=pooled_url) as api:

        async def work(worker):
            for turn in range(8):
                await api.resolve(id=f"INC-{worker}-{turn}")
                await api.read(f"/api/incidents/INC-{worker}-{turn}")

        await asyncio.gather(*map(work, range(3)))
        opened = await api.send_json(ALERTMANAGER, group())

        async def diagnosed():
            return (await api.read(f"/api/incidents/{opened['id']}"))["episode"]["diagnosis_id"]

        await eventually(diagnosed, "the alert is diagnosed")

        async def session_timeout():
            async with api.oncall.database.transaction() as connection:
                return await connection.scalar(text("SHOW idle_in_transaction_session_timeout"))

        # The pooler hands out its server connections in turn.
        assert {await session_timeout() for _ in range(40)} == {"0"}

    async with open_api(database_url=pooled_url, demo=True) as demo:
        assert (await demo.read("/api/incidents"))["total"] == 30
    async with open_api(database_url=pooled_url) as api:
        assert (await api.read("/api/incidents", status="resolved"))["total"] == 24


@pytest.mark.parametrize(
    ("wrong", "said"),
    [({"password": "wrong"}, "user or password"), ({"database": "other"}, "no such")],
)
async def test_a_refusal_is_not_called_an_outage(service_settings, pooled_url, wrong, said):
    for url in (service_settings.database_url.get_secret_value(), pooled_url):
        database = Database(plain(make_url(url).set(**wrong)))
        with pytest.raises(UnavailableError, match=said):
            await database.migrate()
        await database.aclose()


async def test_a_hosted_url_serves_the_ledger_and_hindsight(database_url):
    query = {"channel_binding": "prefer", "connect_timeout": "10", "sslmode": "prefer"}
    url = make_url(database_url).update_query_dict(query)
    database = Database(plain(url.set(drivername="postgres")))
    await database.migrate()
    await database.aclose()

    assert "sslmode=prefer" in for_asyncpg(url)
    connection = await asyncpg.connect(for_asyncpg(url))
    assert await connection.fetchval("SELECT count(*) FROM incidents") == 0
    await connection.close()
