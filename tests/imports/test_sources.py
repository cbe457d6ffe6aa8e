"""Importing again: which record a row is, and whose word counts."""

import json
from pathlib import Path

import pytest

from oncall_memory.imports.reader import read_paths
from oncall_memory.records.ledger import admit_correction

CASES = Path(__file__).parent / "cases"
SHEETS = CASES / "sheets"
HEADER = "Title,Service,Date,Root cause,Fix\n"
ROWS = [
    "Search is stale,search,2026-03-01 10:00,The indexer's disk was full,Deleted segments\n",
    "Login fails,auth,2026-03-09 08:00,The certificate expired,Renewed it\n",
    "Orders time out,orders,2026-04-02 17:30,A missing index,Added it\n",
]
NEW, UPDATED, UNCHANGED, REFUSED = (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)


async def causes(store):
    return sorted(incident.root_cause or "" for incident in await store.ledger.all())


async def test_a_stale_ticket_leaves_a_persons_resolution(store):
    resolution = {"id": "OPS-7", "title": "Checkout 502", "root_cause": "The pool was exhausted"}
    await store.resolve(resolution)
    before = await store.ledger.get("OPS-7")
    (record,) = (await store.take(SHEETS / "stale-ticket.csv")).records
    assert await store.ledger.get("OPS-7") == before
    assert {kept.field for kept in record.kept} == {"status", "root_cause", "remedies"}
    assert await store.counts(("a.csv", "ID,Title,Tags\nOPS-7,Checkout 502,sev1")) == UPDATED
    assert await store.counts(("a.csv", "ID,Title,Tags\nOPS-7,Checkout 502,sev2")) == UPDATED
    fields = (await store.transfer.provenance("OPS-7")).fields
    said = {name: (fields[name].kind, fields[name].name) for name in ("root_cause", "tags")}
    assert said == {"root_cause": ("person", "Kim"), "tags": ("file", "a.csv:2")}


async def test_an_edited_row_updates_its_record_and_the_old_file_does_not_undo_it(store):
    before, after = SHEETS / "edited-before.csv", SHEETS / "edited-after.csv"
    assert await store.counts(before) == NEW
    (record,) = (await store.take(after)).records
    assert [(c.field, c.before, c.after) for c in record.changes][:2] == [
        ("status", "open", "resolved"),
        ("root_cause", "", "A lock was never released"),
    ]
    assert await store.counts(before) == UNCHANGED
    assert [incident.status for incident in await store.ledger.all()] == ["resolved"]
    await store.empty()
    assert await store.counts(before, after) == (1, 1, 0, 0)
    assert await store.counts(before, after) == (0, 0, 2, 0)


async def test_any_one_cell_of_a_row_without_an_id_can_be_edited(store):
    text = HEADER + "".join(ROWS)
    await store.take(("log.csv", text))
    edits = {
        "Login fails": "Nobody can sign in",
        "auth": "identity",
        "2026-03-09": "2026-05-09",
        "The certificate expired": "Clock skew",
        "Renewed it": "Set the clock",
    }
    for old, new in edits.items():
        text = text.replace(old, new)
        assert await store.counts(("log.csv", text)) == (0, 1, 2, 0), old
    assert await store.counts(("log.csv", text), timezone="Asia/Tokyo") == (0, 3, 0, 0)


async def test_a_failure_that_recurs_is_another_record(store):
    await store.take(("export.csv", HEADER + ROWS[0]))
    for day in ("2026-04-01 10:00", "2026-04-01 18:00"):
        again = ROWS[0].replace("2026-03-01 10:00", day)
        assert await store.counts(("export.csv", HEADER + again)) == NEW
    for team in ("a", "b"):
        assert await store.counts((f"{team}.csv", f"Title,Cause\nDisk full,Of {team}{team}")) == NEW


async def test_one_cause_can_strike_twice_in_a_day(store):
    row = "Title,Date,Description,Cause\nSlow,2026-03-01,{},A bad deploy"
    assert await store.counts(("a.csv", row.format("Timeouts in Japan"))) == NEW
    report = await store.take(("b.csv", row.format("Errors all over Europe")))
    assert report.created == 1
    assert "another incident than" in report.warnings[0].reason


async def test_next_years_sheet_may_use_the_same_numbers(store):
    years = [SHEETS / "vpn-2025.csv", SHEETS / "vpn-2026.csv"]
    assert [await store.counts(year) for year in years * 2] == [NEW, NEW, UNCHANGED, UNCHANGED]
    assert await causes(store) == ["Certificate expired", "ISP fibre cut"]
    await store.empty()
    assert await store.counts(*years) == (2, 0, 0, 0)
    assert await store.counts(years[1]) == UNCHANGED
    await store.empty()
    first, second = ((year.name, year.read_text().replace("\n1,", "\nINC-1,")) for year in years)
    await store.take(first)
    (refusal,) = (await store.take(second)).refused
    assert refusal.place == "vpn-2026.csv:2"
    assert "2025-02-01, from vpn-2025.csv:2" in refusal.reason
    assert await store.counts(first, second) == (0, 0, 1, 1)


async def test_postmortems_of_one_name_in_two_folders(store):
    folders = [CASES / "same-name" / name for name in ("search", "checkout")]
    uploads = [(path.name, path.read_text()) for f in folders for path in f.iterdir()]
    for files in (folders, uploads):
        assert [await store.counts(file) for file in files * 2] == [NEW, NEW, UNCHANGED, UNCHANGED]
        fixes = {i.title: len(i.remedies) for i in await store.ledger.all()}
        assert fixes == {"Search is stale": 1, "Checkout returns 502": 0}
        await store.empty()
        assert await store.counts(*files) == (2, 0, 0, 0)
        await store.empty()


async def test_a_postmortem_can_be_edited_and_renamed(store):
    text = "# Search is stale\nDate: 2026-03-01\n## Root cause\nThe indexer's disk was full.\n"
    await store.take(("search-outage.md", text))
    for old, new in (("is stale", "was stale"), ("Search was stale", "Old results")):
        text = text.replace(old, new)
        assert await store.counts(("search-outage.md", text)) == UPDATED
    await store.take(("2026-03-01-search.md", text))
    assert [incident.title for incident in await store.ledger.all()] == ["Old results"]


async def test_a_service_for_the_import_only_fills_blanks(store):
    file = ("a.csv", "Title,Tags\nDown,service: search\n")
    await store.take(file)
    assert await store.counts(file, accept_services=True) == UPDATED
    report = await store.take(file, service="edge")
    assert (report.unchanged, report.records[0].service) == (1, "search")
    report = await store.take(file)
    assert (report.preview.without_service, report.records[0].proposed_service) == (0, None)


async def test_what_the_last_release_imported_does_not_double(store):
    """The file holds the records that it made of these cases."""
    old = [json.loads(line) for line in (CASES / "imported-by-0.1.jsonl").read_text().splitlines()]
    await store.take_as_the_last_release(old)
    names = ["de", "edited-before", "ja-shiftjis", "outcomes", "ru-cp1251", "unknown-cols"]
    files = [SHEETS / f"{name}.csv" for name in [*names, "vpn-2025"]]
    files += [CASES / "same-name" / "search"]
    assert len(read_paths(files, findings=False).incidents) == len(old)
    assert (await store.take(*files)).created == 0
    assert await store.counts(SHEETS / "edited-after.csv") == UPDATED
    assert await store.counts(SHEETS / "vpn-2026.csv") == NEW
    assert await store.counts(CASES / "same-name" / "checkout") == NEW
    assert "Поиск не работает" in {incident.title for incident in await store.ledger.all()}


async def test_a_heading_can_be_edited_in_what_the_last_release_imported(store):
    cause = "The indexer's disk was full."
    old = {"id": "search-outage-52e0a1", "title": "Search is stale", "root_cause": cause}
    await store.take_as_the_last_release([old | {"retrospective": True}])
    text = f"# Search was stale\n## Root cause\n{cause}"
    assert await store.counts(("search-outage.md", text)) == UPDATED


@pytest.mark.parametrize(("edited", "status"), [(False, "retired"), (True, "resolved")])
async def test_a_table_that_the_last_release_took_for_one_incident(store, edited, status):
    table = CASES.parent / "postmortems/cases/table.md"
    text = "2026-03-25 | Search down | search | Disk full\n2026-04-02 | Login slow | auth"
    old = {"id": "table-cde562", "title": "Incident log", "narrative": text, "retrospective": True}
    other = old | {"id": "table-0a1b2c", "title": "Outage", "narrative": "Search down, again"}
    await store.take_as_the_last_release([old, other])
    if edited:
        correction = await admit_correction({"root_cause": "Both were ours"})
        await store.ledger.correct(old["id"], correction, actor=store.actor)
    report = await store.take(table)
    assert report.created == 2
    assert [old["id"] in warning.reason for warning in report.warnings] == [True]
    assert [(await store.ledger.get(r["id"])).status for r in (old, other)] == [status, "resolved"]
    assert bool((await store.take(table)).warnings) == edited


async def test_ids_can_be_added_to_a_sheet_later(store):
    await store.take(("log.csv", HEADER + ROWS[0]))
    numbered = f"ID,{HEADER}OPS-1,{ROWS[0]}"
    assert await store.counts(("log.csv", numbered)) == UNCHANGED
    assert await store.counts(("new.csv", numbered.replace("Search is", "Results are"))) == UPDATED


async def test_an_edited_draft_attaches_to_its_incident(store):
    seen = {"id": "INC-9", "title": "Checkout 502", "description": "Every order fails."}
    await store.resolve(seen | {"fix": "Restarted it"})
    await store.resolve({"id": "INC-9", "narrative": "A note."})
    draft = '---\nid: "INC-9"\n---\n# The pool outage\n## Summary\nOrders failed for an hour.\n'
    for cause in ("A leak in the voucher check.", "A leak in the gift card check."):
        text = f"{draft}## Root cause\n{cause}\n## Resolution\nWe rolled back."
        assert await store.counts(("draft.md", text)) == UPDATED
        (found,) = await store.ledger.all()
        assert (found.title, found.description) == (seen["title"], seen["description"])
        assert (found.root_cause, found.retrospective) == (cause, False)
        assert [remedy.action for remedy in found.remedies] == ["Restarted it"]
        assert "We rolled back." in found.narrative


async def test_a_nightly_export_does_not_pile_up_sources(store):
    for night in range(10):
        await store.take((f"{night}.csv", HEADER + ROWS[0]))
    (found,) = await store.ledger.all()
    places = [file.place for file in (await store.transfer.provenance(found.id)).files]
    assert places == [f"{night}.csv:2" for night in (0, *range(3, 10))]


async def test_the_api_advises_in_its_own_terms_and_shows_sources(api):
    secret = "AKIA" + "Q" * 16
    text = f"ID,Title,Date,{secret}\nA,Down {secret},2026-03-25,x\nB,Slow,03/04/2026,\nC,Up,,\n"
    upload = {"files": {"files": (f"{secret}.csv", text)}}
    options = {"options": json.dumps({"leave_out": ["C"]})}
    reply = (await api.post("/api/import", **upload, data=options)).raise_for_status()
    assert reply.json()["created"] == 1
    assert reply.json()["problems"][0]["reason"].endswith("Choose the date order.")
    sources = await api.read("/api/sources", incident="A")
    assert sources["fields"]["title"]["name"].endswith(":2")
    assert secret not in reply.text + (await api.get("/api/export")).text
    assert (await api.get("/api/sources", params={"incident": "C"})).status_code == 404


async def test_a_page_imported_again_alone_still_lacks_its_sites_banner(ledger_api):
    banner = "This wiki moves to a new address in spring, so update your bookmarks."

    def page(name, cause):
        text = f"{banner}\n\n# {name} is down\nNobody reached {name}.\n## Root cause\n{cause}"
        return "files", (f"{name}.md", f"---\nid: {name}\n---\n{text}".encode())

    names = ("search", "login", "orders", "mail")
    await ledger_api.post("/api/import", files=[page(n, f"The disk of {n} filled.") for n in names])
    for cause in ("A lock was held.", "A key expired."):
        await ledger_api.post("/api/import", files=[page("mail", cause)])
        record = (await ledger_api.read("/api/incidents/mail"))["incident"]
        assert record["root_cause"] == cause
        assert "bookmarks" not in json.dumps(record)
