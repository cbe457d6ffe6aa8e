"""How long users were affected, and what was left to do, as write-ups word them."""

import pytest

from oncall_memory.imports.postmortems.actions import items_in
from oncall_memory.imports.reader import read_files
from tests.imports.postmortems.documents import docx

LATE = "\n## Timeline\n- 09:00 Alert\n- 2026-03-05 16:00 Review held, ticket resolved"


def read(text, name="2026-03-04-down.md"):
    data = text if isinstance(text, bytes) else f"# Checkout\n{text}".encode()
    (found,) = read_files([(name, data)]).incidents
    return found


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        (f"Checkout was down for about 8 minutes.{LATE}", 8),
        (f"A two-hour outage kept everyone from paying.{LATE}", 120),
        ("The host crashed. It did not page because the 30 days of downtime had not ended.", None),
        ("Payments failed for an hour and a half.", 90),
        ("Customers could not pay for three quarters of an hour.", 45),
        ("Search was down for 20 minutes because the cache was cold.", 20),
        ("Service was restored after 25 minutes.", 25),
        ("It took 42 minutes to restore service.", 42),
        ("Backups had been failing for 6 days. Users could not log in for 18 minutes.", 18),
        ("Payments failed for twenty-five minutes. We watched for 3 hours.", 25),
        ("Errors were served between 23:50 and 00:20 UTC.", 30),
        ("Pages were slow from 2:10 to 2:45 pm.", 35),
        ("At 09:10 pages began to fail, and service was restored at 10:05.", 55),
        ("Downtime: 1h50m\n\nTime to resolve: 2 days", 110),
        ("Start: 2026-03-04 23:40\nEnd: 00:10\n\nNo page would load.", 30),
        (
            "## Timeline\n- 08:00 Deploy\n- 21:20 OUTAGE BEGINS\n- 21:55 OUTAGE ENDS\n"
            "- 2026-03-05 12:00 Incident resolved",
            35,
        ),
        (
            "## Timeline\n- 09:00 Errors rise\n- 09:10 Restarted; not resolved\n- 09:20 Recovered\n"
            "- 09:25 Errors again\n- 09:40 Back to normal\n- 15:00 Closed as resolved",
            40,
        ),
        ("## Impact\nNo customer impact.\n## Cause\nA lock.", 0),
        (f"Pages were slow for a while.{LATE}", None),
        ("The failure went unnoticed for 3 hours.", None),
        ("The job runs for 10 minutes and then sends a report.", None),
    ],
)
def test_impact(text, minutes):
    assert read(text).impact_minutes == minutes


@pytest.mark.parametrize(
    ("table", "minutes"),
    [
        ("Title,Duration\nA,1h 30m", 90),
        ("Title,Downtime (hours)\nA,1.5", 90),
        ("Title,Duration\nA,01:30", 90),
        ("Title,Duration\nA,90", None),
        ("Title,Start,End\nA,2026-03-04 09:00,2026-03-04 10:30", 90),
        ("Title,Created,Resolved\nA,2026-03-04 09:00,2026-03-04 10:30", None),
    ],
)
def test_impact_in_a_table(table, minutes):
    assert read(table.encode(), "log.csv").impact_minutes == minutes


LINK = "https://t.example/7"
ITEMS = [("Alert on queue lag", "done", "Kim", LINK), ("Test the restore", "open", None, None)]
TABLE = (
    "## Corrective actions\n| Action | Owner | Status | Ticket |\n|-|-|-|-|\n"
    f"| Alert on queue lag | Kim | Complete | {LINK} |\n| Test the restore | TBD | In progress | |"
)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        docx(f"# Checkout\n## Cause\nA lock.\n{TABLE}"),
        f"## Notes\n- [x] [Alert on queue lag]({LINK}) @Kim\n- [ ] Test the restore",
        f"**Next steps**\n1. Alert on queue lag\n   - Owner: Kim\n   - Status: Done\n"
        f"   - Ticket: {LINK}\n2. Test the restore (TODO)",
        f"## Lessons\n- Be calm at night\n### Follow-ups\n- Alert on queue lag (Kim, done) {LINK}\n"
        "- Test the restore - in progress\n- N/A",
    ],
)
def test_action_items(text):
    found = read(text if isinstance(text, bytes) else f"## Cause\nA lock.\n{text}").action_items
    for item, (words, *rest) in zip(found, ITEMS, strict=True):
        assert item.text.startswith(words)
        assert [item.status, item.owner, item.url] == rest


def test_a_tasks_own_words_are_no_status():
    text = "## Action items\n- Close open connections when done https://t.example/TODO-7"
    text += "\n- Buy a second site (won't do)"
    found = read(f"## Cause\nA lock.\n{text}").action_items
    assert [item.status for item in found] == ["unknown", "dropped"]


@pytest.mark.parametrize(
    "ticket", ["[TODO-7](https://t.example/browse/TODO-7)", "t.example/browse/DONE-3", "WIP-12"]
)
def test_a_tickets_key_is_no_status(ticket):
    (item,) = read(f"## Cause\nA lock.\n## Actions\n- [Kim] Add a timeout {ticket}").action_items
    assert (item.status, item.owner) == ("unknown", "Kim")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("Status: Unresolved Alert on queue lag", "open"),
        ("Status: Pending - Alert on queue lag", "open"),
        ("status: done. Alert on queue lag", "done"),
    ],
)
def test_an_opening_status_is_no_part_of_the_task(line, status):
    assert [(item.text, item.status) for item in items_in(line)] == [("Alert on queue lag", status)]
