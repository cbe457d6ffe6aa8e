"""The commands that take a person's word: sheets of grades, labels and confirmed repeats."""

import csv

import pytest

from oncall_memory.errors import InputError
from oncall_memory.evals.replay.grading.human import graded_items
from testkit.histories import history, lines, write
from tests.support.runs import make_run


@pytest.fixture
def sheet(command, tmp_path):
    """A run that waits for a person's grades, and the rows of its sheet."""
    run = make_run(tmp_path / "run", {"memory": "11", "none": "00"}, grader="human")
    command("eval", "sheet", "run", "--out", "sheet.csv")
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig") as file:
        return run, list(csv.DictReader(file))


def test_a_sheet_is_read_back_as_a_spreadsheet_saves_it(command, sheet, tmp_path):
    run, rows = sheet
    words = ["Correct", "", " no", "partly"]
    filled = [f"{row['item']};{word};é" for row, word in zip(rows, words, strict=True)]
    text = "\r\n".join(["Grades of May", "Item;Judgment;Notes", *filled, filled[0]])
    (tmp_path / "filled.csv").write_text(text, encoding="utf-16")
    said = command("eval", "grade", "run", "--sheet", "filled.csv", "--by", "Kim").stderr
    assert "Read 3 judgements" in said
    assert sorted((one.judgement, one.note, one.by) for one in graded_items(run)) == [
        (judgement, "é", "Kim") for judgement in ("correct", "partial", "wrong")
    ]
    with pytest.raises(InputError, match="may hold grades"):
        command("eval", "sheet", "run", "--out", "filled.csv")


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("{second},maybe", "Row 3: 'maybe' is not"),
        ("item-1,wrong", "Row 3: 'item-1' is no item"),
        ("{first},wrong", "Row 3 grades .* differently"),
        ('{second},"wrong\n{first},wrong', "Row 3 has a quotation mark"),
    ],
)
def test_a_faulty_sheet_names_its_row_and_saves_nothing(command, sheet, tmp_path, row, said):
    run, rows = sheet
    text = f"item,judgement\n{{first}},correct\n{row}\n"
    (tmp_path / "filled.csv").write_text(text.format(first=rows[0]["item"], second=rows[1]["item"]))
    with pytest.raises(InputError, match=said):
        command("eval", "grade", "run", "--sheet", "filled.csv")
    assert graded_items(run) == []


def test_one_incident_is_rewritten_and_linked_in_a_copy(command, tmp_path):
    records = history(4)
    del records[3]["duplicate_of"]
    label = ["eval", "label", write(tmp_path / "in.jsonl", records), "--out", "out.jsonl"]
    answers = ["what", "r", "Logins fail", "-", "a;b", "9", "", "1"]
    said = command(*label, "--incident", "INC-3", input="\n".join(answers)).stdout
    assert "Answer y or r" in said
    assert "not on the list" in said
    assert "Nothing is left to label" in command(*label).stdout
    last = lines(tmp_path / "out.jsonl")[3]
    assert (last["title"], last["symptoms"]) == ("Logins fail", ["a", "b"])
    assert (last["category"], last["duplicate_of"]) == (records[3]["category"], "INC-0")
    assert "description" not in last


@pytest.mark.parametrize("source", [["history.jsonl"], []], ids=["file", "ledger"])
def test_the_report_follows_confirmed_repeats(command, service_settings, tmp_path, source):
    unlabelled = [
        {name: value for name, value in one.items() if name not in ("category", "duplicate_of")}
        for one in history(5)
    ]
    write(tmp_path / "history.jsonl", unlabelled)
    if not source:
        command("import", "history.jsonl")
    command("eval", "run", *source, "--out", "run")
    command("eval", "confirm", "run", input="n\nu\ny\nn\n")
    report = command.json("eval", "report", "run")
    assert [one["confirmed"] for one in report["repeated"]] == [True]
