"""One incident, from a real Alertmanager's page to the next recurrence."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from testkit.alerts import ALERTMANAGER, alert, group
from testkit.scripted import RESTART
from tests.browser.support import PHONE, audit, button, field, fill, go_to, link, region
from tests.support.alertmanager import run_alertmanager
from tests.support.api import POOL, POOL_CAUSE, POOL_FIX

NOTE = "Only baskets with a voucher fail"


@pytest.fixture(scope="module")
def server(serve, model):
    with serve(env=model.env()) as server:
        yield server


def now():
    return datetime.now(UTC).isoformat()


def open_from_triage(page, title=POOL["title"]):
    go_to(page, "Triage")
    link(region(page, "Open incidents"), title).click()


def ask(page, question, answer):
    field(page, "Question").fill(question)
    button(page, "Ask").click()
    expect(region(page, "Ask the history")).to_contain_text(answer)
    return region(page, "Ask the history").inner_text()


def test_from_the_page_to_the_postmortem_and_the_next_time(page, server, model, tmp_path):
    deploy = {"service": POOL["service"], "summary": "Deploy v41", "url": "https://ci.example/41"}
    server.client.post("/api/changes", json=deploy).raise_for_status()
    with run_alertmanager(tmp_path, server.url, "hook") as send:
        send(alert(), startsAt=(began := now()))
        page.goto("/")
        expect(region(page, "Open incidents")).to_contain_text("Firing")
        audit(page)
        open_from_triage(page)
        expect(region(page, "Cause 1")).to_contain_text(RESTART)
        expect(region(page, "What changed")).to_contain_text("Deploy v41")

        fill(page, {"Your name": "Kim", "What you tried": RESTART})
        button(page, "Add").click()
        button(page, f"Failed: {RESTART}").click()
        expect(region(page, "What was tried")).to_contain_text(f"Failed: {RESTART}")

        other = page.context.new_page()
        other.goto(page.url)
        fill(other, {"Your name": "Ravi", "Note": NOTE})
        other.get_by_text("Add logs").click()
        field(other, "Logs").fill("ERROR VoucherCheck holds a connection")
        button(other, "Add").click()
        expect(field(other, "Note")).to_have_value("")
        other.close()
        expect(region(page, "What we know")).to_contain_text(f"by Ravi{NOTE}")  # with no reload
        expect(page.get_by_text("Not in this diagnosis yet")).to_be_visible()

        button(page, "Diagnose again").click()
        expect(region(page, "Since the last diagnosis")).to_contain_text(f"New to avoid: {RESTART}")
        expect(region(page, "Cause 1")).to_contain_text(RESTART)
        expect(region(page, "Cause 1")).to_contain_text("failed today")
        expect(region(page, "Cause 1")).not_to_contain_text("[Warning")
        for part in (RESTART, NOTE, "VoucherCheck holds", "Deploy v41"):
            assert part in model.requests[-1].text
        audit(page)
        button(page, "Rule out cause 1").click()
        expect(region(page, "Cause 1")).to_contain_text("It was ruled out today")
        button(region(page, "Ruled out"), "Reconsider").click()
        expect(region(page, "Ruled out")).to_have_count(0)
        ask(page, "What fixed it last time?", "The history does not say.")
        button(page, "Copy handover").click()
        assert f"{NOTE} (Ravi)" in page.evaluate("navigator.clipboard.readText()")

        field(page, "What you tried").fill(POOL_FIX)
        field(page, "Worked").check()
        button(page, "Add").click()
        expect(region(page, "What was tried")).to_contain_text(f"Worked: {POOL_FIX}")
        send(alert(), startsAt=began, endsAt=now())
        expect(page.get_by_text("The alerts have stopped.")).to_be_visible()

        link(page.get_by_role("main"), "Resolve").click()
        field(page, "Root cause").fill(POOL_CAUSE)
        button(page, "Preview").click()
        expect(page.get_by_role("dialog")).to_contain_text(f"FAILED: {RESTART}")
        expect(page.get_by_role("dialog")).to_contain_text(NOTE)
        button(page, "Save to memory").click()
        link(page, "Draft the postmortem").click()
        expect(region(page, "Postmortem draft")).to_contain_text(POOL_CAUSE)
        audit(page)
        with page.expect_download() as downloading:
            button(page, "Download").click()
        draft = downloading.value.path().read_text().replace("TBD", "412 orders failed.", 1)
        server.client.post("/api/import", files={"files": ("pm.md", draft)}).raise_for_status()
        (first,) = server.client.get("/api/incidents").json()["items"]

        send(alert(), startsAt=now())
        page.reload()  # or Triage may still list the resolved one, of the same title
        open_from_triage(page)
        expect(region(page, "Cause 1")).to_contain_text(POOL_FIX)
        expect(region(page, "Cause 1")).to_contain_text(first["title"])
        model.queue({"quotes": ["412 orders failed"], "answer": "412 of them."})
        assert "412 orders failed." in ask(
            page, "How many orders failed last time?", "412 of them."
        )
        audit(page)


def test_opening_by_hand_merging_and_splitting(page, server):
    lag = [alert(name="Lag", instance=name, summary="Consumers lag") for name in "ab"]
    server.client.post(ALERTMANAGER, json=group(*lag), auth=("", "hook")).raise_for_status()
    page.goto("/")
    field(page, "Title").fill("Orders arrive late")
    button(page, "Open an incident").click()
    expect(page.get_by_text("Not diagnosed yet")).to_be_visible()
    page.set_viewport_size(PHONE)
    button(page, "Add a note").click()
    expect(field(page, "Note")).to_be_focused()

    button(page, "Merge another into this one").click()
    choice = field(page, "Open incident")
    choice.select_option(choice.get_by_text("Consumers lag").get_attribute("value"))
    button(page, "Merge").click()
    region(page, "Alerts").get_by_label("instance=b").check()
    button(page, "Split into a new incident").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Consumers lag")
    expect(region(page, "Timeline")).to_contain_text("Split from “Orders arrive late”")


def test_a_storm_hides_neither_a_persons_incident_nor_one_of_its_own_alerts(page, server):
    mine = {"title": "Invoices are wrong", "occurred_at": "2026-03-01"}
    server.client.post("/api/incidents", json=mine).raise_for_status()
    names = [*(f"Noise{number}" for number in range(250)), "DiskFull"]
    storm = group(*(alert(name=name, summary=f"{name} fires") for name in reversed(names)))
    server.client.post(ALERTMANAGER, json=storm, auth=("", "hook")).raise_for_status()
    page.goto("/")
    expect(link(region(page, "Open incidents"), mine["title"])).to_be_visible()
    link(region(page, "Open incidents"), "Many different alerts are firing").click()
    alerts = region(page, "Alerts")
    button(alerts, "Next").click()
    expect(alerts).to_contain_text("201 to 251 of 251")
    field(alerts, "Search its alerts").fill("diskfull")
    expect(alerts).to_contain_text("1 alert found")
    alerts.get_by_label("DiskFull fires").check()
    button(page, "Split into a new incident").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("DiskFull fires")
