"""Editing, resolving and finding records, with a colleague at work in another tab."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import audit, button, field, fill, link
from tests.support.api import POOL, POOL_FIX, POOL_RESOLVED, RESTART


@pytest.fixture(scope="module")
def server(serve, no_real_provider):
    with serve(env={"ONCALL_HINDSIGHT_URL": no_real_provider}, ready=False) as server:
        yield server


@pytest.fixture
def record(server):
    more = {"resolved_at": "2025-03-04T11:30:00Z", "tags": ["sev1"]}
    server.client.post("/api/incidents/resolve", json=POOL_RESOLVED | more).raise_for_status()
    yield lambda: server.client.get("/api/incidents/INC-1").json()["incident"]
    for item in server.client.get("/api/incidents?status=all").json()["items"]:
        server.client.delete(f"/api/incidents/{item['id']}")


def add_remedy(page, action):
    page.goto("/history/correct?id=INC-1")
    button(page, "Add a remedy").click()
    field(page, "Action").last.fill(action)


def test_two_tabs_each_add_a_remedy(page, record):
    other = page.context.new_page()
    add_remedy(page, "Flush the cache")
    add_remedy(other, "Add a replica")
    button(other, "Save the correction").click()
    expect(other.get_by_text("ended 4 Mar 2025, 11:30 UTC")).to_be_visible()
    expect(other.get_by_role("list", name="Tags")).to_have_text("sev1")

    button(page, "Save the correction").click()
    expect(page.get_by_role("alert")).to_contain_text("Add a replica")
    expect(page.get_by_role("alert")).to_contain_text("Flush the cache")
    page.reload()  # an old draft is caught as well
    expect(page.get_by_role("alert")).to_contain_text("Add a replica")
    expect(field(page, "Action").last).to_have_value("Flush the cache")
    audit(page)
    button(page, "Keep both").click()
    button(page, "Save the correction").click()
    page.wait_for_url("**/history/incident?*")
    actions = [remedy["action"] for remedy in record()["remedies"]]
    assert actions == [RESTART, POOL_FIX, "Add a replica", "Flush the cache"]


def test_a_correction_sets_the_impact_the_trigger_and_action_items(page, record):
    page.goto("/history/correct?id=INC-1")
    field(page, "Trigger").select_option("release")
    button(page, "Add an action item").click()
    fill(page, {"Users affected for (minutes)": "40", "To do": "Alert on the pool", "Owner": "Kim"})
    audit(page)
    button(page, "Save the correction").click()
    expect(page.get_by_text("users affected for 40 minutes")).to_be_visible()
    item = {"text": "Alert on the pool", "status": "open", "owner": "Kim", "url": None}
    assert (record()["trigger"], record()["action_items"]) == ("release", [item])


def test_a_reloaded_resolve_page_makes_no_second_incident(page, server, record):
    diagnosis = server.client.post("/api/incidents/analyze", json=POOL).json()["id"]
    page.goto(f"/resolve?diagnosis={diagnosis}")
    page.get_by_text("Category, times, write-up and links").click()
    field(page, "Recurrence of").fill("INC-404")
    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text("INC-404, which is not in the ledger")
    button(page, "Save to memory").click()
    expect(page.get_by_text("Remembered as")).to_be_visible()
    page.reload()
    expect(page.get_by_text("This is already resolved.")).to_be_visible()
    expect(button(page, "Preview")).to_have_count(0)


def test_search_shows_where_it_matched_and_retired_records_are_a_history(page, record):
    page.goto("/history")
    field(page, "Search").fill('"voucher check", leaking')
    expect(page.locator("mark")).to_have_text(["voucher check", "leaks"])
    audit(page)
    link(page, POOL["title"]).click()
    button(page, "Retire").click()
    expect(button(page, "Restore")).to_be_visible()
    page.goto("/history")
    link(page, "Show 1 retired incident").click()
    expect(link(page, POOL["title"])).to_be_visible()


def test_a_refusal_names_the_field_as_the_page_does(page, record):
    page.goto(f"/history?q={'a' * 301}")
    expect(page.get_by_role("alert")).to_contain_text("Search: it is too long")
    expect(button(page, "Try again")).to_have_count(0)

    page.goto("/history/correct?id=INC-1")
    page.get_by_text("Category, times, write-up and links").click()
    field(page, "Recurrence of").fill("x" * 1000)
    button(page, "Save the correction").click()
    expect(page.get_by_role("alert")).to_contain_text("Recurrence of: it is too long")
    expect(page.get_by_role("alert")).to_be_in_viewport()
