"""Replays of a history with no labels: its proposed repeats, a model that is down, two graders."""

import pytest
from playwright.sync_api import expect

from testkit.histories import history, lines, write
from testkit.model_server import batch_reply, error
from testkit.scripted import scripted_diagnosis
from tests.browser.support import audit, button, field, go_to, link, region


@pytest.fixture(scope="module")
def server(serve, model):
    with serve(env=model.env()) as server:
        records = [
            one | {"category": None, "duplicate_of": None, "narrative": f"Write-up of {one['id']}."}
            for one in history(5)
        ]
        server.oncall.run("import", write(server.oncall.folder / "history.jsonl", records))
        yield server


def start(page, grader):
    page.goto("/evidence")
    field(page, "Grader").select_option(label=grader)
    button(page, "Start the replay").click()


def test_the_report_follows_the_answers_to_its_proposals(page):
    start(page, "Confirmed repeats")
    verdict, repeats = region(page, "Verdict"), region(page, "Repeats")
    expect(verdict).to_contain_text("2 of 5 incidents may repeat an earlier one")
    audit(page)
    button(repeats, "Not the same").first.dblclick(delay=150)
    expect(verdict).to_contain_text("1 of 5 incidents may repeat")
    button(repeats, "Undo").click()
    expect(repeats).to_contain_text("2 proposals to answer")
    button(repeats, "Same problem").first.click()
    expect(verdict).to_contain_text("People have confirmed 1 repeat")
    expect(verdict).to_contain_text("Inconclusive")

    region(page, "Each incident, on its day").get_by_role("link").first.click()
    expect(region(page, "memory")).to_contain_text("It gave no answer")
    page.get_by_text("The write-up", exact=True).click()
    expect(region(page, "What it was")).to_contain_text("Write-up of INC-0.")


def test_an_outage_pauses_and_people_then_grade(page, model):
    model.respond(error(503, retry_after=0))
    start(page, "People")
    paused = region(page, "Paused")
    expect(paused).to_contain_text("does not answer")
    expect(region(page, "Verdict")).to_contain_text("No verdict yet: the replay is unfinished")
    audit(page)

    model.respond(scripted_diagnosis)
    cap = field(paused, "Pause after this many more tokens")
    cap.fill("0")
    assert not cap.evaluate("input => input.checkValidity()")
    cap.fill("")
    button(paused, "Try again").click()
    expect(region(page, "Verdict")).to_contain_text("answers wait to be graded")
    go_to(page, "Evidence")
    card = page.get_by_role("article").first
    expect(card).to_contain_text("Waiting for grades")

    card.get_by_role("link").click()
    expect(page.get_by_text("The answers are held back")).to_be_visible()
    link(page, "Start grading").click()
    progress = page.get_by_role("progressbar")
    for graded in range(int(progress.get_attribute("aria-valuemax"))):
        expect(progress).to_have_attribute("aria-valuenow", str(graded))
        page.get_by_role("button", name="Wrong").click()
    link(page, "Read the report").click()
    expect(region(page, "Verdict")).to_contain_text("right cause first in 0 of 5")


def test_a_batch_goes_out_as_one_file_and_comes_back_as_another(page, model, tmp_path):
    page.goto("/evidence")
    field(page, "Grader").select_option(label="People")
    page.get_by_label("Call no model").check()
    reports = write(tmp_path / "reports.jsonl", [{"file": "INC-3", "title": "TLS errors again"}])
    page.get_by_label("Use first reports from a file").set_input_files(reports)
    expect(page.get_by_text("Asks only the reports in reports.jsonl")).to_be_visible()
    button(page, "Start the replay").click()
    with page.expect_download() as download:
        button(page, "Download 3 requests").click()
    audit(page)
    replies = [batch_reply(line, scripted_diagnosis) for line in lines(download.value.path())]
    page.get_by_label("Add the replies").set_input_files(write(tmp_path / "out.jsonl", replies))
    expect(region(page, "Verdict")).to_contain_text("answers wait to be graded")
