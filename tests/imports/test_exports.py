"""Our own exports come back whole."""

import csv
import io
import json
import re

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncall_memory.demo.sample import sample_history
from oncall_memory.imports.exporting import COLUMNS, escape_formula, to_cell
from oncall_memory.imports.reader import read_files
from oncall_memory.records.models import Incident, Observation

AWKWARD = {
    "id": "N/A",
    "title": "Disk full;=1+1;x",
    "description": "## Root cause\n- a\n+ b\t@SUM(A1)\n'=kept",
    "logs": "HTTP/1.1 502\r\nServer: edge\r\n10%\r20%",
    "symptoms": ["Two\nlines", '["not", "json"]'],
    "remedies": [{"action": "Restart (twice)", "outcome": "FAILED"}],
    "root_cause": "TBD",
    "tags": ["a, b; c"],
}


async def fill(store):
    await store.transfer.take([*sample_history(), Incident(**AWKWARD)], actor=store.actor)


async def test_a_cell_that_excel_has_cut_changes_nothing(store):
    await store.take(
        ("a.jsonl", json.dumps({"id": "A", "title": "Slow", "logs": "a line\n" * 9999}))
    )
    rows = list(csv.reader(io.StringIO((await store.export("csv")).decode("utf-8-sig"))))
    csv.writer(saved := io.StringIO()).writerows([cell[:32_767] for cell in row] for row in rows)
    assert await store.counts(("all.csv", saved.getvalue())) == (0, 0, 1, 0)


async def test_json_lines_bring_back_feedback_and_sources(store):
    await store.take(("log.csv", "ID,Title\nA,Search is stale\nB,Login fails"))
    without_feedback = await store.export()
    seen = Observation(title="Old results", logs="index age 4h")
    await store.feedback.add(seen, {"A": True, "B": False}, actor=store.actor)
    exported = await store.export()
    first = json.loads(exported.splitlines()[0])
    assert [(f["seen"]["title"], f["relevant"]) for f in first["feedback"]] == [(seen.title, True)]
    assert [source["file"] for source in first["sources"]] == ["log.csv"]
    assert await store.counts(("all.jsonl", exported)) == (0, 0, 2, 0)
    await store.empty()
    await store.take(("all.jsonl", exported))
    assert await store.export() == exported
    await store.empty()
    await store.take(("all.jsonl", without_feedback))
    assert await store.counts(("all.jsonl", exported)) == (0, 2, 0, 0)
    assert await store.export() == exported


async def test_json_lines_bring_back_timelines_and_reviews(api):
    text = "# Search is stale\nIt was caused by a full disk. We deleted old segments to fix it."
    await api.post("/api/import", files={"files": ("2026-03-01-search.md", text)})
    assert (await api.read("/api/review"))["total"] == 1
    await api.send_json("/api/incidents/2026-03-01-search/review", {"accepted": []})
    id = (await api.send_json("/api/incidents", {"title": "Login fails"}))["id"]
    await api.send_json(f"/api/incidents/{id}/updates", {"text": "Only in Europe"})
    exported = (await api.get("/api/export")).text
    for line in exported.splitlines():
        await api.delete(f"/api/incidents/{json.loads(line)['id']}")
    assert (await api.post("/api/import", files={"files": ("a.jsonl", exported)})).is_success
    assert "Only in Europe" in (await api.get(f"/api/incidents/{id}/timeline")).text
    assert (await api.read("/api/review"))["reviewed"] == 1
    assert (await api.get("/api/export")).text == exported


async def test_an_edited_export_is_checked_and_masked(store):
    secret = "AKIA" + "Q" * 16
    await store.take(("log.csv", "ID,Title\nA,Search is stale"))
    await store.feedback.add(Observation(title="Old results"), {"A": True}, actor=store.actor)
    exported = (await store.export()).decode()
    await store.empty()
    broken = await store.take(("a.jsonl", exported.replace('"relevant": true', '"relevant": 7')))
    assert broken.refused[0].reason.startswith("feedback.relevant")
    await store.take(("a.jsonl", re.sub(r"Old results|log\.csv", secret, exported)))
    assert secret.encode() not in await store.export()
    await store.take(("own.json", json.dumps({"id": "B", "title": "Up", "feedback": ["Nice"]})))
    assert (await store.ledger.get("B")).extra == {"feedback": '["Nice"]'}


async def test_a_csv_export_changes_nothing_and_restores_every_field(store):
    await fill(store)
    records, whole, exported = (
        await store.ledger.all(),
        await store.export(),
        await store.export("csv"),
    )
    assert await store.counts(("all.csv", exported)) == (0, 0, len(records), 0)
    assert await store.export() == whole
    edited = exported.replace(b'"TBD"', b'"Logs were not rotated"')
    report = await store.take(("all.csv", edited))
    assert [change.field for r in report.records for change in r.changes] == ["root_cause"]
    await store.empty()
    await store.take(("all.csv", exported))
    assert await store.ledger.all() == records


async def test_no_separator_makes_a_formula_of_a_csv_export(store):
    await fill(store)
    text = (await store.export("csv")).decode("utf-8-sig")
    for separator, quoting in ((",", csv.QUOTE_ALL), (";", csv.QUOTE_NONE), ("\t", csv.QUOTE_NONE)):
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quoting=quoting)
        cells = [cell.lstrip('" ') for row in rows for cell in row]
        assert len(cells) > 31
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


async def test_an_unread_export_holds_no_connection(store):
    await fill(store)
    unread = [await store.transfer.export() for _ in range(17)]  # the pool has 16
    await store.empty()
    for file in unread:
        with file:
            assert len(file.readlines()) == 31


PIECES = [*"'\"=-;,()\r\n\t a", "FAILED: ", '["', '"]', " (", "\u2028"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)
remedies = st.fixed_dictionaries(
    {"action": texts, "outcome": st.just("WORKED")}, optional={"note": texts}
)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(texts, st.lists(texts, max_size=3), st.lists(remedies, max_size=2))
def test_any_record_survives_its_cells(text, items, remedies):
    fields = {"title": text, "logs": text, "symptoms": items, "extra": {text: text}}
    record, file = Incident(id=text, remedies=remedies, **fields), io.StringIO()
    cells = [escape_formula(to_cell(name, getattr(record, name))) for name in COLUMNS]
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows([COLUMNS, cells])
    assert read_files([("a.csv", file.getvalue().encode())]).incidents == [record]
