"""From a cold start to a corrected precedent, as a person would go."""

import threading

import pytest
from playwright.sync_api import expect

from testkit.scripted import GUESS, RESTART, scripted_diagnosis
from tests.browser.support import PHONE, audit, button, field, fill, go_to, link, region
from tests.support.api import POOL, POOL_CAUSE, POOL_FIX, POOL_RESOLVED

REPORT = {"Title": POOL["title"], "Service": POOL["service"], "Description": POOL["description"]}


@pytest.fixture
def server(serve, model):
    with serve(env=model.env()) as server:
        yield server


def test_cold_start_resolve_recurrence_compare_correct(page):
    page.goto("/")
    expect(page.get_by_text("There is no history yet")).to_be_visible()
    audit(page)
    fill(page, REPORT)
    log = {"name": "app.log", "mimeType": "text/plain", "buffer": b"password=hunter2secret"}
    page.get_by_label("Attach logs").set_input_files(log)
    expect(field(page, "Logs")).to_have_value("password=hunter2secret")
    page.keyboard.press("Tab")
    field(page, "Description").press("Control+Enter")
    expect(region(page, "Cause 1")).to_contain_text(GUESS)

    link(page, "Resolve this incident").click()
    expect(field(page, "Title")).to_have_value(POOL["title"])
    field(page, "Root cause").fill(POOL_CAUSE)
    for number, (action, outcome) in enumerate([(RESTART, "Failed"), (POOL_FIX, "Worked")], 1):
        remedy = page.get_by_role("group", name=f"Remedy {number}")
        field(remedy, "Action").fill(action)
        field(remedy, outcome).check()
        button(page, "Add a remedy").click()
    audit(page)
    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"FAILED: {RESTART}")
    expect(page.get_by_role("dialog")).not_to_contain_text("hunter2secret")
    button(page, "Save to memory").click()
    expect(page.get_by_text("The next diagnosis can cite it")).to_be_visible()

    go_to(page, "Triage")
    fill(page, REPORT)
    button(page, "Diagnose").click()
    expect(region(page, "Answer")).to_contain_text("High confidence")
    expect(region(page, "Cause 1")).to_contain_text(POOL_FIX)
    field(page, "Watch the pool for ten minutes").check()
    page.reload()  # the permanent link
    expect(field(page, "Watch the pool for ten minutes")).to_be_checked()
    button(page, "Copy as Markdown").click()
    assert "- [x] Watch the pool for ten minutes" in page.evaluate("navigator.clipboard.readText()")
    audit(page)
    page.set_viewport_size(PHONE)
    page.evaluate("scrollTo(0, 0)")
    expect(region(page, "Cause 1")).to_be_in_viewport(ratio=1)

    link(page, "Compare without memory").click()
    expect(region(page, "What memory changed")).to_contain_text(f"failed before: “{RESTART}")
    expect(region(page, "Without memory")).to_contain_text("Medium confidence")
    expect(
        region(page, "The two prompts").locator("ins").filter(has_text=POOL_CAUSE)
    ).to_be_visible()
    audit(page)

    link(region(page, "With memory"), POOL["title"]).click()
    link(page, "Correct").click()
    field(page, "Root cause").fill("An index was dropped")
    button(page, "Save the correction").click()
    expect(region(page, "What memory keeps")).to_contain_text("An index was dropped")
    expect(region(page, "Revisions")).to_contain_text("Changed root cause")
    audit(page)
    go_to(page, "Triage")
    fill(page, REPORT)
    button(page, "Diagnose").click()
    expect(region(page, "Cause 1")).to_contain_text("An index was dropped")


def test_precedents_come_first_text_stays_text_and_marks_count(page, server, model):
    markup = '<img src="x" onerror="throw 1"><b>bold</b>'
    record = POOL_RESOLVED | {"root_cause": markup, "source_url": "javascript:throw 1"}
    server.client.post("/api/incidents/resolve", json=record).raise_for_status()
    release = threading.Event()
    model.queue(lambda request: release.wait(120) and scripted_diagnosis(request))
    page.goto("/")
    fill(page, REPORT)
    button(page, "Diagnose").click()
    expect(region(page, "Precedents")).to_contain_text(markup)
    expect(page.get_by_text("Working on the diagnosis")).to_be_visible()
    release.set()
    expect(region(page, "Cause 1")).to_contain_text(markup)
    expect(page.locator("main img, main b, a[href^='javascript']")).to_have_count(0)

    link(page, "Resolve this incident").click()
    field(page, "Not relevant").check()
    button(page, "Preview").click()
    button(page, "Save to memory").click()
    expect(link(page, "Open the record")).to_be_visible()
    found = server.client.post("/api/precedents", json=POOL).json()["precedents"]
    assert [p["grade"] for p in found if p["id"] == "INC-1"] == ["low"]


def test_deleting_asks_first(page, server):
    server.client.post("/api/incidents/resolve", json=POOL_RESOLVED).raise_for_status()
    page.goto("/history")
    page.get_by_role("list", name="Incidents").get_by_role("link").first.click()
    button(page, "Delete").click()
    button(page, "Keep it").click()
    assert server.client.get("/api/incidents").json()["total"] == 1
    button(page, "Delete").click()
    button(page, "Delete for good").click()
    page.wait_for_url("**/history")
    assert server.client.get("/api/incidents").json()["total"] == 0
