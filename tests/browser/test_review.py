"""Reviewing imported postmortems by keyboard, and reading a write-up."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import audit, button, field, link, region
from tests.review.test_review import CAUSE, FAILED, FIX, NAME, PATH, WRITE_UP

HOSTILE = "A <script>alert(1)</script> ![chart](http://127.0.0.1:9/x.png) [go](javascript:alert(1))"


@pytest.fixture(scope="module")
def server(serve):
    with serve() as server:
        files = {"files": (f"{NAME}.md", WRITE_UP.encode())}
        server.client.post("/api/import", files=files).raise_for_status()
        yield server


def test_a_review_by_keyboard_with_undo(page, server):
    def stored():
        return server.client.get(PATH).json()["incident"]

    page.goto("/history")
    link(page, "Review").click()
    expect(button(page, "Reject all")).to_be_visible()
    audit(page)
    page.keyboard.press("Shift+A")
    expect(button(page, "Confirm 2")).to_be_visible()
    page.keyboard.press("t")
    expect(field(page, "Trigger")).to_have_value("expiry")
    page.keyboard.press("s")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert (stored()["root_cause"], stored()["remedies"][0]["action"]) == (CAUSE, FIX)
    assert (stored()["trigger"], stored()["trigger_proposed_by"]) == ("expiry", None)

    expect(button(page, "Undo")).to_be_enabled()
    page.keyboard.press("u")
    expect(button(page, "Reject all")).to_be_visible()
    assert stored()["root_cause"] is None
    for key in "jxo":
        page.keyboard.press(key)
    expect(field(page, "Service")).to_be_focused()
    page.keyboard.type("gateway\n")
    expect(field(page, "Service")).not_to_be_focused()
    assert stored()["service"] is None  # Enter only ends the typing
    page.keyboard.press("s")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert [(r["action"], r["outcome"]) for r in stored()["remedies"]] == [(FAILED, "FAILED")]
    assert stored()["service"] == "gateway"

    page.goto(f"/history/incident?id={NAME}")
    decisions = region(page, "Decisions")
    expect(decisions.get_by_role("listitem")).to_have_count(2)
    audit(page)
    decisions.get_by_role("button", name="Undo").click()
    expect(decisions.get_by_role("button")).to_have_count(0)
    assert (stored()["remedies"], stored()["service"]) == ([], None)


def test_a_write_up_is_formatted_and_its_markup_does_nothing(page, server):
    record = {"id": "X-1", "title": "Odd", "narrative": f"## Notes\n- One **item**\n\n{HOSTILE}"}
    server.client.post("/api/incidents/resolve", json=record).raise_for_status()
    page.goto("/history/incident?id=X-1")
    write_up = region(page, "Write-up")
    expect(write_up.get_by_role("heading", name="Notes")).to_be_visible()
    expect(write_up.locator("li strong")).to_have_text("item")
    expect(write_up).to_contain_text("<script>alert(1)</script> chart go")
    expect(write_up.locator("img, script, a[href^=javascript]")).to_have_count(0)
    audit(page)
