"""Adding a connector, and seeing what it did and why it failed."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import audit, button, fill, link, region
from tests.support.sources import Repository, postmortem


@pytest.fixture(scope="module")
def server(serve):
    with serve() as server:
        yield server


def test_a_connector_is_previewed_synced_and_removed(page, tmp_path):
    repository = Repository(tmp_path / "ops")
    text = postmortem("Search is stale", "2025-05-06", "The indexer's disk filled up.")
    repository.commit({"pm/disk.md": text, "pm/README.md": "# Postmortems\n"})
    page.goto("/history/connectors")
    button(page, "Add a connector").click()
    fill(page, {"Name": "postmortems", "Address": str(repository.folder), "Branch": "trunk"})
    button(page, "Check and preview").click()
    expect(page.get_by_role("alert")).to_contain_text("no branch trunk")
    fill(page, {"Branch": "", "Paths": "pm"})
    button(page, "Check and preview").click()
    form = region(page, "Add a connector")
    expect(form).to_contain_text("Search is stale")
    expect(form).to_contain_text("Every viewer here can read what is synced")
    audit(page)

    button(page, "Add it").click()
    card = region(page, "postmortems")
    expect(card).to_contain_text("1 new")  # by the schedule
    card.get_by_text("What it changed").click()
    expect(link(card, "Search is stale")).to_be_visible()
    repository.commit({"pm/disk.md": None, "pm/README.md": None})
    button(card, "Sync now").click()
    expect(card).to_contain_text("The source lists nothing")
    audit(page)

    button(card, "Remove").click()
    button(page, "Remove it").click()
    expect(page.get_by_text("There are no connectors yet")).to_be_visible()
