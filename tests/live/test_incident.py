"""An incident from its opening to its postmortem, through the API."""

import asyncio
from datetime import UTC, datetime, timedelta

import psycopg
import yaml
from markdown_it import MarkdownIt
from mcp import Client

from oncall_memory.mcp import make_server
from tests.support.api import POOL, POOL_CAUSE, POOL_FIX, claim, open_api

RAISED = "Raised the pool size to 50"


async def opened(api, seen=POOL, **options):
    return f"/api/incidents/{(await api.send_json('/api/incidents', seen, **options))['id']}"


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


async def test_a_diagnosis_by_id_knows_all_that_was_recorded(model_api, with_model):
    api = model_api
    with_model.respond(claim(recommended_fix="Raise the pool size to 50"))
    await api.resolve()
    await api.send_json("/api/changes", {"service": "Checkout API", "summary": "Deploy v41"})
    path = await opened(api, POOL | {"logs": "ERROR first paste"}, params={"author": "Kim"})
    assert (await api.send_json(f"{path}/diagnose", {}))["since_last"] == []

    await api.send_json(f"{path}/remedies", {"remedies": [{"action": RAISED, "outcome": "FAILED"}]})
    note = {"text": "Only vouchers fail", "logs": "ERROR second paste"}
    live = await api.send_json(f"{path}/updates", note, params={"author": "Ravi"})
    assert live["not_diagnosed"] == "1 remedy, 1 note"
    late = {"service": POOL["service"], "summary": "Flag on", "at": ago(hours=2)}
    await api.send_json("/api/changes", late)
    assert (await api.read(f"{path}/timeline"))["not_diagnosed"] == "1 remedy, 1 note, 1 change"
    assert (await api.read(path))["incident"]["logs"] == "ERROR first paste\nERROR second paste"

    again = await api.send_json(f"{path}/diagnose", {})
    for part in (RAISED, "Only vouchers fail", "first paste", "second paste", "Deploy v41"):
        assert part in with_model.requests[-1].text
    assert RAISED in [avoid["action"] for avoid in again["recommendation"]["avoid"]]
    assert "failed_remedy" in [flag["kind"] for flag in again["recommendation"]["flags"]]
    assert f"New to avoid: {RAISED}" in again["since_last"]

    live = await api.read(f"{path}/timeline")
    assert (live["not_diagnosed"], live["diagnosis"]["since_last"]) == (None, again["since_last"])
    assert [(event["kind"], event["author"]) for event in live["timeline"]] == [
        ("change", None),
        ("change", None),
        ("opened", "Kim"),
        ("diagnosis", None),
        ("remedy", None),
        ("note", "Ravi"),
        ("diagnosis", None),
    ]
    handover = (await api.get(f"{path}/handover")).text
    assert f"- Did not help: {RAISED}" in handover
    assert POOL_CAUSE in handover
    assert "- Note: Only vouchers fail (Ravi)" in handover
    assert handover.count(f"“{RAISED}” failed today") == 2  # in the step, and under Avoid
    assert POOL_CAUSE not in (await api.get(f"{path}/postmortem")).text  # the model's words
    assert (await api.read("/api/open-incidents"))["items"][0]["failed"] == 1

    await api.delete(path)
    with psycopg.connect(api.oncall.endpoints.database_url) as connection:
        left = "SELECT (SELECT count(*) FROM diagnoses), (SELECT count(*) FROM timeline)"
        assert connection.execute(left).fetchone() == (0, 0)


async def test_updates_at_once_lose_nothing_and_retries_add_nothing(api):
    key = {"headers": {"Idempotency-Key": "page-7"}}
    path = await opened(api, **key)
    assert await opened(api, **key) == path
    assert (await api.post("/api/incidents", json={"title": "Other"}, **key)).status_code == 409
    await asyncio.gather(
        *(
            api.send_json(
                f"{path}/updates",
                {"logs": f"line {n % 6}"},
                headers={"Idempotency-Key": f"{n % 6}"},
            )
            for n in range(12)
        )
    )
    logs = (await api.read(path))["incident"]["logs"]
    assert sorted(logs.splitlines()) == [f"line {n}" for n in range(6)]

    secret = "redis://u:hunter2secret@db"
    live = await api.send_json(f"{path}/updates", {"text": secret, "logs": secret})
    assert "hunter2secret" not in str(live) + (await api.get(path)).text
    for body in ({}, {"text": " "}, {"text": "a", "log": "b"}, {"text": "a" * 100_001}):
        assert (await api.post(f"{path}/updates", json=body)).status_code == 422
    for route in ("timeline", "postmortem"):
        assert (await api.get(f"/api/incidents/no%00ne/{route}")).status_code == 404
    await api.resolve({"id": live["incident"]["id"]})
    assert (await api.post(f"{path}/diagnose", json={})).status_code == 409


async def test_the_draft_is_peoples_words_and_attaches_when_imported(api):
    path = await opened(api, POOL | {"title": 'Checkout: "503" <b>again</b>'})
    tried = [{"action": RAISED, "outcome": "FAILED"}, {"action": POOL_FIX, "outcome": "WORKED"}]
    note = "Vouchers only\n## Root cause\n![x](https://other.example/x) <!--"
    live = await api.send_json(f"{path}/updates", {"text": note, "remedies": tried})
    assert live["resolution"]["narrative"] == note
    id = live["incident"]["id"]
    await api.resolve({"id": id, "narrative": note})

    draft = (await api.get(f"{path}/postmortem")).text
    _, front, body = draft.split("---\n", 2)
    assert yaml.safe_load(front)["id"] == id
    page = MarkdownIt().render(body)
    assert (page.count("<h2>Root cause"), "<img" in page, "<b>" in page) == (1, False, False)
    assert "## Root cause\n\nTBD" in draft

    edited = draft.replace("TBD <!-- Why did it break? -->", POOL_CAUSE)
    edited = edited.replace("TBD <!-- Who was affected, and how badly? -->", "412 orders failed.")
    imported = await api.post("/api/import", files={"files": ("review.md", edited)})
    assert "A person gave this" not in imported.raise_for_status().text
    assert "keeps the title" not in imported.text
    assert (await api.read("/api/incidents", status="all"))["total"] == 1
    incident = (await api.read(path))["incident"]
    assert (incident["root_cause"], incident["description"]) == (POOL_CAUSE, POOL["description"])
    assert [remedy["outcome"] for remedy in incident["remedies"]] == ["FAILED", "WORKED"]
    assert "412 orders" in incident["narrative"]
    assert "Vouchers only" in incident["narrative"]
    assert (incident["symptoms"], incident["retrospective"]) == ([], False)
    assert incident["occurred_at"] == live["incident"]["occurred_at"]

    other = edited.replace(f"- {RAISED}", "- Flushed the cache").replace("again", "once more")
    imported = await api.post("/api/import", files={"files": ("review.md", other)})
    assert "A person gave this" in imported.text
    assert "keeps the title" in imported.text


async def test_a_handover_is_no_surer_of_a_failure_than_the_diagnosis(ledger_api):
    path = await opened(ledger_api)
    await ledger_api.send_json(f"{path}/updates", {"text": "We restarted it twice, with no effect"})
    await ledger_api.send_json(f"{path}/diagnose", {})
    handover = (await ledger_api.get(f"{path}/handover")).text
    assert "Avoid: “We restarted it twice” did not help today, going by the report" in handover


async def test_a_timeline_takes_no_more_notes_than_closing_can_keep(ledger_api):
    path = await opened(ledger_api)
    notes = [{"text": f"{n} " + "ab " * 33_000} for n in range(6)]
    answers = [await ledger_api.post(f"{path}/updates", json=note) for note in notes]
    assert [answer.status_code for answer in answers] == [200] * 5 + [422]


async def test_changes_are_of_the_service_and_of_the_day_before(service_settings):
    async with open_api(service_aliases={"shop": "checkout-api"}) as api:
        sent = [
            {"service": "shop", "summary": "Recent", "at": ago(hours=3)},
            {"service": "shop", "summary": "During", "at": ago(minutes=5)},
            {"service": "shop", "summary": "Old", "at": ago(days=3)},
            {"service": "search", "summary": "Elsewhere", "at": ago(hours=3)},
        ]
        ids = [(await api.send_json("/api/changes", change))["id"] for change in sent * 2]
        assert len(await api.read("/api/changes")) == 4
        seen = POOL | {"occurred_at": ago(hours=1)}
        assert [change["summary"] for change in (await api.analyze(seen))["changes"]] == ["Recent"]
        live = await api.read(f"{await opened(api, seen)}/timeline")
        assert [change["summary"] for change in live["changes"]] == ["During", "Recent"]

        for bad in ({"url": "javascript:alert(1)"}, {"service": " "}, {"at": "soon"}):
            assert (await api.post("/api/changes", json=sent[0] | bad)).status_code == 422
        assert [(await api.delete(f"/api/changes/{ids[0]}")).status_code for _ in "12"] == [
            204,
            404,
        ]


async def test_an_agent_opens_updates_and_reads_an_incident(api):
    await api.resolve()
    async with Client(make_server(api.oncall)) as client:

        async def call(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        id = (await call("open_incident", **POOL))["id"]
        await call("update_incident", id=id, remedies=[{"action": RAISED, "outcome": "FAILED"}])
        answer = (await call("diagnose_incident", id=id))["recommendation"]
        assert RAISED in [avoid["action"] for avoid in answer["avoid"]]
        assert [item["id"] for item in (await call("list_incidents"))["items"]] == [id]
        (hit,) = (await call("search_incidents", words="voucher"))["items"]
        assert (hit["id"], hit["matches"][0]["field"]) == ("INC-1", "root_cause")
        answer = await call("ask", id=id, question="What fixed it last time?")
        assert answer["sources"][0]["quote"] == POOL_FIX
        events = (await call("get_incident", id=id))["timeline"]
        assert [event["kind"] for event in events] == ["opened", "remedy", "diagnosis"]
        stale = {"id": id, "text": "Late", "expected_revision": 1}
        assert (await client.call_tool("update_incident", stale)).is_error
        await call("update_incident", id=id, text="Only vouchers fail")
        fix = [{"action": POOL_FIX, "outcome": "WORKED"}]
        closed = await call("record_resolution", id=id, remedies=fix, confirmed_by="Kim")
        assert closed["warnings"] == []
        assert all(part in closed["retained"] for part in (RAISED, POOL_FIX, "Only vouchers fail"))
        assert (
            "no incident" in (await client.call_tool("get_incident", {"id": "x"})).content[0].text
        )
