"""Sheets as teams really keep them, and the exports of other tools in other languages."""

import io
import json
from pathlib import Path

import openpyxl
import pytest

from oncall_memory.errors import InputError
from oncall_memory.imports.models import ReadOptions
from oncall_memory.imports.reader import read_files
from oncall_memory.records.models import validate
from oncall_memory.text.decoding import NotTextError, decode
from oncall_memory.text.tabular import read_workbook

SHEETS = Path(__file__).parent / "cases" / "sheets"


def case(name, **options):
    return read((SHEETS / name).read_bytes(), name, **options)


def read(data, name="a.csv", **options):
    content = data.encode() if isinstance(data, str) else data
    return read_files([(name, content)], ReadOptions(**options))


def titles(reading):
    return [incident.title for incident in reading.incidents]


def test_outcomes_in_peoples_own_words():
    reading = case("outcomes.csv")
    outcomes = [incident.remedies[0].outcome for incident in reading.incidents]
    assert outcomes == [*["FAILED"] * 6, "MADE_WORSE", *["FAILED"] * 2, "WORKED", *["FAILED"] * 2]
    assert reading.warnings == []


@pytest.mark.parametrize("word", ["Meh", "Resolved, but it came back", "Not worse"])
def test_an_outcome_that_is_not_understood_is_warned_of_and_not_advised(word):
    text = f'Title,Fix,Outcome\nDown,Restarted,"{word}"\n'
    reading = read(text)
    (found,) = reading.incidents
    assert (found.remedies, found.extra) == ([], {"fix": "Restarted", "outcome": word})
    assert word in reading.warnings[0].reason
    assert read(text, columns={"outcome": ""}).incidents[0].remedies[0].outcome == "UNVERIFIED"


@pytest.mark.parametrize(
    ("name", "encoding", "title"),
    [("ru-cp1251.csv", "cp1251", "Поиск не работает"), ("ja-shiftjis.csv", "cp932", "検索が遅い")],
)
def test_a_legacy_encoding_is_read_and_named(name, encoding, title):
    reading = case(name)
    assert (titles(reading), reading.encodings) == ([title], {name: encoding})


def test_an_encoding_can_be_given():
    data = "Title\nCafé fermé\n".encode("mac_roman")
    assert titles(read(data, encoding="mac_roman")) == ["Café fermé"]
    assert "not utf-8" in read(data, encoding="utf-8").warnings[0].reason
    assert read("Title\nCafé\n").encodings == {}
    for name in ("klingon", "base64", "idna"):
        with pytest.raises(InputError, match="unknown encoding"):
            validate(ReadOptions, {"encoding": name})


@pytest.mark.parametrize(
    "text", ["\x1b[31mERROR\x1b[0m\n" * 5, "BMC is down", "a ~{<:Ky~} b", "a,b\n" * 99_999 + "é"]
)
def test_utf_8_stays_utf_8(text):
    assert decode(text.encode()) == text


def test_binary_data_is_not_text():
    with pytest.raises(NotTextError):
        decode(bytes(range(256)) * 10)


def test_no_row_vanishes_or_collides():
    reading = case("hash-title.csv")
    assert titles(reading) == ["#4521 checkout is down", "Total outage", "Login fails"]
    reading = case("na-id.csv")
    causes = [incident.root_cause for incident in reading.incidents]
    assert causes == ["Logs not rotated", "Core dumps", "No renewal", "Bad zone"]
    assert {incident.id[:4] for incident in reading.incidents} == {"inc-"}
    assert [notice.line for notice in read("Title,Date,Cause\nA,,\nTotal,1,\n").skipped] == [3]


def test_other_headers_are_read_and_unused_columns_named():
    reading = case("unknown-cols.csv")
    (found,) = reading.incidents
    assert (found.root_cause, found.remedies[0].action) == ("Disk was full", "Cleaned the disk")
    assert reading.tables[0].unused_columns == ["Severity", "Owner"]
    reading = case("de.csv")
    assert [(i.status, i.occurred_at.day) for i in reading.incidents] == [
        ("resolved", 25),
        ("resolved", 26),
    ]
    assert (reading.warnings, reading.incidents[0].root_cause) == ([], "Platte voll")


def test_a_date_and_its_times_in_separate_columns():
    def span(reading):
        (found,) = reading.incidents
        return f"{found.occurred_at:%m-%d %H:%M} {found.resolved_at:%m-%d %H:%M}"

    assert span(case("date-time-cols.csv")) == "03-25 14:30 03-25 15:10"
    text = "Title,Date,Time,End time\nDown,2026-03-25,11:30 PM,0:20\n"
    assert span(read(text)) == "03-25 23:30 03-26 00:20"
    assert span(read(text, timezone="Asia/Tokyo")) == "03-25 14:30 03-25 15:20"
    assert "no date" in read("Title,Start time\nDown,14:30\n").problems[0].reason


@pytest.mark.parametrize(
    ("name", "unread"),
    [("contacts-sheet.xlsx", ["Contacts", "Action items"]), ("other-headers-sheet.xlsx", ["2025"])],
)
def test_sheets_that_list_no_incidents_are_named_and_not_read(name, unread):
    reading = case(name)
    assert (titles(reading), [notice.sheet for notice in reading.skipped]) == (["A down"], unread)


def test_sheets_and_rows_can_be_chosen_and_left_out():
    chosen = case("other-headers-sheet.xlsx", sheets=["2025"], columns={"title": "What"})
    assert titles(chosen) == ["B down"]
    both = {"sheets": ["Sheet", "Contacts"]}
    assert titles(case("contacts-sheet.xlsx", **both, leave_out=["Contacts:3", "Sheet"])) == [
        "Alice Meyer"
    ]
    text = "ID,Title,Date\nA,One,\nB,Two,never\nC,Three,\nD,Four,\n"
    reading = read(text, leave_out=["a.csv:3-4", "A"])
    assert (titles(reading), reading.problems, len(reading.skipped)) == (["Four"], [], 3)
    for option in ({"leave_out": ["99"]}, {"sheets": ["2024"]}):
        with pytest.raises(InputError, match="Nothing was stored"):
            read(text, **option)


def test_a_refusal_names_its_sheet():
    book, data = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("2025")
    sheet.append(["Title", "Date"])
    sheet.append(["Down", "never"])
    book.save(data)
    assert str(read(data.getvalue(), "a.xlsx").problems[0]).startswith("a.xlsx[2025]:2: ")


def test_formatting_to_the_last_column_makes_no_cells():
    data = (SHEETS / "formatted-to-last-column.xlsx").read_bytes()
    assert sum(len(cells) for _, cells in read_workbook(data)[0].rows) < 50
    assert len(read(data, "a.xlsx").incidents) == 3


@pytest.mark.parametrize(
    "text",
    [
        "Résumé,Clé de ticket,État,Création,Résolu,Champs personnalisés (Root cause),"
        "Catégorie d'état\nDown,OPS-1,Livré,05/févr./26 2:22 PM,06/févr./26 9:00 AM,A lock,Terminé",
        "Resumo,Chave da item,Status,Criado,Resolvido,Campo personalizado (Causa raiz)\n"
        "Down,OPS-1,Concluído,05/fev/26 2:22 PM,06/fev/26 9:00 AM,A lock",
    ],
)
def test_jira_in_french_and_portuguese(text):
    reading = read(text)
    (found,) = reading.incidents
    assert (found.id, found.status, found.root_cause) == ("jira:OPS-1", "resolved", "A lock")
    assert f"{found.occurred_at:%m-%d %H} {found.resolved_at:%d}" == "02-05 14 06"
    assert reading.warnings == []


def test_cancelled_tickets_and_duplicates_are_not_memory():
    text = "Summary,Issue key,Status,Resolution,Status Category\n"
    text += "A,A-1,Cancelled,,Done\nB,A-2,Closed,Declined,Done\nC,A-3,Closed,Done,Done\n"
    assert [found.status for found in read(text).incidents] == ["retired", "retired", "resolved"]
    issue = {"number": 4, "title": "Down", "state": "CLOSED", "createdAt": "2026-03-05T14:00:00Z"}
    (found,) = read(json.dumps([issue | {"stateReason": "DUPLICATE"}]), "a.json").incidents
    assert found.status == "retired"


def test_servicenows_custom_fields():
    text = "number,short_description,u_root_cause,u_workaround\nINC1,Down,A lock,Use the replica\n"
    (found,) = read(text).incidents
    assert (found.root_cause, found.remedies[0].action) == ("A lock", "Use the replica")


def test_google_clouds_status_feed():
    incident = {
        "id": "aB3",
        "begin": "2026-03-05T14:00:00+00:00",
        "created": "2026-03-05T16:00:00+00:00",
        "end": "2026-03-05T17:00:00+00:00",
        "external_desc": "Queries time out",
        "affected_products": [{"title": "Cloud SQL"}],
        "updates": [
            {"when": "2026-03-05T17:00:00+00:00", "text": "## Root Cause\nA bad rollout."},
            {"when": "2026-03-05T16:00:00+00:00", "text": "Some queries fail."},
        ],
    }
    (found,) = read(json.dumps([incident]), "incidents.json").incidents
    assert (found.title, found.service, found.occurred_at.hour, found.resolved_at.hour) == (
        "Queries time out",
        "Cloud SQL",
        14,
        17,
    )
    assert (found.description, found.root_cause) == ("Some queries fail.", "A bad rollout.")
