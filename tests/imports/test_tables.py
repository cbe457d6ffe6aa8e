import csv
import io
import json
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncall_memory.imports.models import Preview, ReadOptions
from oncall_memory.imports.reader import read_files

ROWS = [
    ["ID", "Title", "Service", "Date", "Root cause", "Fix", "Outcome"],
    ["A-1", "Café menu; empty", "menu", "2026-03-25 14:30", "Two\nlines", 'Set "x", y', "worked"],
    ["A-2", "Slow login", "auth", "2026-04-02 09:00", "", "", ""],
]


def table(rows=ROWS, separator=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue()


def workbook():
    book, data = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet()
    for row in (["Report"], [], ROWS[0]):
        sheet.append(row)
    for row in ROWS[1:]:
        sheet.append([*row[:3], datetime.fromisoformat(row[3]), *row[4:]])
    book.save(data)
    return data.getvalue()


def read(data, name="history.csv", **options):
    content = data.encode() if isinstance(data, str) else data
    return read_files([(name, content)], ReadOptions(**options))


VARIANTS = {
    "semicolons": table(separator=";"),
    "tabs in UTF-16": table(separator="\t", ending="\r\n").encode("utf-16"),
    "Windows-1252": table().encode("cp1252"),
    "a mark and a sep line": "\ufeffsep=;\n" + table(separator=";"),
    "title and empty rows": table([["Incidents, 2026"], [], *ROWS, [""] * 7, ["Total", "2"]]),
    "capitals": table([[name.upper() for name in ROWS[0]], *ROWS[1:]]),
    "a repeated header": table([*ROWS[:2], ROWS[0], ROWS[2]]),
    "day first": table().replace("2026-03-25", "25/03/2026").replace("2026-04-02", "02/04/2026"),
    "a workbook": workbook(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_table_reads_the_same_however_it_was_saved(name):
    reading, plain = read(VARIANTS[name]), read(table()).incidents
    assert (reading.incidents, reading.problems) == (plain, [])
    assert (plain[0].title, plain[0].root_cause) == ("Café menu; empty", "Two\nlines")
    assert plain[0].remedies[0].outcome == "WORKED"
    preview = Preview.of(reading.incidents)
    assert (preview.without_cause, preview.without_fix) == (1, 1)


def test_an_ambiguous_date_gets_a_message_and_an_option():
    text = "title,date\nSlow,03/04/2026\n"
    assert "--date-order" in read(text).problems[0].reason
    assert read(text, date_order="mdy").incidents[0].occurred_at.month == 3


def test_bad_rows_are_reported_by_line_and_the_rest_go_in():
    reading = read('title,date\nOne,2026-01-01\n,2026-01-02\nTwo,never\nA,b,c\n"Open,\nLast,\n')
    assert [incident.title for incident in reading.incidents] == ["One", "Last"]
    assert sorted(problem.line for problem in reading.problems) == [3, 4, 5, 6]
    reading = read('{"title": "One"}\n{"title": \n{"service": "x"}\n{"title": "Two"}', "a.jsonl")
    assert (len(reading.incidents), sorted(p.line for p in reading.problems)) == (2, [2, 3])


def test_a_column_map():
    text = "Kopf,Warum\nDown,A loop\n"
    assert "--column" in read(text).problems[0].reason
    (found,) = read(text, columns={"title": "Kopf", "root_cause": "Warum"}).incidents
    assert (found.title, found.root_cause) == ("Down", "A loop")


def test_jira():
    header = (
        "Summary,Issue key,Resolution,Created,Labels,Labels,Description,Comment,Status Category"
    )
    report = "h2. Impact\n*All* of {{/pay}}, see [the graph|https://g.example] !a.png!"
    comment = "05/Mar/26 3:00 PM;u1;Root cause: a lock; held.\n\nFix: killed the query"
    row = ["Pay fails", "OPS-1", "Done", "05/Mar/26 2:22 PM", "a", "b", report, comment, "Done"]
    (found,) = read(table([header.split(","), row])).incidents
    assert (found.id, found.tags, found.occurred_at.hour) == ("jira:OPS-1", ["a", "b"], 14)
    assert (found.description, found.root_cause) == ("All of /pay, see the graph", "a lock; held.")
    assert [remedy.action for remedy in found.remedies] == ["killed the query"]


def test_servicenow_and_pagerduty():
    header = ["number", "short_description", "state", "category", "close_code", "close_notes"]
    row = ["INC1", "Down", "Closed", "Network", "Solution provided", "'- Replaced the cable"]
    (found,) = read(table([header, row])).incidents
    assert (found.id, found.category) == ("servicenow:INC1", None)
    assert (found.remedies[0].action, found.remedies[0].outcome) == (
        "- Replaced the cable",
        "WORKED",
    )
    text = "id,description,service_name,escalation_policy_name,resolved_on\nQ1,Disk full,db,p,\n"
    (found,) = read(text).incidents
    assert (found.id, found.title, found.status) == ("pagerduty:Q1", "Disk full", "open")


def test_github_issues_and_statuspage():
    body = "## Summary\nIt is down.\n## Root cause\nA typo.\n## Action items\n- [ ] Add a linter"
    issue = {
        "number": 4,
        "title": "Down",
        "body": body,
        "state": "CLOSED",
        "url": "https://g/o/r/issues/4",
    }
    (found,) = read(json.dumps([issue | {"createdAt": "2026-03-05T14:00:00Z"}]), "i.json").incidents
    assert (found.id, found.description, found.root_cause) == (
        "github:o/r#4",
        "It is down.",
        "A typo.",
    )
    assert found.remedies == []
    updates = [
        {"status": "identified", "body": "A bad deploy.", "display_at": "2026-03-05T15:00:00Z"},
        {"status": "investigating", "body": "Orders fail.", "display_at": "2026-03-05T14:00:00Z"},
    ]
    page = {
        "incidents": [
            {"id": "x", "name": "Errors", "status": "resolved", "incident_updates": updates}
        ]
    }
    (found,) = read(json.dumps(page), "s.json").incidents
    assert (found.description, found.narrative) == ("Orders fail.", "A bad deploy.")
    typed = json.dumps(page).replace("investigating", " Investigating").replace("resol", "RESOL")
    assert read(typed, "s.json").incidents == [found]


PIECES = [
    "# ",
    "## Root cause",
    "- **Fix**:",
    "|",
    "|-|-|",
    "\n",
    "\n\n",
    "---\n",
    "**",
    "title",
    ",",
]
PIECES += [";", '"', "date", "2026-13-45", "03/04/26", "{", "}", "[", "]", ":", "\0", "## Timeline"]
PIECES += [
    '"title":',
    '"incident_updates":',
    "Issue key",
    "Summary",
    "null",
    "1e999",
    "25:61",
    "> ",
]


@seed(1)
@settings(max_examples=600, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(PIECES) | st.text(st.characters(codec="utf-8"), max_size=8), max_size=40
    ),
    st.sampled_from(["a.md", "a.csv", "a.json", "a"]),
)
def test_any_file_gives_records_or_a_reason(pieces, name):
    reading = read("".join(pieces), name)
    assert reading.incidents or reading.problems or reading.skipped
    assert reading == read("".join(pieces), name)


words = st.text("abcé ,;\"'\n|", min_size=1, max_size=20).map("w{}w".format)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(st.lists(words, min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_cell_survives_any_separator(causes, separator):
    rows = [["id", "title", "root cause"], *([n, "Down", cause] for n, cause in enumerate(causes))]
    assert [found.root_cause for found in read(table(rows, separator)).incidents] == causes


def test_statuses_that_are_unknown_or_yes_and_no():
    reading = read("title,status\nOne,Parked\n")
    assert (reading.incidents[0].status, reading.warnings[0].line) == ("open", 2)
    statuses = [found.status for found in read("title,resolved\nOne,Yes\nTwo,No\n").incidents]
    assert statuses == ["resolved", "open"]


def test_row_numbers_are_no_ids_and_a_close_code_is_no_fix():
    assert len({read(f"No,title\n1,{title}\n").incidents[0].id for title in "ab"}) == 2
    header = "number,short_description,state,close_code,close_notes\n"
    rows = "A,x,Closed,Duplicate,See B\nB,y,Closed,Solution provided,We will add a disk\n"
    outcomes = [[r.outcome for r in found.remedies] for found in read(header + rows).incidents]
    assert outcomes == [[], ["UNVERIFIED"]]
