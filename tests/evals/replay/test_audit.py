import json

import pytest

from oncall_memory.errors import InputError
from testkit.histories import history, write


@pytest.fixture
def audit(command, tmp_path):
    def audit(source, split):
        path = write(tmp_path / "history.jsonl", source) if isinstance(source, list) else source
        result = command("eval", "audit", path, "--split", split, "--json", exit_codes=(0, 3))
        leaks = {(leak["case"], leak["kind"]) for leak in json.loads(result.stdout)["leaks"]}
        assert result.exit_code == (3 if leaks else 0)
        return leaks

    return audit


def test_a_recurrence_is_no_leak_and_a_held_out_past_sees_the_future(audit):
    assert audit(history(), "time") == set()
    assert audit(history(), "first:1") == {("INC-0", "future")}


@pytest.mark.parametrize("shared", [{"group": "g"}, {"source_url": "https://wiki.example/1"}])
def test_twins_by_group_or_source(audit, shared):
    first, second, third = history(3)
    assert audit([first | shared, second | shared, third], "time") == {("INC-1", "twin")}


def test_a_twin_by_content_needs_the_cause_and_no_dates_between(audit):
    undated = [{k: v for k, v in r.items() if k[-3:] not in ("_at", "_of")} for r in history(4)]
    assert audit(undated, "first:1") == {("INC-0", "twin")}
    undated[3]["root_cause"] = "A proxy stripped the intermediate chain"
    assert audit(undated, "first:1") == set()
    assert audit(undated, "group") == audit(undated, "novel") == set()


def test_a_query_that_gives_away_its_answer(audit):
    records = history(4)
    records[3]["description"] = "It was caused by an expired certificate: the certificate ran out."
    assert audit(records, "time") == {("INC-3", "giveaway")}


def test_an_undated_file_is_refused_for_the_time_split(command, tmp_path):
    path = write(tmp_path / "undated.jsonl", [{"title": "One"}, {"title": "Two"}])
    with pytest.raises(InputError, match="group"):
        command("eval", "audit", path)


def test_the_public_data(audit, command, shared_data):
    leaky = audit(shared_data / "opensre" / "leaky.jsonl", "first:10")
    assert len([case for case, kind in leaky if kind == "twin"]) == 10
    grouped = audit(shared_data / "opensre" / "incidents.jsonl", "group")
    assert "twin" not in {kind for _, kind in grouped}
    plan = command.json("eval", "plan", shared_data / "hadoop" / "incidents.jsonl")
    assert [one["cases"] for one in plan["graders"] if one["grader"] == "precedent"] == [66]


def test_copies_with_only_a_category_are_twins(audit):
    first = {name: value for name, value in history(1)[0].items() if name != "root_cause"}
    same_day = first | {"id": "copy", "resolved_at": None}
    assert ("INC-0", "twin") in audit([first, same_day, history(2)[1]], "first:1")
