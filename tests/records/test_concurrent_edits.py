"""Two people at once, and one person twice."""

import asyncio

import pytest

from oncall_memory.errors import ConflictError, InputError
from tests.support.api import POOL, POOL_CAUSE, POOL_FIX, POOL_RESOLVED, RESTART
from tests.support.ledger import RESOLVE, record_of, sql

INC = "/api/incidents/INC-1"


async def test_every_write_refuses_a_revision_that_is_not_the_latest(ledger_api):
    api = ledger_api
    await api.resolve()
    await api.patch(INC, json={"category": "leak"})
    before = await api.read(INC)
    writes = [
        ("PATCH", INC, {"root_cause": "Another"}),
        ("POST", f"{INC}/remedies", {"remedies": ["Scale up"]}),
        ("POST", RESOLVE, {"id": "INC-1", "root_cause": "A third"}),
        ("POST", f"{INC}/retire", None),
        ("POST", f"{INC}/restore", None),
        ("DELETE", INC, None),
    ]
    for method, path, body in writes:
        stale = await api.request(method, path, json=body, params={"expected_revision": 1})
        assert stale.status_code == 409
        assert "revision 2, not 1" in stale.json()["detail"]
    assert await api.read(INC) == before
    for revision, (method, path, body) in enumerate(writes, start=2):
        fresh = await api.request(method, path, json=body, params={"expected_revision": revision})
        assert fresh.is_success, fresh.text
    gone = await api.post(RESOLVE, json=POOL_RESOLVED, params={"expected_revision": 7})
    assert gone.status_code == 409


async def test_so_do_updates_regroupings_reviews_and_labels(ledger_api):
    api = ledger_api
    await api.resolve(narrative="The pool ran dry.")
    id, other = [(await api.send_json("/api/incidents", POOL))["id"] for _ in range(2)]
    path = f"/api/incidents/{id}"
    for route, body in {
        f"{path}/updates": {"text": "A note"},
        f"{path}/merge": {"into": other},
        f"{path}/split": {"alerts": ["a"]},
        f"{INC}/review": {"accepted": []},
        f"{INC}/review/undo": None,
        "/api/labels": {"id": "INC-1", "category": "leak"},
    }.items():
        stale = await api.post(route, json=body, params={"expected_revision": 9})
        assert (stale.status_code, "revision 1, not 9" in stale.text) == (409, True), route
    assert [event["kind"] for event in (await api.read(f"{path}/timeline"))["timeline"]] == [
        "opened"
    ]


async def test_of_simultaneous_edits_to_one_revision_exactly_one_is_saved(ledger_api):
    await ledger_api.resolve()
    answers = await asyncio.gather(
        *(
            ledger_api.patch(INC, json={"root_cause": f"c{n}"}, params={"expected_revision": 1})
            for n in range(8)
        )
    )
    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [200] + [409] * 7
    assert (await record_of(ledger_api, "INC-1"))["root_cause"] == f"c{statuses.index(200)}"


async def test_the_same_words_again_add_what_is_new_and_say_so(ledger_api):
    api = ledger_api
    await api.resolve()
    first = await api.resolve(POOL, contributing_factors=["No alert"])
    more = {"category": "leak", "contributing_factors": ["No test"], "duplicate_of": "INC-1"}
    second = await api.resolve(POOL, **more)
    assert (second["id"], first["warnings"]) == (first["id"], [])
    assert "already recorded" in second["warnings"][0]
    record = await record_of(api, first["id"])
    assert {n: record[n] for n in more} == more | {"contributing_factors": ["No alert", "No test"]}

    await api.patch(f"/api/incidents/{first['id']}", json={"category": "config"})
    assert "category stays" in (await api.resolve(POOL, **more))["warnings"][0]
    assert (await record_of(api, first["id"]))["category"] == "config"


async def test_a_dry_run_names_the_recurrence_that_the_write_makes(ledger_api):
    api = ledger_api
    first = (await api.resolve(POOL))["id"]
    sql(api, "UPDATE incidents SET created_at = created_at - interval '2 hours'")
    for number, headers in ((2, {}), (3, {"Idempotency-Key": "k"}), (3, {"Idempotency-Key": "k"})):
        dry = await api.send_json(RESOLVE, POOL, headers=headers, params={"dry_run": True})
        assert dry == await api.send_json(RESOLVE, POOL, headers=headers)
        assert dry["id"] == f"{first}-{number}"


async def test_one_diagnosis_becomes_one_incident(ledger_api):
    api = ledger_api
    of = {"params": {"diagnosis_id": (await api.analyze())["id"]}}
    body = POOL | {"root_cause": POOL_CAUSE, "occurred_at": "2025-03-04T10:00:00Z"}
    id = (await api.send_json(RESOLVE, body | {"fix": RESTART}, **of))["id"]
    reloaded = POOL | {"fix": POOL_FIX, "occurred_at": "2025-03-04T10:05:00Z"}
    assert (await api.send_json(RESOLVE, reloaded, **of))["id"] == id
    other = await api.post(RESOLVE, json=body | {"root_cause": "DNS"}, **of)
    assert (other.status_code, id in other.json()["detail"]) == (409, True)
    (record,) = (await api.read("/api/incidents"))["items"]
    assert record["root_cause"] == POOL_CAUSE
    assert [remedy["action"] for remedy in record["remedies"]] == [RESTART, POOL_FIX]


async def test_slips_are_stored_and_warned_of(ledger_api):
    api = ledger_api
    assert (await api.resolve())["warnings"] == []
    for id, slip, warning in [
        ("a", {"resolved_at": "2025-03-03T10:00:00Z"}, "before it starts"),
        ("b", {"occurred_at": "2062-03-04T10:00:00Z"}, "starts in the future (2062"),
        ("c", {"duplicate_of": "INC-404"}, "INC-404, which is not in the ledger"),
        ("d", {"duplicate_of": "d"}, "of itself"),
    ]:
        (said,) = (await api.resolve(id=id, **slip))["warnings"]
        assert warning in said
        assert (await api.read(f"/api/incidents/{id}"))["warnings"] == [said]
    assert (await api.resolve(id="e", duplicate_of="INC-1"))["warnings"] == []
    (said,) = (await api.resolve(root_cause="DNS"))["warnings"]
    assert "replaces its root cause; revision 1" in said


def test_commands_take_a_revision_and_show_what_it_was(ledger_settings, command):
    command("resolve", "--id", "a", "--title", "Queue stalls", "--cause", "Old", "--fix", "Drain")
    again = command("resolve", "--id", "a", "--cause", "New", "--failed", "Wait")
    assert "Warning: It was resolved already. This replaces its root cause;" in again.stderr
    assert "Drain" in again.stdout
    with pytest.raises(ConflictError, match="revision 2, not 1"):
        command("correct", "a", "--cause", "Third", "--expected-revision", 1)
    assert command.json("show", "a", "--revision", 1)["root_cause"] == "Old"

    id = command.json("incident", "open", "--title", "Queue stalls again")["id"]
    command("incident", "update", id, "Only on Mondays", "--failed", "Wait")
    with pytest.raises(ConflictError, match="revision 2, not 1"):
        command("incident", "close", id, "--expected-revision", 1)
    assert "Only on Mondays" in command("resolve", "--id", id, "--fix", "Drain").stdout


def test_unretire_brings_a_record_back_and_restore_names_it(ledger_settings, command):
    command("resolve", "--id", "a", "--title", "Queue stalls")
    command("retire", "a")
    with pytest.raises(InputError, match="oncall unretire"):
        command("restore", "a", "--author", "Kim", "--expected-revision", 2)
    assert "Brought back a." in command("unretire", "a", "--author", "Kim").stdout
    record = command.json("show", "a")
    assert (record["status"], record["revisions"][-1]["author"]) == ("resolved", "Kim")
