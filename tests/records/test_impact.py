"""A record's impact, trigger and action items: stored, masked, revised, merged and exported."""

import json

import pytest

ITEM = {"text": "Alert on lag", "status": "open", "owner": "Kim", "url": "https://t.example/1"}
RECORD = {
    "id": "A",
    "title": "Search is stale",
    "impact_minutes": 0,
    "trigger": "capacity",
    "trigger_proposed_by": "classifier",
    "action_items": [ITEM],
}


async def upload(api, text, name="a.jsonl"):
    assert (await api.post("/api/import", files={"files": (name, text)})).status_code == 200
    return (await api.read("/api/incidents/A"))["incident"]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
async def test_an_export_brings_them_back(ledger_api, format):
    await upload(ledger_api, json.dumps(RECORD))
    exported = (await ledger_api.get(f"/api/export?format={format}")).content
    await ledger_api.delete("/api/incidents/A")
    assert (await upload(ledger_api, exported, f"all.{format}")).items() >= RECORD.items()


async def test_sending_a_trigger_confirms_it_and_no_import_undoes_that(ledger_api):
    await upload(ledger_api, json.dumps(RECORD))
    confirmed = (await ledger_api.patch("/api/incidents/A", json={"trigger": "capacity"})).json()
    assert (confirmed["incident"]["trigger_proposed_by"], confirmed["revision"]) == (None, 2)
    for by in ("model", None):
        other = RECORD | {"trigger": "release", "trigger_proposed_by": by, "impact_minutes": 9}
        record = await upload(ledger_api, json.dumps(other))
        assert (record["trigger"], record["trigger_proposed_by"]) == ("capacity", None)
        assert record["impact_minutes"] == 9
    refused = await ledger_api.patch("/api/incidents/A", json={"trigger": "gremlins"})
    assert refused.json()["field"] == "trigger"


async def test_action_items_are_masked(ledger_api):
    items = ["Rotate password=hunter2hunter2", ITEM | {"url": "https://a:hunter2hunter2@t.example"}]
    record = await upload(ledger_api, json.dumps(RECORD | {"action_items": items}))
    assert [item["status"] for item in record["action_items"]] == ["unknown", "open"]
    assert "hunter2" not in json.dumps(record)


async def test_a_files_own_field_of_the_same_name_is_kept_aside(ledger_api):
    record = await upload(ledger_api, json.dumps({"id": "A", "title": "T", "trigger": "cron"}))
    assert (record["trigger"], record["extra"]) == (None, {"trigger": "cron"})


def test_the_commands_set_and_clear_them(ledger_settings, command):
    def stored():
        record = command.json("show", "A")
        return record["impact_minutes"], record["trigger"], record["action_items"]

    command("resolve", "--id", "A", "--title", "T", "--impact-minutes", 0, "--trigger", "Expiry")
    assert stored() == (0, "expiry", [])
    items = json.dumps({"action_items": [ITEM]})
    command("correct", "A", "-", "--impact-minutes", 40, "--trigger", "", input=items)
    assert stored() == (40, None, [ITEM])
