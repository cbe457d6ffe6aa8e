"""Import a history, browse it, label it, replay it, and read what came out."""

import pytest
from playwright.sync_api import expect

from testkit.histories import history, write
from tests.browser.support import audit, button, field, go_to, link, region


@pytest.fixture(scope="module")
def server(serve, model):
    with serve(env=model.env()) as server:
        yield server


def test_import_browse_label_replay_and_grade(page, server, tmp_path):
    records = history()
    del records[-1]["category"]
    page.goto("/history/import")
    page.get_by_label("Choose files").set_input_files(write(tmp_path / "h.jsonl", [*records, {}]))
    expect(region(page, "Preview")).to_contain_text("h.jsonl, line 13")
    assert server.client.get("/api/incidents").json()["total"] == 0
    audit(page)
    button(page, "Import 12 incidents").click()
    link(page, "See the history").click()
    field(page, "Search").fill("enospc")
    expect(page.get_by_role("list", name="Incidents").get_by_role("listitem")).to_have_count(4)
    audit(page)
    link(page, "Insights").click()
    expect(region(page, "Most worth fixing")).to_contain_text("Worked ×4")
    audit(page)

    go_to(page, "Evidence")
    link(page, "Labelling").click()
    expect(region(page, "What kind of cause?")).to_be_visible()
    audit(page)
    for undo in (True, False):
        expect(region(page, "What kind of cause?")).to_be_visible()
        page.keyboard.press("3")
        expect(field(page, "Category")).to_have_value("memory_leak")
        page.keyboard.press("s")
        expect(page.get_by_text("Nothing needs a label")).to_be_visible()
        if undo:
            button(page, "Undo the last label").click()

    link(page, "Replays").click()
    expect(region(page, "A new replay")).to_contain_text("12 cases in 12 events")
    audit(page)
    button(page, "Start the replay").click()
    expect(region(page, "Verdict")).to_contain_text("right kind of cause in 10 of 12")
    expect(region(page, "Verdict")).to_contain_text("none 4 of 12")
    audit(page)
    with page.expect_download() as download:
        button(page, "Download the report").click()
    assert "10 of 12" in download.value.path().read_text()
    region(page, "Cases").get_by_role("link").first.click()
    expect(region(page, "memory")).to_contain_text("Correct by label")
    expect(region(page, "memory")).to_contain_text("Given to the model")
    expect(region(page, "none")).to_contain_text("Wrong by label")
    expect(region(page, "none")).to_contain_text("It was given no past incident")
    audit(page)

    link(page, "Back to the replay").click()
    link(page, "Grade or review the answers").click()
    expect(page.get_by_role("heading", name="The answer", exact=True)).to_be_visible()
    audit(page)
    page.get_by_role("button", name="Wrong").dblclick(delay=150)
    page.get_by_text("Review the grades").click()
    grades = page.get_by_role("list", name="Grades")
    expect(grades.get_by_role("listitem")).to_have_count(1)
    audit(page)
    button(grades, "Undo").click()
    expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "0")


def test_a_trial_appears(page, server):
    short = ["--trials", 1, "--sessions", 2, "--runs", 2]
    server.oncall.run("trial", "run", "--task", "quirk", "--out", "quirk", *short)
    page.goto("/evidence/trials")
    link(page, "Trial of quirk").click()
    expect(region(page, "Verdict")).to_contain_text("Inconclusive")
    expect(region(page, "What this run cannot show")).to_contain_text("warm-starting")
    audit(page)
