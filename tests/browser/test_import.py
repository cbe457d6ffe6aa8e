"""The preview tells what the import does, and the export gives it all back."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.support import audit, button, link, region

SHEETS = Path(__file__).parents[1] / "imports" / "cases" / "sheets"
LOG = """\
Title,Date,Tags,Owner
Search is stale,2026-03-25,service: search,Bo
Login fails,2026-03-26,service: auth,Bo
Orders time out,never,,Bo
"""


@pytest.fixture(scope="module")
def server(serve):
    with serve() as server:
        yield server


def test_each_choice_is_previewed_and_the_export_holds_the_result(page, server):
    server.client.post("/api/import", files={"files": ("log.csv", LOG)}).raise_for_status()
    book = SHEETS / "contacts-sheet.xlsx"
    files = {"log.csv": LOG.encode(), book.name: book.read_bytes()}
    page.goto("/history/import")
    page.get_by_label("Choose files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    preview = region(page, "Preview")
    expect(preview).to_contain_text("1 new, 0 to update, 2 unchanged")
    expect(preview).to_contain_text("log.csv: Owner")
    button(page, "Accept 2 proposed services").click()
    expect(preview).to_contain_text("1 new, 2 to update, 0 unchanged")
    expect(preview).to_contain_text("Sets the service to search")
    page.get_by_label("sheet Action items").check()
    expect(preview).to_contain_text("2 new, 2 to update")
    page.get_by_label("Login fails").uncheck()
    expect(preview).to_contain_text("2 new, 1 to update, 0 unchanged")
    audit(page)
    page.get_by_label("Time zone").fill("Europe/Berlin")
    button(page, "Preview").click()
    expect(page.get_by_label("Login fails")).not_to_be_checked()
    page.get_by_label("Time zone").fill("UTC")
    button(page, "Preview").click()
    expect(preview).to_contain_text("2 new, 1 to update, 0 unchanged")
    expect(page.get_by_label("Login fails")).not_to_be_checked()

    page.evaluate("scrollTo(0, 0)")
    expect(button(page, "Import 3 incidents")).to_be_in_viewport(ratio=1)
    button(page, "Import 3 incidents").click()
    expect(page.get_by_text("2 new, 1 updated, 0 unchanged.")).to_be_in_viewport()
    expect(region(page, "Result")).to_contain_text("log.csv, line 4: occurred_at")

    link(page, "Export").click()
    with page.expect_download() as download:
        button(page, "Export as JSON Lines").click()
    records = map(json.loads, download.value.path().read_text().splitlines())
    assert {record["title"]: record["service"] for record in records} == {
        "A down": "search",
        "Add a disk alert": None,
        "Login fails": None,
        "Search is stale": "search",
    }
    audit(page)


def test_a_possible_duplicate_is_merged_and_the_merge_undone(page, server):
    for name, title in (("a.csv", "Mail is late"), ("b.csv", "Mail is very late")):
        files = {"files": (name, f"Title,Date\n{title},2026-01-05")}
        server.client.post("/api/import", files=files).raise_for_status()
    page.goto("/history/import")
    listed = region(page, "Possible duplicates")
    expect(listed).to_contain_text("Mail is very late")
    audit(page)
    button(page, "Merge them").click()
    expect(listed).not_to_contain_text("Mail is very late")
    button(page, "Undo").click()
    expect(listed).to_contain_text("Mail is very late")
