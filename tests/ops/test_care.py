"""Backups, the doctor, the shared rate limit, and a database in trouble."""

import asyncio
import json
from datetime import timedelta

import psycopg
import pytest
from psycopg import sql
from sqlalchemy import make_url

from oncall_memory.db.database import Database
from oncall_memory.doctor import examine
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.llm.rate_limit import RateLimit
from oncall_memory.settings import Settings
from testkit.alerts import ALERTMANAGER, group
from testkit.server import eventually, wait_until
from tests.support.api import POOL, POOL_RESOLVED, open_api


def test_a_backup_restores_everything_under_a_running_server(oncall, command, tmp_path):
    def run(*arguments):
        return command.json(*arguments, env=oncall.env)

    with oncall.serve() as server:
        client = server.client
        client.post("/api/incidents/resolve", json=POOL_RESOLVED | {"logs": "tab\t\\N\nline"})
        client.post(ALERTMANAGER, json=group())
        wait_until(lambda: '"diagnosis"' in client.get("/api/export").text, "it is diagnosed")
        link = client.post("/api/incidents/analyze", json=POOL).json()["id"]
        before = command("export", env=oncall.env).stdout
        assert run("backup", "ledger.zip")["incidents"] == 2
        client.delete("/api/incidents/INC-1")
        client.post("/api/incidents/resolve", json=POOL | {"id": "INC-2"})

        whole = (tmp_path / "ledger.zip").read_bytes()
        at = whole.index(b"incidents.copy") + 60
        (tmp_path / "damaged.zip").write_bytes(whole[:at] + b"damage" + whole[at + 6 :])
        with pytest.raises(InputError, match="damaged"):
            run("restore", "damaged.zip", "--replace")
        with pytest.raises(ConflictError, match="--replace"):
            run("restore", "ledger.zip")
        assert client.get("/api/incidents/INC-2").is_success

        assert run("restore", "ledger.zip", "--replace") == {"incidents": 2, "pending": 0}
        assert command("export", env=oncall.env).stdout == before
        assert client.get(f"/api/diagnoses/{link}").is_success
        found = client.post("/api/precedents", json=POOL).json()
        assert [precedent["id"] for precedent in found["precedents"]] == ["INC-1"]
        wait_until(lambda: server.health()["memory"]["index"]["indexed"] == 1, "it is indexed")


def test_the_doctor_says_what_is_wrong_and_what_to_do(with_model, command, no_real_provider):
    def states(**env):
        result = command("doctor", "--json", env=env, exit_codes=(0, 1))
        checks = json.loads(result.stdout)["checks"]
        assert result.exit_code == any(check["state"] == "failed" for check in checks)
        assert all(check["advice"] for check in checks if check["state"] != "ok")
        return {check["part"]: check["state"] for check in checks if check["state"] != "ok"}

    command("resolve", "--title", "Down")
    assert states() == {}
    down = {"ONCALL_HINDSIGHT_URL": no_real_provider, "ONCALL_MODEL_BASE_URL": no_real_provider}
    assert states(**down) == {"hindsight": "failed", "model": "failed"}
    command("resolve", "--title", "Down again", env=down)
    assert states() == {"index": "warning"}
    nowhere = no_real_provider.replace("http", "postgresql") + "/oncall"
    assert states(ONCALL_DATABASE_URL=nowhere) == {"database": "failed"}


async def test_a_user_that_may_not_create_schemas_is_told_what_helps(
    database_url, no_real_provider
):
    url = make_url(database_url)
    user = f"{url.database}_user"
    own = url.set(username=user, password="sesame").render_as_string(hide_password=False)
    settings = {"database_url": own, "hindsight_url": no_real_provider}
    with psycopg.connect(url.render_as_string(hide_password=False), autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {user} LOGIN PASSWORD 'sesame'")
        try:
            admin.execute(f"GRANT CREATE ON SCHEMA public TO {user}")
            database, _ = [check async for check in examine(Settings(**settings), print)]
            assert database.state == "failed" and "CREATE SCHEMA dbos" in database.finding

            admin.execute(f"CREATE SCHEMA dbos AUTHORIZATION {user}")
            async with open_api(**settings) as api:
                path = f"/api/incidents/{(await api.send_json(ALERTMANAGER, group()))['id']}"

                async def diagnosed():
                    return (await api.read(path))["episode"]["diagnosis_id"]

                await eventually(diagnosed, "the alert is diagnosed")
        finally:
            admin.execute(f"DROP OWNED BY {user} CASCADE")
            admin.execute(f"DROP ROLE {user}")


@pytest.mark.parametrize(
    "limit", [{"model_requests_per_minute": 3}, {"model_tokens_per_minute": 350}]
)
async def test_the_rate_limit_is_shared_through_the_database(database_url, limit):
    databases = [Database(database_url) for _ in range(3)]
    await databases[0].migrate()
    limits = [RateLimit(each, Settings(**limit), timedelta(hours=1)) for each in databases]
    calls = [asyncio.create_task(one.wait(100)) for one in limits * 3]
    while sum(call.done() for call in calls) < 3:
        await asyncio.sleep(0.05)
    await asyncio.sleep(1)
    assert sum(not call.cancel() for call in calls) == 3
    await asyncio.gather(*calls, return_exceptions=True)
    await RateLimit(databases[0], Settings(**limit), timedelta(seconds=0.1)).wait(100)
    for each in databases:
        await each.aclose()


async def test_with_postgres_down_writes_fail_clearly_and_diagnoses_go_on(api, endpoints):
    await api.resolve()
    await api.precedents()
    name = api.oncall.endpoints.database_url.rpartition("/")[2]
    allow = sql.SQL("ALTER DATABASE {} ALLOW_CONNECTIONS {}")
    with psycopg.connect(endpoints.database_url, autocommit=True) as admin:
        admin.execute(allow.format(sql.Identifier(name), False))
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        for path, body in (("/api/incidents/resolve", POOL), (ALERTMANAGER, group())):
            response = await api.post(path, json=body)
            assert (response.status_code, "Postgres" in response.text) == (503, True)
        found = await api.analyze()
        assert (found["id"], found["recommendation"]["citations"]) == (None, ["INC-1"])
        assert "ledger is down" in " ".join(found["notes"])
        admin.execute(allow.format(sql.Identifier(name), True))
    assert (await api.read("/api/incidents"))["total"] == 1


async def test_with_the_disk_full_writes_fail_clearly(ledger_api):
    api = ledger_api
    with psycopg.connect(api.oncall.endpoints.database_url, autocommit=True) as connection:
        connection.execute(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE disk_full; END $$;"
            "CREATE TRIGGER no_room BEFORE INSERT ON revisions EXECUTE FUNCTION no_room()"
        )
    response = await api.post("/api/incidents/resolve", json=POOL)
    assert (response.status_code, "disk is full" in response.text) == (503, True)
    assert (await api.read("/api/incidents"))["total"] == 0
