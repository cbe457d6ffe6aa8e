"""What the rules of identity do not settle is shown as a possible duplicate, for a person."""

import json

import pytest

HEADER = "Title,Service,Date,Root cause,Fix\n"
ROW = "Search is stale,search,2026-03-01,The indexer's disk was full,Deleted segments\n"
RETOLD = "Search is stale again,search,2026-03-01,Old snapshots filled the disk,Pruned them\n"
OTHERS = "Login fails,auth,2026-03-09,A key expired,\nOrders time out,orders,2026-04-02,A lock,\n"
HISTORY = ("revisions", "decisions", "timeline")
DOCUMENT = "# {}\nDate: 2026-03-01\n## Root cause\n{}\n"


@pytest.mark.parametrize(
    ("first", "second", "is_possible"),
    [
        (("a.csv", ROW), ("b.csv", RETOLD), True),
        (("a.csv", ROW), ("b.csv", ROW.replace("Search is stale", "Old results")), True),
        (("a.csv", ROW), ("b.csv", ROW.replace("2026-03-01", "")), True),
        (("a.csv", ROW + OTHERS), ("a.csv", "Old results,,2026-03-01,Snapshots,\n" + OTHERS), True),
        (("a.csv", ROW + OTHERS), ("a.csv", OTHERS + ROW.replace("03-01", "05-01")), True),
        (("a.csv", ROW), ("b.md", DOCUMENT.format("Search is stale", "Old snapshots.")), True),
        (("a.csv", ROW), ("b.csv", ROW.replace("03-01", "05-01")), False),
        (("a.csv", ROW), ("b.csv", ROW.replace("search,", "maps,")), False),
        (("a.csv", ROW), ("b.csv", "Login fails,,2026-03-01,A key expired,\n"), False),
        (("a.csv", ROW), ("a.csv", ROW + RETOLD), False),
        (
            ("search.md", DOCUMENT.format("Search is stale", "The disk was full.")),
            ("search.md", DOCUMENT.format("Old results", "Snapshots were never pruned.")),
            True,
        ),
        (
            ("a/README.md", DOCUMENT.format("Search is stale", "A bad deploy.")),
            ("b/README.md", DOCUMENT.format("Login fails", "A bad deploy.")),
            True,
        ),
    ],
)
async def test_what_no_rule_settles_is_a_new_record(store, first, second, is_possible):
    first, second = ((n, HEADER * n.endswith(".csv") + text) for n, text in (first, second))
    earlier = (await store.take(first)).records[0].stored_as
    before = await store.ledger.get(earlier)
    report = await store.take(second)
    (new,) = [record for record in report.records if record.action == "created"]
    assert new.possible_duplicate_of == (earlier if is_possible else None)
    assert any(earlier in warning.reason for warning in report.warnings) == is_possible
    assert await store.ledger.get(earlier) == before
    assert (await store.counts(second))[:2] == (0, 0)


async def test_tickets_with_ids_of_their_own_are_never_duplicates(store):
    for id in ("A-1", "A-2"):
        report = await store.take((f"{id}.csv", f"ID,{HEADER}{id},{ROW}"))
        assert (report.created, report.warnings) == (1, [])


async def upload(api, name, rows):
    reply = await api.post("/api/import", files={"files": (name, HEADER + rows)})
    return reply.raise_for_status().json()


async def records(api):
    lines = map(json.loads, (await api.get("/api/export")).text.splitlines())
    return {line["id"]: {k: v for k, v in line.items() if k not in HISTORY} for line in lines}


@pytest.fixture
async def pair(ledger_api):
    reports = [await upload(ledger_api, *file) for file in (("a.csv", ROW), ("b.csv", RETOLD))]
    return [report["records"][0]["stored_as"] for report in reports]


@pytest.mark.parametrize("same", [True, False])
async def test_a_decision_outlasts_imports_and_can_be_undone(ledger_api, pair, same):
    api, (earlier, new) = ledger_api, pair
    (listed,) = (await api.read("/api/duplicates"))["items"]
    assert (listed["record"]["id"], listed["earlier"]["place"]) == (new, "a.csv:2")
    before = await records(api)
    request = {"json": {"id": new, "same": same}, "headers": {"Idempotency-Key": "once"}}
    (decision,) = {(await api.post("/api/duplicates", **request)).json()["decision"] for _ in "12"}
    after = await records(api)
    assert (after == before) != same
    assert after[new]["status"] == ("retired" if same else "resolved")
    assert ("Old snapshots" in after[earlier]["root_cause"]) == same
    assert len(after[earlier]["remedies"]) == 1 + same

    for file in (("a.csv", ROW), ("b.csv", RETOLD)):
        assert (await upload(api, *file))["unchanged"] == 1
    assert (await records(api), (await api.read("/api/duplicates"))["total"]) == (after, 0)
    assert (await api.post("/api/duplicates", json={"id": new, "same": True})).status_code == 404

    await api.send_json(f"/api/decisions/{decision}/undo", None)
    assert (await records(api), (await api.read("/api/duplicates"))["total"]) == (before, 1)


async def test_later_edits_and_a_deletion_follow_a_merge(ledger_api, pair):
    api, (earlier, new) = ledger_api, pair
    await api.send_json("/api/duplicates", {"id": new, "same": True})
    edited = {"files": ("b.csv", f"Tags,{HEADER}sev1,{RETOLD}")}
    for action in ("updated", "unchanged"):
        (record,) = (await api.post("/api/import", files=edited)).json()["records"]
        assert (record["stored_as"], record["action"]) == (earlier, action)
    assert (await records(api))[earlier]["tags"] == ["sev1"]
    exported = (await api.get("/api/export")).text
    (await api.delete(f"/api/incidents/{earlier}")).raise_for_status()
    assert await records(api) == {}
    await api.post("/api/import", files={"files": ("all.jsonl", exported)})
    assert (await api.get("/api/export")).text == exported


async def test_deleting_either_record_ends_the_question(ledger_api, pair):
    await ledger_api.delete(f"/api/incidents/{pair[0]}")
    assert await ledger_api.read("/api/duplicates") == {"total": 0, "items": []}
