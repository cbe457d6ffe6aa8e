"""`oncall eval pages`, and the embeddings that it and every diagnosis store."""

import json

import pytest
from sqlalchemy import select

from oncall_memory.errors import InputError
from oncall_memory.evals.pages import (
    LabelledReport,
    ask_pages,
    match_to_history,
    read_pages,
    reliability,
    score_pages,
)
from oncall_memory.imports.reader import read_files
from oncall_memory.matching import embedding
from oncall_memory.records.models import Incident
from oncall_memory.retrieval import vectors
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.tables import passage_vectors
from testkit.histories import history, write
from tests.support.api import open_api


def test_reports_are_scored_with_and_without_their_incidents(command, service_settings, tmp_path):
    command("import", write(tmp_path / "history.jsonl", history(3)))
    reports = [
        {"title": "Writes fail with ENOSPC", "service": "edge", "relevant": ["INC-1"]},
        {"title": "Pods are OOMKilled every hour", "service": "edge", "relevant": ["INC-0"]},
        {"title": "Refunds are short by a penny", "relevant": []},
        {"title": "Of another history", "relevant": ["OTHER-1"]},
    ]
    scores = command.json("eval", "pages", write(tmp_path / "pages.jsonl", reports))
    for measure in ("first", "cited", "only_wrong_cited"):  # the second label is wrong on purpose
        assert scores[measure] == {"count": 1, "of": 2}
    assert scores["cited_when_absent"] == scores["high_right"] == {"count": 1, "of": 3}
    assert "INC-1" not in scores["answers"][1]["precedents"]
    assert "OTHER-1" in scores["notes"][0]


async def test_a_first_report_is_asked_once_with_only_earlier_records():
    ledger = IncidentIndex(None)
    for day in (1, 2, 3):
        ledger.add(Incident(id=f"D{day}", title="The disk is full", occurred_at=f"2026-01-0{day}"))
    page = LabelledReport(
        title="disk full", occurred_at="2026-01-02T23:00Z", file="D2", relevant=[], related=["D1"]
    )
    (asked,) = [one async for one in ask_pages([page], ledger)]
    assert (list(asked.precedents), len(ledger)) == (["D1"], 3)
    scores = score_pages([asked])
    assert (scores.useful_shown.count, scores.cited_neither.count) == (1, 0)


def test_an_incident_may_be_named_by_its_file():
    names = ["PM-10 - Disk full.md", "2020-02-25.html.md.erb", "PM-100"]
    records = [Incident(id=id, title="Down") for id in ("PM-1", "PM-10")]
    dated = read_files([(names[1], b"# The disk filled up\n\nWrites failed for an hour.")])
    (imported,) = dated.incidents
    records.append(imported)
    (page,), notes = match_to_history([LabelledReport(title="Down", relevant=names)], records)
    assert page.relevant == ["PM-10", imported.id]
    assert imported.id != "2020-02-25"  # a date alone does not tell two write-ups apart
    assert notes == ["Not among the resolved incidents: PM-100."]


@pytest.mark.parametrize(
    ("line", "message"), [('{"title": "Down"}', "line 2: relevant"), ("{oops", "line 2: not JSON")]
)
def test_a_faulty_line_is_named(tmp_path, line, message):
    (path := tmp_path / "a.jsonl").write_text(
        f"{json.dumps({'title': 'A', 'relevant': []})}\n{line}"
    )
    with pytest.raises(InputError, match=message):
        read_pages(path)


def test_each_probability_falls_in_one_band():
    bands = reliability([(0.0, False), (0.1, True), (0.2, False), (1.0, True)])
    assert [(band.right.count, band.right.of) for band in bands] == [
        (1, 2),
        (0, 1),
        (0, 0),
        (0, 0),
        (1, 1),
    ]


async def test_stored_vectors_are_reused_until_their_incident_changes(
    service_settings, monkeypatch
):
    async with open_api() as api:
        for id in ("INC-1", "INC-2", "INC-3"):
            await api.resolve(id=id)
        before = {p["id"]: p["probability"] for p in await api.precedents()}
    embedded, embed = [], embedding.embed
    monkeypatch.setattr(vectors, "embed", lambda texts: embedded.append(texts[0]) or embed(texts))
    async with open_api() as api:
        assert {p["id"]: p["probability"] for p in await api.precedents()} == before
        assert embedded == []
        await api.patch("/api/incidents/INC-2", json={"title": "Zebras block the door"})
        await api.delete("/api/incidents/INC-3")
        await api.precedents()
        async with api.oncall.database.reading() as connection:
            held = set(await connection.scalars(select(passage_vectors.c.incident_id)))
    assert (embedded, held) == (["Zebras block the door"], {"INC-1", "INC-2"})
