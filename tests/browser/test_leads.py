"""A report that matches nothing for sure: its leads, what was tried, and the team's runbook."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.support import PHONE, audit, button, fill, go_to, link, region

RUNBOOK = Path(__file__).parents[1] / "runbooks" / "runbooks" / "checkout-api" / "pool.md"


@pytest.fixture(scope="module")
def server(serve):
    with serve("--demo") as server:
        yield server


def test_a_lead_stands_apart_with_what_speaks_against_it(page):
    page.goto("/")
    logs = "ERROR getaddrinfo ENOTFOUND inventory-db.internal"
    fill(page, {"Title": "Stock lookups time out", "Service": "inventory-service", "Logs": logs})
    button(page, "Diagnose").click()
    expect(region(page, "Answer")).to_contain_text("No past incident is clearly this failure")
    expect(region(page, "Cause 1")).to_contain_text("Run ANALYZE on stock_levels")
    expect(region(page, "Cause 1")).to_contain_text(f"nothing like today's “{logs}”")
    audit(page)

    link(page, "Resolve this incident").click()
    feedback = region(page, "Were the precedents relevant?")
    expect(feedback.get_by_text("Possible match").first).to_be_visible()


def test_a_preset_is_diagnosed_by_keyboard_and_a_remedy_to_avoid_is_listed_once(page):
    page.set_viewport_size(PHONE)
    page.goto("/")
    page.get_by_role("button", name="It has happened before").press("Enter")
    expect(button(page, "Diagnose")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    restart = (
        region(page, "Cause 1").get_by_role("listitem").filter(has_text="Restart the checkout")
    )
    expect(restart).to_have_count(1)
    assert sorted(restart.get_by_role("link").all_inner_texts()) == ["sample-001", "sample-011"]
    expect(link(page, "Compare without memory")).to_have_count(0)  # there is no model


def test_a_runbook_is_uploaded_and_shown_verbatim_with_what_failed_today(page):
    page.goto("/history/runbooks")
    page.get_by_label("Choose files").set_input_files(RUNBOOK)
    expect(link(page, "Database connection pool exhausted")).to_be_visible()
    audit(page)
    go_to(page, "Triage")
    report = {"Title": "Checkout 503s, connection pool exhausted", "Service": "checkout-api"}
    fill(page, report | {"Description": "We restarted it twice, with no effect."})
    button(page, "Diagnose").click()
    expect(region(page, "Cause 1")).to_contain_text("No help today, going by the report")
    runbook = region(page, "Your runbook: Database connection pool exhausted")
    expect(runbook).to_contain_text("curl -s <pod>:9090/metrics")
    expect(runbook).to_contain_text("A step may repeat a failure")
    audit(page)
    link(runbook, "Whole runbook").click()
    expect(region(page, "Steps").get_by_label("Command").last).to_have_text(
        "kubectl -n shop rollout restart deploy/checkout-api"
    )
