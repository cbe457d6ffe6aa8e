"""What was typed survives a slow or lost reply, a colleague's work, and the next report."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import button, field, fill, go_to, link, region
from tests.support.api import POOL, RESTART

NOTE = "Do not delete the WAL without a snapshot"


@pytest.fixture(scope="module")
def server(serve):
    with serve() as server:
        yield server


def post(server, path, body):
    return server.client.post(f"/api/incidents{path}", json=body).raise_for_status().json()


def notes_of(server, id):
    timeline = server.client.get(f"/api/incidents/{id}/timeline").json()["timeline"]
    return [event["text"] for event in timeline if event["kind"] == "note"]


def lose_one_reply(page, pattern):
    page.route(pattern, lambda route: (route.fetch(), route.abort()), times=1)


def test_a_lost_reply_doubles_nothing_and_a_merge_takes_no_unsent_note(page, server):
    page.goto("/")
    field(page, "Title").fill("The primary's disk is full")
    lose_one_reply(page, "**/api/incidents")
    button(page, "Open an incident").click()
    expect(page.get_by_role("alert")).to_contain_text("No reply.")
    button(page, "Open an incident").click()
    field(page, "Note").fill(NOTE)
    (source,) = server.client.get("/api/incidents", params={"q": "primary"}).json()["items"]

    lose_one_reply(page, "**/updates")
    button(page, "Add").click()
    expect(page.get_by_role("alert")).to_contain_text("No reply.")
    target = post(server, "", POOL)["id"]
    post(server, f"/{source['id']}/merge", {"into": target})
    page.reload()
    expect(page.get_by_text("This incident goes on as")).to_be_visible()
    expect(field(page, "Note")).to_have_value(NOTE)

    held = []
    page.route("**/updates", lambda route: held.append(route), times=1)
    with page.expect_request("**/updates"):
        button(page, "Add").click()
    field(page, "Note").fill(f"{NOTE} The replica lags")
    field(page, "What you tried").fill(RESTART)
    held[0].continue_()
    expect(field(page, "Note")).to_have_value("The replica lags")
    expect(field(page, "What you tried")).to_have_value(RESTART)
    expect(button(page, "Add")).to_have_attribute("aria-busy", "false")
    button(page, "Add").click()
    expect(field(page, "Note")).to_have_value("")
    assert notes_of(server, target) == [NOTE, "The replica lags"]


def test_resolving_from_the_diagnosis_closes_its_incident_with_a_colleagues_note(page, server):
    page.goto("/")
    fill(page, {"Title": "Search is stale", "Logs": "ERROR the indexer is stuck"})
    button(page, "Diagnose").click()
    expect(link(page, "Resolve this incident")).to_be_visible()
    page.go_back()
    expect(field(page, "Logs")).to_have_value("ERROR the indexer is stuck")
    page.go_forward()
    expect(link(page, "Resolve this incident")).to_be_visible()
    button(page, "Open an incident").click()
    field(page, "What you tried").fill(RESTART)
    field(page, "Failed").check()
    button(page, "Add").click()
    expect(region(page, "What was tried")).to_contain_text(RESTART)
    (incident,) = server.client.get("/api/incidents", params={"q": "stale"}).json()["items"]
    post(server, f"/{incident['id']}/updates", {"text": "Only new products are missing"})

    page.go_back()
    link(page, "Resolve this incident").click()
    expect(region(page, "Notes")).to_contain_text("Only new products")
    field(page, "Root cause").fill("The indexer lost its lease")
    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"FAILED: {RESTART}")
    post(server, f"/{incident['id']}/updates", {"text": NOTE})
    button(page, "Save to memory").click()
    expect(page.get_by_text(f"Remembered as {incident['id']}.")).to_be_visible()
    expect(page.get_by_label("Text that was remembered")).to_contain_text(NOTE)

    go_to(page, "Triage")
    expect(field(page, "Title")).to_have_value("")
    expect(field(page, "Logs")).to_have_value("")
