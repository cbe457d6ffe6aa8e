"""Syncing with nobody asking, reporting a connector that has stopped, and the commands."""

import json
from datetime import timedelta

import pytest
from sqlalchemy import update

from oncall_memory.connectors.models import ConnectorConfig
from oncall_memory.connectors.tables import connectors
from oncall_memory.doctor import examine
from oncall_memory.errors import InputError
from oncall_memory.records.models import validate
from testkit.histories import POOL
from testkit.server import eventually
from tests.support.api import POOL_CAUSE
from tests.support.sources import VARIABLE, postmortem

DISK = postmortem("Search is stale", "2025-05-06", "The indexer's disk filled up with old logs.")
LINK = "https://git.example.com/ops/blob/{branch}/{path}"


async def pass_time(app, minutes):
    earlier = {
        name: connectors.c[name] - timedelta(minutes=minutes)
        for name in ("added_at", "due_at", "succeeded_at")
    }
    async with app.database.transaction() as connection:
        await connection.execute(update(connectors).values(earlier))


async def test_a_pushed_postmortem_is_cited_after_one_interval(api, repository):
    async def holds(count):
        return len(await api.oncall.ledger.all()) == count

    async def has_run():
        return (await api.read("/api/connectors/team"))["last_run"]

    repository.commit({"disk.md": DISK})
    config = {"name": "team", "kind": "git", "url": str(repository.folder), "link": LINK}
    await api.send_json("/api/connectors", config)
    await eventually(has_run, "the first sync has run")
    seen = f"\n## Symptoms\n\n{POOL['description']}\n"
    text = postmortem(POOL["title"], "2025-03-04", POOL_CAUSE, seen)
    repository.commit({"pm/pool.md": f"---\nservice: {POOL['service']}\n---\n{text}"})
    assert await holds(1)
    await pass_time(api.oncall, 15)
    await eventually(lambda: holds(2), "the next sync has run")

    answer = await api.analyze()
    first = answer["precedents"][0]
    assert answer["recommendation"]["citations"] == [first["id"]]
    assert first["source_url"] == "https://git.example.com/ops/blob/main/pm/pool.md"


async def test_doctor_and_the_metrics_report_a_stale_connector(team, repository):
    async def report():
        checks = examine(team.oncall.settings, lambda _: None)
        check = await anext(check async for check in checks if check.part == "connector")
        await checks.aclose()
        return check, (await team.get("/metrics")).text

    repository.commit({"disk.md": DISK})
    await team.connect(kind="git", url=str(repository.folder), branch="main")
    await team.sync()
    check, metrics = await report()
    assert check.state == "ok" and 'oncall_connector_stale{connector="team"} 0.0' in metrics

    repository.git("branch", "--move", "trunk")
    await pass_time(team.oncall, 46)
    await team.sync()
    check, metrics = await report()
    assert (check.state, check.advice) == ("failed", "The repository has no branch main.")
    assert 'oncall_connector_stale{connector="team"} 1.0' in metrics


def test_a_token_is_not_sent_in_the_clear():
    config = {"name": "a", "kind": "git", "url": "http://git.example/ops", "token_env": VARIABLE}
    with pytest.raises(InputError, match="only to an https"):
        validate(ConnectorConfig, config)


def test_the_commands(ledger_settings, command, repository):
    repository.commit({"disk.md": DISK})
    added = command("connector", "add", "team", "--git", str(repository.folder)).stdout
    assert "Search is stale (2025-05-06)" in added and "Every viewer here can read" in added
    assert "1 new. Read 1 of 1." in command("connector", "sync").stdout
    [listed] = json.loads(command("connector", "list", "--json").stdout)
    assert listed["last_run"]["created"] == 1
    assert "Its records stay" in command("connector", "remove", "team").stdout
