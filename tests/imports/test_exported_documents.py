"""Documents as their tools export them. Each kind has a file in cases/field, and other forms."""

import io
import json
from datetime import UTC
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.styles import Font

from oncall_memory.imports.formats.html import from_html
from oncall_memory.imports.models import ReadOptions, cause_of
from oncall_memory.imports.reader import read_files, read_paths
from oncall_memory.runbooks.reader import read_runbook_files, read_runbook_paths
from tests.imports.postmortems.documents import docx, zipped

FIELD = Path(__file__).with_name("cases") / "field"


def read(name, content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return read_files([(name, data)], ReadOptions(**options))


def one(name, content):
    reading = read(name, content)
    assert (reading.problems, reading.warnings) == ([], [])
    (found,) = reading.incidents
    return found


def facts(incident):
    return dict(incident) | {
        "cause": cause_of(incident),
        "began": incident.occurred_at and f"{incident.occurred_at.astimezone(UTC):%F %R}",
        "remedies": [(remedy.action, remedy.outcome) for remedy in incident.remedies],
    }


RIGHT = {
    "pdf-wrapped-sentence.pdf": {
        "cause": "The outage was caused by an expired key, which left the ForecastFeed importer "
        "unable to fetch any new data."
    },
    "empty-section-text.md": {"root_cause": None, "remedies": []},
    "word-placeholder.docx": {
        "cause": "The id column had reached its largest value.",
        "remedies": [],
    },
    "struck-text.html": {
        "cause": "Our connection pool was set to five.",
        "remedies": [("We set the pool to fifty.", "UNVERIFIED")],
    },
    "service-takes-next-line.md": {"service": "labels", "status": "resolved"},
    "notion-relation.md": {"service": "Refunds"},
    "form-title.docx": {"title": "Meter readings arrive late"},
    "zone-named-by-city.md": {"began": "2026-07-13 15:40"},
    "confluence-storage.html": {
        "began": "2026-04-21 00:00",
        "cause": "The disk of Warehouse replica had filled up.",
        "remedies": [("We ran: stockctl resync --from-snapshot", "UNVERIFIED")],
    },
    "space-index.zip": {"title": "Fares are doubled"},
    "jira-api.json": {
        "id": "jira:OPS-41",
        "title": "Receipts have no logo",
        "began": "2026-03-02 09:15",
        "status": "resolved",
        "description": "Receipts print with a blank corner.\nOnly in the northern shops",
    },
    "pagerduty-api.json": {"title": "Basket API answers 502", "service": "basket"},
    "opsgenie-api.json": {"title": "Gift cards show a zero balance", "status": "resolved"},
}


@pytest.mark.parametrize("name", RIGHT)
def test_each_export_gives_its_right_result(name):
    found = facts(one(name, (FIELD / name).read_bytes()))
    assert {field: found[field] for field in RIGHT[name]} == RIGHT[name]


@pytest.mark.parametrize(
    "prompt",
    [
        "_No description provided._",
        "No notes have been added yet.",
        "[What ended the incident?]",
        "Click here to enter text.",
        "Type / to insert a block",
        "Add a brief description here",
        "How did we fix it?",
        "To be completed",
        "> List the steps taken to resolve the issue.",
        "_What was done, in two sentences_",
        "Won't Fix",
    ],
)
def test_a_prompt_is_no_fix(prompt):
    found = one("a.md", f"# Down\n## Summary\nNo page would load.\n## Resolution\n{prompt}")
    assert (found.remedies, [f for f in found.findings if f.kind == "fix"]) == ([], [])


@pytest.mark.parametrize("fix", ["Provide more memory to the pod.", "Add the missing index."])
def test_an_instruction_to_act_is_a_fix(fix):
    assert one("a.md", f"# Down\n## Resolution\n{fix}").remedies[0].action == fix


def test_an_unfilled_template_is_skipped_even_if_its_tool_dated_it():
    text = (
        "# Incident report\nDate: 2026-03-04\n## Summary\n[Say what happened]\n## Root cause\nTBD"
    )
    assert "template" in read("a.md", text).skipped[0].reason


def word_run(properties):
    runs = f"<w:r><w:rPr>{properties}</w:rPr><w:t>A vendor failed. </w:t></w:r><w:r><w:rPr>"
    with ZipFile(io.BytesIO(docx("# Down\n## Cause\nThe pool was small."))) as z:
        before, _, after = z.read("word/document.xml").decode().rpartition("<w:r><w:rPr>")
    return zipped({"word/document.xml": before + runs + after})


PAGE = "<style>{}</style><h1>Down</h1><h2>Cause</h2><p>{}The pool was small.</p>"
UNSEEN = {
    "class.html": PAGE.format(".c4{text-decoration:line-through}", "<b class=c4>A vendor.</b>"),
    "hidden.html": PAGE.format("", "<span style='DISPLAY : none'>A vendor failed.</span>"),
    "del.html": PAGE.format("", "<del>A vendor failed. </del><strike>Or DNS.</strike>"),
    "print.html": PAGE.format("@media print{.a{color:red} .b{display:none}}", "<a class=b>"),
    "inline.md": "# Down\n## Cause\n<s>A vendor failed.</s> ~~Or DNS.~~ The pool was small.",
    "jira.txt": "h1. Down\nh2. Cause\n-A vendor failed.- The pool was small.",
    "page.wiki": "= Down =\n== Cause ==\n<s>A vendor failed.</s> The pool was small.",
    "hidden.docx": word_run("<w:vanish/>"),
    "struck.docx": word_run("<w:dstrike/>"),
    "prompt.docx": word_run('<w:rStyle w:val="PlaceholderText"/>'),
}


@pytest.mark.parametrize("name", UNSEEN)
def test_hidden_and_struck_out_text_is_no_content(name):
    assert one(name, UNSEEN[name]).root_cause == "The pool was small."


def test_confluences_code_tasks_and_statuses():
    macro = '<ac:structured-macro ac:name="{}">{}</ac:structured-macro>'.format
    code = "<ac:plain-text-body><![CDATA[if a < b && c > d: <stop>]]></ac:plain-text-body>"
    status = '<ac:parameter ac:name="colour">Red</ac:parameter>'
    status += '<ac:parameter ac:name="title">Open</ac:parameter>'
    task = "<ac:task><ac:task-id>7</ac:task-id><ac:task-status>complete</ac:task-status>"
    task += "<ac:task-body>Alert on lag</ac:task-body></ac:task>"
    page = (
        f"<h1>Down</h1><p>Status: {macro('status', status)}</p><h2>Cause</h2><p>See <ac:link>"
        '<ri:page ri:content-title="X"/><ac:plain-text-link-body><![CDATA[the feed]]>'
        f"</ac:plain-text-link-body></ac:link>, which stopped.</p>{macro('code', code)}"
        f"<h2>Follow-ups</h2><ac:task-list>{task}</ac:task-list>"
    )
    found = one("page.xml", page)
    assert (found.status, found.root_cause) == ("open", "See the feed, which stopped.")
    assert "```\nif a < b && c > d: <stop>\n```" in found.narrative
    assert [(item.text, item.status) for item in found.action_items] == [("Alert on lag", "done")]
    stored = one("a.html", (FIELD / "confluence-storage.html").read_bytes()).narrative
    assert "ERROR replication slot stock_feed is inactive" in stored


def test_a_numbered_list_keeps_its_numbers_and_a_merged_cell_its_rows():
    assert "9. a\n10. b" in from_html("<ol start=9><li>a<li>b</ol>").markdown
    table = (
        "<table><tr><th>Title<th>Service<th>Root cause<tr><td>Slow<td rowspan=2>search<td>A lock"
        "<tr><td>Stale<td>A full disk</table>"
    )
    found = read("log.html", table).incidents
    assert [(i.service, i.root_cause) for i in found] == [
        ("search", "A lock"),
        ("search", "A full disk"),
    ]


@pytest.mark.parametrize(
    "properties",
    [
        "**Service:** billing\n**Severity:** 2",
        "Service: billing\nCustomers could not pay all day.",
        "Service:\nbilling\nIncident lead: Kim",
        "## Service\nbilling\nSeverity: SEV1",
        "Service: billing (https://www.notion.so/Billing-1b2c3d4e5f6a47b8c9d0e1f2a3b4c5d6?pvs=21)",
        "Service: [[billing]]",
    ],
)
def test_a_property_ends_with_its_line(properties):
    assert one("a.md", f"# Down\n\n{properties}\n\n## Cause\nA lock.").service == "billing"


@pytest.mark.parametrize(
    "opening",
    [
        "# Post-Incident Review\n**Title:** Cards are declined",
        "| Incident name | Cards are declined |\n|-|-|\n| Severity | 1 |",
        "# Title: Cards are declined",
        "# Title\nCards are declined",
    ],
)
def test_a_forms_label_is_no_part_of_the_title(opening):
    assert one("a.md", f"{opening}\n\n## Cause\nA lock.").title == "Cards are declined"


@pytest.mark.parametrize(
    ("text", "began"),
    [
        ("Start: 2026-07-13 18:40\n\nTime zone: São Paulo", "2026-07-13 21:40"),
        ("Start: 2026-07-13 18:40 Tokyo time", "2026-07-13 09:40"),
        ("## Timeline (New York)\n- 2026-01-13 18:40 Alert in London", "2026-01-13 23:40"),
        ("Start: 2026-07-13 18:40\n\n*All times are in Mumbai.", "2026-07-13 13:10"),
        ("Printed on May 2, 2026\n\nOn April 21, 2026 no card worked.", "2026-04-21 00:00"),
        (
            "Exported by Kim on 2026-05-02\n## Summary\nOn 21 April, none worked.",
            "2026-04-21 00:00",
        ),
        ("Printed 2026-05-02\n\nNo card worked on Tuesday, April 21.", "2026-04-21 00:00"),
        ("Posted May 2, 2026\n## Impact\nNo card worked on 2026-04-21.", "2026-04-21 00:00"),
        ("Review date: 2026-05-02\n\nNo card worked on 2026-04-21.", "2026-04-21 00:00"),
        ("Printed on May 2, 2026\n\nNo card worked for a while.", None),
    ],
)
def test_the_start_is_the_incidents_own_and_in_its_zone(text, began):
    assert facts(one("a.md", f"# Down\n{text}\n\n## Cause\nA lock."))["began"] == began


def test_a_zone_that_is_not_known_is_warned_of():
    text = "# Down\nStart: 2026-07-13 18:40\n\nAll times are in Gotham.\n## Cause\nA lock."
    assert "time zone" in read("a.md", text).warnings[0].reason


def test_lines_that_the_files_share_are_left_out_but_a_shared_cause_stays():
    page = (
        "# Outage {0}\nWe are moving to a new wiki on 2026-09-01!\n## Summary\nShop {0} was down.\n"
        "## Resolution\nWe restarted it.\n## Root cause\n{1}\n\nText is available under a licence."
    )
    causes = ["The disk was full.", "The disk was full.", "A key expired.", "A lock was held."]
    files = [(f"{n}.md", page.format(n, cause).encode()) for n, cause in enumerate(causes)]
    reading = read_files(files)
    assert [incident.root_cause for incident in reading.incidents] == causes
    for incident in reading.incidents:
        assert (incident.occurred_at, incident.remedies[0].action) == (None, "We restarted it.")
        assert "wiki" not in incident.narrative
    assert "Lines that many of the files share" in reading.skipped[0].reason


def test_a_templates_prompt_is_left_out_of_the_write_up_made_from_it():
    prompt = "Keep asking why until you reach a process."
    template = f"# Postmortem template\n## Root cause\n{prompt}"
    filled = f"# Down\n## Root cause\n{prompt}\n\nA lock was held."
    (found,) = read_files([("t.md", template.encode()), ("a.md", filled.encode())]).incidents
    assert found.root_cause == "A lock was held."


def test_real_pdfs_lose_their_sites_banner_and_licence(shared_data):
    reading = read_paths([shared_data / "wikimedia/pdf"], findings=False)
    assert len(reading.incidents) == 24
    for text in ("Toolforge webservices are", "Creative Commons", "Recent changes", "last edited"):
        assert not any(text in f"{i.description} {i.narrative}" for i in reading.incidents)


def test_a_trackers_word_for_closing_is_no_fix():
    words = ["Works as Designed", "Not a Bug", "Could not reproduce", "False alarm", "Obsolete"]
    rows = "".join(f"\nTicket {n},{word}" for n, word in enumerate(words))
    given = (FIELD / "resolution-word-as-fix.csv").read_bytes()
    for reading in (read("a.csv", given), read("b.csv", f"Summary,Resolution{rows}")):
        assert [incident.remedies for incident in reading.incidents] in ([[]] * 2, [[]] * 5)
    assert one("c.csv", "Summary,Resolution\nA,Cancelled the stuck job").remedies


def test_merged_cells_count_in_each_of_their_rows():
    _, export, chat = read_paths([FIELD / "merged-cells.xlsx"]).incidents
    assert export.service == "pricing"
    assert facts(chat)["remedies"] == [
        ("Restarted the broker", "FAILED"),
        ("Deleted old segments", "WORKED"),
    ]


def test_a_documents_rows_under_one_merged_title_are_one_incident():
    table = (
        "<table><tr><th>Title<th>Fix<th>Outcome<tr><td rowspan=2>Chat drops<td>Restarted it"
        "<td>did not help<tr><td>Deleted segments<td>worked</table>"
    )
    remedies = facts(one("log.html", table))["remedies"]
    assert remedies == [("Restarted it", "FAILED"), ("Deleted segments", "WORKED")]


def test_hidden_sheets_struck_cells_and_totals_are_no_incidents():
    book = openpyxl.Workbook()
    sheet, old = book.active, book.create_sheet("Old")
    for row in (
        ["Title", "Date", "Fix", "Downtime (min)", "Tickets"],
        ["Total outage", "2026-03-04", "Restart it", 45, 3],
        ["Subtotal", None, None, 45, 3],
        ["Total for Q1", None, None, "45 min", 3],
    ):
        sheet.append(row)
    sheet["C2"].font = Font(strike=True)
    old.append(["Title", "Root cause"])
    old.append(["A draft", "None yet"])
    old.sheet_state = "hidden"
    book.save(saved := io.BytesIO())
    reading = read("log.xlsx", saved.getvalue())
    assert [(i.title, i.remedies, i.impact_minutes) for i in reading.incidents] == [
        ("Total outage", [], 45)
    ]
    assert "hidden" in reading.skipped[-1].reason
    assert read("log.xlsx", saved.getvalue(), sheets=["Old"]).incidents[0].title == "A draft"


def node(kind, *content, **more):
    return {"type": kind, "content": list(content), **more}


def text(words, *marks):
    return {"type": "text", "text": words, "marks": [{"type": mark} for mark in marks]}


@pytest.mark.parametrize(
    "comment",
    [
        "h2. Root cause\nThe max_conn was 5.",
        node(
            "doc",
            node("heading", text("Root cause"), attrs={"level": 2}),
            node("paragraph", text("DNS. ", "strike"), text("The max_conn was 5.")),
        ),
    ],
)
def test_one_jira_issue_with_its_comments(comment):
    fields = {
        "summary": "Slow",
        "description": None,
        "status": {"name": "Waiting for Godot", "statusCategory": {"key": "indeterminate"}},
        "components": [{"name": "search"}],
        "comment": {"comments": [{"body": comment}]},
    }
    issue = {"key": "A-1", "self": "https://j.example/rest/api/3/issue/1", "fields": fields}
    found = one("a.json", json.dumps(issue))
    assert (found.status, found.service) == ("open", "search")
    assert found.root_cause == "The max_conn was 5."
    assert found.source_url == "https://j.example/browse/A-1"


def test_single_replies_of_pagerduty_and_opsgenie():
    paged = {"id": "Q1", "incident_number": 3, "title": "Slow", "status": "acknowledged"}
    found = one("a.json", json.dumps({"incident": paged | {"service": {"summary": "search"}}}))
    assert (found.id, found.status, found.service) == ("pagerduty:Q1", "open", "search")
    impact = {"impactStartDate": "2026-05-27T14:02:00Z", "impactEndDate": "2026-05-27T14:32:00Z"}
    alert = {"id": "5c", "tinyId": "7", "message": "Slow", "status": "closed"} | impact
    found = one("b.json", json.dumps({"data": alert, "took": 0.1}))
    assert (found.title, found.status, found.impact_minutes) == ("Slow", "resolved", 30)


def test_a_runbook_that_points_elsewhere_has_the_steps_from_there():
    books = read_runbook_paths([FIELD / "runbook-points-elsewhere.zip"], ReadOptions()).runbooks
    pointing, target = books.values()
    assert pointing.steps == target.steps
    assert "spoolctl held" in pointing.steps[0]


@pytest.mark.parametrize(
    "link",
    [
        "[Disks](../host/disk-full.md#steps)",
        "Follow the steps in [[Disk full]].",
        "See disk-full.md",
    ],
)
def test_other_ways_of_pointing_at_a_runbook(link):
    files = {
        "A.md": f"# A\n## Steps\n{link}",
        "disk-full.md": "# Disks\n1. Run `df`\n2. See [A](A.md)",
    }
    books = read_runbook_files([(n, t.encode()) for n, t in files.items()], ReadOptions()).runbooks
    assert books["a"].steps[0] == "1. Run `df`"


@pytest.mark.parametrize(
    ("line", "is_failed"),
    [
        ("Our status page was updated late", False),
        ("The escalation policy had been changed and paged nobody", False),
        ("Support articles were removed too early", False),
        ("Restarting the ingest workers", True),
        ("We gave the VM more cores, but it stayed slow", True),
    ],
)
def test_only_a_mitigation_under_what_did_not_work_is_a_failed_remedy(line, is_failed):
    found = one("a.md", f"# Down\n## Summary\nNo page would load.\n## What didn't work\n- {line}")
    assert facts(found)["remedies"] == [(line, "FAILED")] * is_failed


@pytest.mark.parametrize(
    "text",
    [
        "_No root cause has been documented._",
        "There are no updates for this incident.",
        "This section has not been filled in yet.",
        "Nothing added yet",
        "Not provided",
    ],
)
def test_a_note_that_nothing_was_written_is_no_cause_or_fix(text):
    page = f"# Orders stall\nNo order went through.\n## Root cause\n{text}\n## Resolution\n{text}"
    found = one("a.md", page)
    assert (found.root_cause, found.remedies) == (None, [])


def test_a_nested_css_rule_hides_only_what_it_selects():
    css = (
        "div.a span.old{text-decoration:line-through} p > .x{display:none} p .y:hover{display:none}"
    )
    cause = "<span class=old>DNS. </span><span class=y>A lock.</span><span class=x> Draft.</span>"
    page = f"<style>{css}</style><h1>Orders stall</h1><h2>Cause</h2><div class=a><p>{cause}</div>"
    assert one("a.html", f"{page}<p><span class=old>It held.").root_cause == "A lock.\nIt held."


def test_a_forms_subject_is_its_title_and_a_bare_city_its_zone():
    rows = "| Subject: | Orders stall |\n|-|-|\n| Started | 2026-07-13 18:40 Bangalore |"
    found = one("a.docx", docx(f"{rows}\n| Root cause | A lock was held. |"))
    assert found.title == "Orders stall"
    assert f"{found.occurred_at.astimezone(UTC):%H:%M}" == "13:10"


def test_a_pagerduty_event_is_read_as_its_incident():
    data = {"id": "Q1", "type": "incident", "number": 2, "title": "Cart answers 500"}
    found = one("a.json", json.dumps({"event": {"data": data | {"service": {"summary": "cart"}}}}))
    assert (found.title, found.service) == ("Cart answers 500", "cart")


def test_an_encoding_that_cannot_be_told_is_named_with_both_readings():
    table = "Title,Date\nGröße,2026-03-02\n".encode("cp1252")
    (warning,) = read("a.csv", table).warnings
    assert "'Größe' in cp1252" in warning.reason
    told = read("a.csv", table, encoding="cp1252")
    assert (told.incidents[0].title, told.warnings) == ("Größe", [])
