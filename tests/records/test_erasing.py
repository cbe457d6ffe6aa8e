"""Deleting a duplicate takes its text out of the record that it was merged into."""

import pytest

from tests.support.ledger import all_text, record_of

HEADER = "Title,Service,Date,Root cause,Fix\n"
ROWS = {
    "a.csv": "Search is stale,search,2026-03-01,The disk was full,Deleted segments\n",
    "b.csv": "Search is stale again,search,2026-03-01,Old snapshots piled up,Pruned them\n",
}


@pytest.mark.parametrize("undone", [False, True])
async def test_a_deleted_duplicate_leaves_no_text_behind(ledger_api, undone):
    api, ids = ledger_api, []
    for name, row in ROWS.items():
        report = await api.post("/api/import", files={"files": (name, HEADER + row)})
        ids.append(report.json()["records"][0]["stored_as"])
    kept, copy = ids
    before = await record_of(api, kept)
    merge = (await api.send_json("/api/duplicates", {"id": copy, "same": True}))["decision"]
    assert "snapshots" in (await record_of(api, kept))["root_cause"]
    if undone:
        await api.send_json(f"/api/decisions/{merge}/undo", None)

    (await api.delete(f"/api/incidents/{copy}")).raise_for_status()
    everything = await all_text(api)
    assert "snapshots" not in everything and "Pruned" not in everything
    assert await record_of(api, kept) == before
    await api.send_json(f"/api/decisions/{merge}/undo", None)
    assert await record_of(api, kept) == before
