"""Read the insights, confirm a repeat from them, and work on action items."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.support import audit, button, field, link, region

ALERT = "Alert when the disk is nearly full"


@pytest.fixture(scope="module")
def server(serve):
    common = {"title": "Ledger writes fail", "service": "ledger", "impact_minutes": 60}
    causes = ["Disk full on the primary", "Disk full on the primary", None]
    records = [
        {"id": f"R-{n}", "occurred_at": f"2025-0{n}-01T10:00Z", "root_cause": cause}
        | {"action_items": [ALERT], **common}
        for n, cause in enumerate(causes, start=1)
    ]
    with serve() as server:
        files = {"files": ("a.jsonl", "\n".join(map(json.dumps, records)))}
        server.client.post("/api/import", files=files).raise_for_status()
        yield server


def test_from_the_report_to_a_ticked_item(page, server):
    page.goto("/history/insights")
    first = region(page, "Most worth fixing")
    expect(first).to_contain_text("2 incidents, 2 hours; 1 proposed, 1 hour")
    audit(page)
    button(first, "Same problem").click()
    expect(first).to_contain_text("3 incidents, 3 hours")
    button(first, "Not the same").last.click()
    expect(first).not_to_contain_text("3 incidents, 3 hours.")
    with page.expect_download() as download:
        button(page, "Download the report").click()
    assert "3 incidents, January 2025 to March 2025" in download.value.path().read_text()
    field(page, "Question").fill("Which action items are not done?")
    button(page, "Ask").click()
    expect(region(page, "Ask the history")).to_contain_text("3 of unknown status")

    region(page, "By service").locator("summary").click()
    link(region(page, "By service"), "Ledger writes fail").first.click()
    field(page, "New action item").fill("Buy disks")
    button(page, "Add").click()
    expect(field(page, "Status of Buy disks")).to_have_value("open")

    page.goto("/history/action-items")
    field(page, f"Owner of {ALERT}").fill("Kim")
    with page.expect_response("**/api/action-items/*"):
        page.keyboard.press("Enter")
    audit(page)
    field(page, f"Status of {ALERT}").select_option("done")
    expect(region(page, "1 action item")).to_contain_text("Buy disks")
    (item,) = server.client.get("/api/incidents/R-3").json()["incident"]["action_items"]
    assert (item["status"], item["owner"]) == ("done", "Kim")
