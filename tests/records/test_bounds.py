"""Nothing that is stored or sent grows without bound."""

import asyncio
from unittest.mock import AsyncMock

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oncall_memory.errors import ConflictError
from oncall_memory.imports import service as store
from oncall_memory.ops import backup
from oncall_memory.ops.backup import restore_backup, write_backup
from oncall_memory.records.revisions import Change
from oncall_memory.server import create_app
from testkit.server import eventually
from tests.support.api import POOL, open_api
from tests.support.ledger import RESOLVE, all_text, sql

INC = "/api/incidents/INC-1"
LINES = st.lists(st.sampled_from(["a" * 900, "b" * 900, "c", ""]), max_size=8)


@settings(derandomize=True, database=None, deadline=None)
@given(
    LINES,
    LINES,
    st.sampled_from([list, "\n".join, lambda v: dict(zip("stuvwxyz", v, strict=False))]),
)
def test_the_part_that_changed_gives_back_the_whole(old, new, shape):
    change = Change(field="any", before=shape(old), after=shape(new)).narrowed()
    assert change.undo(shape(new)) == shape(old)


async def test_revisions_grow_as_the_edits_do_and_are_paged(ledger_api):
    api = ledger_api
    symptoms = [f"Host {n} " + "is slow " * 40 for n in range(60)]
    await api.resolve()
    for count in range(1, 61):
        await api.patch(INC, json={"symptoms": symptoms[:count]})
    size = len("".join(symptoms))
    assert sql(api, "SELECT sum(length(changes::text)) FROM revisions")[0][0] < 3 * size
    reply = await api.get(INC)
    assert len(reply.content) < 4 * size
    detail = reply.json()
    assert [r["number"] for r in detail["revisions"]] == list(range(12, 62))
    (change,) = detail["revisions"][-1]["changes"]
    assert (change["before"], change["after"]) == ([], [symptoms[-1].strip()])
    page = await api.read(f"{INC}/revisions", offset=1, limit=2)
    assert ([r["number"] for r in page["items"]], page["total"]) == ([2, 3], 61)
    assert len((await api.read(f"{INC}/revisions/31"))["symptoms"]) == 30
    assert (await api.get(f"{INC}/revisions/62")).status_code == 404

    exported = (await api.get("/api/export")).text
    await api.delete(INC)
    await api.post("/api/import", files={"files": ("export.jsonl", exported)})
    assert (await api.get("/api/export")).text == exported


async def test_an_abandoned_export_is_not_written_to_its_end(ledger_api, monkeypatch):
    begun, stopped = asyncio.Event(), asyncio.Event()

    async def endless(*_):
        begun.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async def receive():
        await begun.wait()
        return {"type": "http.disconnect"}

    monkeypatch.setattr(store, "write_export", endless)
    scope = {"type": "http", "method": "GET", "path": "/api/export", "query_string": b""}
    scope["headers"] = [(b"host", b"127.0.0.1")]
    async with asyncio.timeout(60):
        await create_app(ledger_api.oncall)(scope, receive, AsyncMock())
        await stopped.wait()
    assert begun.is_set()


async def test_a_huge_record_is_cut_in_lists_and_diagnoses_and_kept_whole(ledger_api):
    api = ledger_api
    cause = "A leak. " * 60_000 + "end"
    remedies = [{"action": f"Step {n} " + "again " * 300} for n in range(400)]
    remedies += [{"action": "Reboot it", "outcome": "FAILED"}]
    await api.resolve(root_cause=cause, remedies=remedies, logs="password=hunter2secret")
    assert "hunter2secret" not in await all_text(api)  # this much is masked in another process
    listed = await api.get("/api/incidents", params={"q": "leak"})
    assert len(listed.content) < 100_000
    assert listed.json()["items"][0]["cut"] == ["root_cause", "remedies"]
    diagnosis = await api.post("/api/incidents/analyze", json=POOL)
    assert len(diagnosis.content) < 200_000
    assert diagnosis.json()["recommendation"]["avoid"][0]["action"] == "Reboot it"

    short = await api.patch(INC, json={"root_cause": "A leak", "remedies": []})
    assert len(short.content) < 100_000
    assert all(change["cut"] for change in short.json()["revisions"][-1]["changes"])
    assert (await api.read(f"{INC}/revisions/1"))["root_cause"] == cause
    refused = await api.post(RESOLVE, json={"title": "x", "root_cause": cause * 3})
    assert (refused.status_code, refused.json()["field"]) == (422, "root_cause")


async def test_a_restore_that_must_wait_holds_nobody_up(ledger_api, tmp_path, monkeypatch):
    api, database, path = ledger_api, ledger_api.oncall.database, tmp_path / "ledger.zip"
    await api.resolve()
    with path.open("wb") as file:
        await write_backup(database, file)
    with psycopg.connect(api.oncall.endpoints.database_url) as reader:
        reader.execute("SELECT FROM revisions")  # and its transaction stays open
        with monkeypatch.context() as patch, pytest.raises(ConflictError, match="Nothing was"):
            patch.setattr(backup, "_PATIENCE", 0)
            await restore_backup(database, path, replace=True)
        restoring = asyncio.create_task(restore_backup(database, path, replace=True))
        for number in range(5):
            await api.resolve(id=f"meanwhile-{number}")
            await asyncio.sleep(0.1)
        assert not restoring.done()
    assert await restoring == 1


async def test_health_answers_while_the_ledger_is_locked_and_every_connection_waits(ledger_api):
    api = ledger_api
    with psycopg.connect(api.oncall.endpoints.database_url) as other:
        await asyncio.to_thread(other.execute, "LOCK TABLE incidents")
        waiting = [asyncio.create_task(api.read("/api/incidents")) for _ in range(20)]
        await asyncio.sleep(0.3)
        assert "locked" in (await api.read("/api/health"))["ledger"]["message"]
    assert [page["total"] for page in await asyncio.gather(*waiting)] == [0] * 20


async def test_only_idempotency_keys_expire_unless_it_is_set(ledger_api):
    api = ledger_api
    old, new = [(await api.analyze())["id"] for _ in range(2)]
    for key in "ab":
        await api.send_json(RESOLVE, POOL, headers={"Idempotency-Key": key})
    sql(api, "UPDATE diagnoses SET created_at = '2020-01-01' WHERE id = %s", old)
    sql(api, "UPDATE idempotent_requests SET created_at = '2020-01-01' WHERE incident_id ~ '-2$'")
    await api.oncall.retention.sweep()
    assert sql(api, "SELECT count(*) FROM idempotent_requests") == [(1,)]
    assert len(sql(api, "SELECT id FROM diagnoses")) == 2
    async with open_api(hindsight_url=api.oncall.endpoints.hindsight_url, keep_diagnoses_days=90):
        await eventually(lambda: sql(api, "SELECT id FROM diagnoses") == [(new,)], "it expired")
    assert (await api.read("/api/incidents"))["total"] == 2
