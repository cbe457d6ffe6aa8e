import asyncio
import csv
import io
import json

import psycopg

from oncall_memory.retrieval.memory import Query
from testkit.server import eventually
from tests.support.api import POOL, POOL_CAUSE, POOL_RESOLVED, open_api

RESOLVE = "/api/incidents/resolve"


async def upload(api, text, name="history.jsonl"):
    return (await api.post("/api/import", files={"files": (name, text)})).raise_for_status().json()


async def test_the_preview_is_exactly_what_hindsight_keeps(api):
    preview = await api.send_json(RESOLVE, POOL_RESOLVED, params={"dry_run": True})
    assert (await api.read("/api/incidents"))["total"] == 0
    assert (await api.resolve())["retained"] == preview["retained"]
    (hit,) = await api.oncall.memory.recall(Query(text="pool"))
    assert hit.text == preview["retained"]


async def test_an_idempotency_key_stores_once_and_refuses_another_body(api):
    key = {"headers": {"Idempotency-Key": "k"}}
    answers = await asyncio.gather(*(api.send_json(RESOLVE, POOL, **key) for _ in range(8)))
    assert len({answer["id"] for answer in answers}) == 1
    assert (await api.post(RESOLVE, json={"title": "Another"}, **key)).status_code == 409
    assert (await api.read("/api/incidents"))["total"] == 1


async def test_retire_restore_and_delete(api):
    await api.resolve(id="ops/1 ?")
    path = "/api/incidents/ops%2F1%20%3F"
    link = (await api.analyze())["id"]
    await api.send_json(f"{path}/retire", None, params={"author": "Kim"})
    assert await api.precedents() == []
    assert await api.oncall.memory.count() == 0
    detail = await api.send_json(f"{path}/restore", None)
    assert [(r["kind"], r["author"]) for r in detail["revisions"]][1] == ("retired", "Kim")
    assert await api.precedents()
    assert (await api.delete(path)).json()["indexed"]
    assert (await api.get(path)).status_code == 404
    assert (await api.get(f"/api/diagnoses/{link}")).status_code == 404
    assert await api.precedents() == []


async def test_a_remedy_can_be_added_later(api):
    await api.resolve(remedies=["Add a replica"])
    added = {"remedies": [{"action": "add a replica", "outcome": "made worse"}]}
    await api.send_json("/api/incidents/INC-1/remedies", added)
    assert (await api.analyze())["recommendation"]["avoid"][0]["outcome"] == "MADE_WORSE"


async def test_importing_again_undoes_no_correction_and_revives_nothing(api):
    history = "\n".join(json.dumps(POOL_RESOLVED | {"id": id}) for id in ("a", "b"))
    assert (await upload(api, history))["created"] == 2
    await api.patch("/api/incidents/a", json={"root_cause": "Corrected"})
    await api.post("/api/incidents/b/retire")
    assert (await upload(api, history))["unchanged"] == 2
    assert [(p["id"], p["root_cause"]) for p in await api.precedents()] == [("a", "Corrected")]


async def test_an_export_restores_the_ledger_with_its_revisions(api):
    await api.resolve(tags=["sev1"], logs="line\u2028two", ticket="T-9")
    await api.patch("/api/incidents/INC-1", json={"root_cause": "Corrected"})
    exported = (await api.get("/api/export")).text
    await api.delete("/api/incidents/INC-1")
    await upload(api, exported)
    assert (await api.get("/api/export")).text == exported


async def test_a_csv_export_holds_no_formula_and_reads_back(api):
    await api.resolve(title="=HYPERLINK(1)", root_cause="@SUM(A1)", description="- a\n+ b")
    exported = (await api.get("/api/export", params={"format": "csv"})).text
    cells = [cell for row in csv.reader(io.StringIO(exported)) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    await api.delete("/api/incidents/INC-1")
    await upload(api, exported, "export.csv")
    record = (await api.read("/api/incidents/INC-1"))["incident"]
    assert (record["title"], record["root_cause"]) == ("=HYPERLINK(1)", "@SUM(A1)")
    assert [remedy["outcome"] for remedy in record["remedies"]] == ["FAILED", "WORKED"]


async def test_a_write_while_hindsight_is_down_is_indexed_later(service_settings, no_real_provider):
    async with open_api(hindsight_url=no_real_provider) as api:
        assert not (await api.resolve())["indexed"]
        found = await api.analyze()
        assert (found["recalled_by"], found["precedents"][0]["id"]) == ("keyword", "INC-1")
        assert "found in the ledger alone" in " ".join(found["notes"])
        assert not (await api.read("/api/health"))["ready"]
    async with open_api() as api:
        await eventually(api.oncall.memory.count, "the index has caught up")


async def test_reindex_rebuilds_a_lost_bank(api):
    await api.resolve()
    await api.oncall.hindsight.delete_bank(api.oncall.memory.name)
    await api.oncall.indexing.reindex()
    assert await api.oncall.memory.ids() == {"INC-1"}


async def test_secrets_reach_neither_ledger_nor_memory_nor_model(model_api, with_model):
    secrets = ("hunter2secret", "AKIA" + "Q" * 16, "kim@example.com")
    text = "postgres://app:{}@db/shop refused key {} of {}".format(*secrets)
    await model_api.resolve(logs=text, root_cause=f"{POOL_CAUSE} {text}", fix=text, note=text)
    seen = [json.dumps(await model_api.analyze(description=text, logs=text))]
    seen += [with_model.requests[0].text]
    seen += [hit.text for hit in await model_api.oncall.memory.recall(Query(text="pool"))]
    with psycopg.connect(model_api.oncall.endpoints.database_url) as connection:
        for table in ("incidents", "revisions", "diagnoses"):
            seen += [row[0] for row in connection.execute(f"SELECT t::text FROM {table} t")]
    assert len(seen) == 6
    assert not [secret for secret in secrets if secret in "\n".join(seen)]


async def test_listing_filters_and_recurring_failures(api):
    await api.resolve()
    await api.resolve(id="INC-2", service="Checkout API", occurred_at="2025-06-01")
    await api.resolve({"title": "100% of DNS lookups fail", "service": "edge"})
    assert (await api.read("/api/incidents", service="checkout_api", limit=1))["total"] == 2
    assert (await api.read("/api/incidents", q="0%"))["total"] == 1
    (failure,) = (await api.read("/api/recurring"))["items"]
    assert [(r["worked"], r["failed"]) for r in failure["remedies"]] == [(0, 2), (2, 0)]


async def test_an_import_does_not_overwrite_another_incident_of_that_id(api):
    await upload(api, json.dumps(POOL_RESOLVED))
    other = {"id": "INC-1", "title": "Search is stale", "occurred_at": "2026-01-01"}
    report = await upload(api, json.dumps(other))
    assert (report["updated"], report["unchanged"], report["refused"][0]["id"]) == (0, 0, "INC-1")
    assert (await upload(api, json.dumps(POOL_RESOLVED | {"title": "Reworded"})))["updated"] == 1


async def test_the_same_words_under_a_new_key_are_a_recurrence(api):
    ids = [
        (await api.send_json(RESOLVE, POOL, headers={"Idempotency-Key": key}))["id"]
        for key in "abb"
    ]
    assert ids[0] != ids[1] == ids[2]
    assert (await api.resolve(POOL))["id"] == ids[0]  # with no key and so soon, it is a retry
