"""Signing in at a real provider, and pages that offer only what the role may do."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import PHONE, audit, button, field, link
from tests.support.identity_provider import identity_provider

RECORD = "/history/incident?id=sample-001"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with identity_provider(tmp_path_factory.mktemp("provider")) as provider:
        yield provider


@pytest.fixture(scope="module")
def server(serve, provider):
    with serve("--demo", env=provider.env | {"ONCALL_TOKEN": "sesame"}) as server:
        provider.register(server.url)
        yield server


def sign_in(page, provider, person):
    """The provider's own login page is not ours to test, so its API stands in for that."""

    def approve(route):
        leaving = route.fetch(max_redirects=0)
        back = provider.approve(person, leaving.headers["location"])
        route.fulfill(response=leaving, headers=leaving.headers | {"location": back})

    page.route("**/auth/login?*", approve)
    page.goto(RECORD)
    link(page, "Sign in with your work account").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Checkout returns 503")
    expect(button(page, "Your account")).to_be_visible()


def test_a_viewer_reads_and_is_offered_no_change(page, provider):
    sign_in(page, provider, "viewer")
    for offered in (link(page, "Correct"), link(page, "Resolve"), button(page, "Delete")):
        expect(offered).to_have_count(0)
    page.set_viewport_size(PHONE)
    page.goto("/")
    expect(button(page, "Find precedents")).to_be_visible()
    expect(button(page, "Open an incident")).to_have_count(0)
    field(page, "Title").fill("Checkout returns 503")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Precedents")).to_be_in_viewport()
    page.goto("/history/import")
    expect(page.get_by_text("This page needs the role responder.")).to_be_visible()
    button(page, "Your account").click()
    expect(page.get_by_text("You are a viewer")).to_be_visible()
    audit(page)
    button(page, "Sign out").click()
    expect(page.get_by_role("heading", name="You are signed out")).to_be_visible()
    assert page.request.get("/api/incidents").status == 401


def test_a_responder_writes_under_their_own_name(page, provider, server):
    sign_in(page, provider, "responder")
    expect(link(page, "Correct")).to_be_visible()
    expect(button(page, "Delete")).to_have_count(0)
    with page.expect_response("**/retire*"):
        button(page, "Retire").click()
    revisions = server.client.get("/api/incidents/sample-001").json()["revisions"]
    assert revisions[-1]["author"] == "responder (shop.example)"
    expect(button(page, "Restore")).to_have_count(0)


def test_an_admin_makes_and_revokes_a_token(page, server):
    page.goto("/tokens")
    field(page, "Token").fill("sesame")
    button(page, "Continue").click()
    field(page, "Name").fill("dashboard")
    button(page, "Make the token").click()
    headers = {"Authorization": f"Bearer {page.locator('main code').inner_text()}"}
    assert server.client.get("/api/incidents", headers=headers).status_code == 200
    audit(page)
    button(page, "Revoke dashboard").click()
    button(page.get_by_role("dialog"), "Revoke").click()
    expect(page.get_by_text("There are no personal tokens yet.")).to_be_visible()
    assert server.client.get("/api/incidents", headers=headers).status_code == 401


def test_an_admin_is_warned_before_revoking_their_own_token(page, server):
    made = server.client.post("/api/tokens", json={"name": "Kim", "role": "admin"}).json()
    page.goto("/tokens")
    field(page, "Token").fill(made["token"])
    button(page, "Continue").click()
    button(page, "Revoke Kim").click()
    expect(page.get_by_role("dialog")).to_contain_text("This is your own token.")
    button(page.get_by_role("dialog"), "Revoke").click()
    page.wait_for_url("**/signed-out")
    page.goto("/tokens")
    button(page, "Not now").click()
    expect(page.get_by_text("sent as the bearer of the Authorization header").first).to_be_visible()
