import pytest
from playwright.sync_api import expect

from testkit.alerts import ALERTMANAGER, alert, group
from tests.browser.support import audit, button, field, link, region


@pytest.fixture(scope="module")
def server(serve, no_real_provider):
    env = {"ONCALL_TOKEN": "sesame", "ONCALL_HINDSIGHT_URL": no_real_provider}
    with serve(env=env, ready=False) as server:
        yield server


def enter(page, token):
    field(page, "Token").fill(token)
    button(page, "Continue").click()


def test_it_asks_for_the_token_says_what_is_down_and_keeps_what_was_typed(page):
    page.goto("/")
    enter(page, "wrong")
    expect(page.get_by_text("The server refused that token")).to_be_visible()
    audit(page)
    enter(page, "sesame")
    expect(page.get_by_role("main")).to_contain_text("No Hindsight.")
    expect(page.get_by_role("main")).to_contain_text("Set ONCALL_MODEL")

    field(page, "Title").fill("DNS fails")
    page.route("**/api/incidents/analyze", lambda route: route.abort(), times=1)
    button(page, "Diagnose").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.reload()
    expect(field(page, "Title")).to_have_value("DNS fails")
    button(page, "Diagnose").click()
    expect(region(page, "Answer")).to_contain_text("nothing to go on")


def test_an_alert_that_stopped_asks_to_be_resolved(page, server):
    id = server.client.post(ALERTMANAGER, json=group(alert(status="resolved"))).json()["id"]
    page.goto(f"/history/incident?id={id}")
    enter(page, "sesame")
    expect(page.get_by_text("Resolve it, or nothing of it is remembered")).to_be_visible()
    link(page, "Resolve this incident").click()
    field(page, "Root cause").fill("A leak")
    button(page, "Preview").click()
    button(page, "Save to memory").click()
    expect(page.get_by_text(f"Remembered as {id}")).to_be_visible()
    assert server.client.get("/api/incidents?status=open").json()["total"] == 0
