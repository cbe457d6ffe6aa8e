"""Every note reaches memory once: across closing, merging, importing and retrying."""

import json

import pytest
from sqlalchemy import Engine, event

from tests.support.api import POOL, POOL_CAUSE, RESTART
from tests.support.ledger import record_of, sql

NOTE = "Do not delete the WAL without a snapshot"


async def opened(api, seen=POOL):
    return (await api.send_json("/api/incidents", seen))["id"]


async def update(api, id, key=None, **body):
    headers = {"Idempotency-Key": key} if key else {}
    return await api.post(f"/api/incidents/{id}/updates", json=body, headers=headers)


async def merge(api, source, target, **options):
    return await api.send_json(f"/api/incidents/{source}/merge", {"into": target}, **options)


async def upload(api, text):
    return (await api.post("/api/import", files={"files": ("a.jsonl", text)})).json()


async def test_a_note_is_searchable_while_open_and_remembered_even_after_the_close(ledger_api):
    api, id = ledger_api, await opened(ledger_api)
    await update(api, id, text=NOTE)
    await update(api, id, remedies=[RESTART])
    exported = (await api.get("/api/export")).text
    for _ in range(2):
        (hit,) = (await api.read("/api/incidents", q="checkout snapshots"))["items"]
        assert (hit["status"], hit["matches"][-1]["field"]) == ("open", "notes")
        await api.delete(f"/api/incidents/{id}")
        await upload(api, exported)
    await api.resolve({"id": id})
    await update(api, id, text="Delete the WAL")
    retained = (await api.read(f"/api/incidents/{id}"))["retained"]
    assert retained.endswith(f"{NOTE}\n\nDelete the WAL")


async def test_an_import_that_closes_an_incident_or_rewrites_it_keeps_the_notes(ledger_api):
    row = POOL | {"id": "T-1", "occurred_at": "2025-03-04T10:00Z"}
    await upload(ledger_api, json.dumps(row | {"status": "open"}))
    await update(ledger_api, "T-1", text=NOTE)
    for write_up in ("First account.", "Second account."):
        text = json.dumps(row | {"narrative": write_up})
        assert (await upload(ledger_api, text))["updated"] == 1
        assert (await upload(ledger_api, text))["unchanged"] == 1
        assert (await record_of(ledger_api, "T-1"))["narrative"] == f"{write_up}\n\n{NOTE}"


async def test_a_merge_takes_everything_and_a_second_one_only_what_is_new(ledger_api):
    api = ledger_api
    source, target = await opened(api, {"title": "Vouchers hang"}), await opened(api)
    said = {"root_cause": POOL_CAUSE, "narrative": "It began at noon.", "tags": ["sev1"]}
    await api.patch(f"/api/incidents/{source}", json=said | {"category": "leak"})
    await api.patch(f"/api/incidents/{target}", json={"root_cause": "A deploy", "tags": ["shop"]})
    await update(api, source, text=NOTE, logs="ERROR one", remedies=[RESTART])
    await merge(api, source, target)
    assert [i["id"] for i in (await api.read("/api/incidents", q="snapshot"))["items"]] == [target]
    restored = await api.send_json(f"/api/incidents/{source}/restore", None)
    assert (restored["incident"]["status"], restored["incident"]["duplicate_of"]) == ("open", None)
    await update(api, source, text="The replica lags", logs="ERROR two")
    await merge(api, source, target)
    await api.resolve({"id": target})

    record = await record_of(api, target)
    assert record["narrative"] == f"It began at noon.\n\n{NOTE}\n\nThe replica lags"
    assert (record["root_cause"], record["category"]) == (f"A deploy\n{POOL_CAUSE}", "leak")
    assert (record["tags"], record["logs"]) == (["shop", "sev1"], "ERROR one\nERROR two")
    assert ([r["action"] for r in record["remedies"]], record["symptoms"][-1]) == (
        [RESTART],
        "Vouchers hang",
    )
    timeline = (await api.read(f"/api/incidents/{target}/timeline"))["timeline"]
    assert [e["text"] for e in timeline if e["kind"] == "note"] == [NOTE, "The replica lags"]


async def test_a_full_timeline_is_merged_in_a_few_statements(ledger_api):
    source, target = await opened(ledger_api), await opened(ledger_api)
    sql(
        ledger_api,
        """INSERT INTO timeline (incident_id, key, number, at, kind, text)
        SELECT %s, n, n, now(), 'note', 'Note ' || n FROM generate_series(1, 2000) n""",
        source,
    )
    statements = []

    def count(connection, cursor, statement, *_):
        statements.extend([statement] * ("timeline" in statement))

    event.listen(Engine, "before_cursor_execute", count)
    try:
        await merge(ledger_api, source, target)
    finally:
        event.remove(Engine, "before_cursor_execute", count)
    assert len(statements) < 20
    assert (await update(ledger_api, target, text=NOTE)).is_success
    await ledger_api.resolve({"id": target})
    notes = (await record_of(ledger_api, target))["narrative"].split("\n\n")
    assert notes == [*(f"Note {n}" for n in range(1, 2001)), NOTE]


async def test_an_update_and_its_retry_follow_a_merge(ledger_api):
    api = ledger_api
    source, target = await opened(api), await opened(api)
    tried = {"text": NOTE, "remedies": [{"action": RESTART, "outcome": "FAILED"}]}
    await update(api, source, "first", **tried)
    await merge(api, source, target)
    for id in (source, target):
        assert (await update(api, id, "first", **tried)).is_success
        live = (await update(api, id, "late", text="The replica lags")).json()
    assert live["incident"]["id"] == target
    assert [e["text"] for e in live["timeline"] if e["kind"] == "note"] == [
        NOTE,
        "The replica lags",
    ]


@pytest.mark.parametrize(
    ("method", "route", "body", "another"),
    [
        ("POST", "", POOL, POOL | {"description": "Other"}),
        ("POST", "/{a}/updates", {"text": NOTE}, {"text": "Other"}),
        ("POST", "/{a}/updates", {"remedies": [RESTART]}, {"remedies": ["Other"]}),
        ("POST", "/{a}/remedies", {"remedies": [RESTART]}, {"remedies": ["Other"]}),
        ("PATCH", "/{a}", {"category": "leak"}, {"category": "other"}),
        ("POST", "/{a}/merge", {"into": "{b}"}, {"into": "other"}),
        ("POST", "/resolve", {"id": "{a}"}, {"id": "{a}", "fix": RESTART}),
    ],
)
async def test_every_write_honours_a_key_in_one_way(ledger_api, method, route, body, another):
    api = ledger_api
    a, b = await opened(api), await opened(api)

    async def send(body):
        text = json.dumps(body).replace("{a}", a).replace("{b}", b)
        options = {"headers": {"Idempotency-Key": "k"}, "params": {"expected_revision": 1}}
        path = f"/api/incidents{route.format(a=a)}"
        return (await api.request(method, path, json=json.loads(text), **options)).status_code

    assert await send(body) == 200
    stored = (await api.get("/api/export")).text
    assert (await send(body), await send(another)) == (200, 409)
    assert (await api.get("/api/export")).text == stored
