"""Ruling out a cause of an open incident."""

from mcp import Client

from oncall_memory.mcp import make_server
from tests.support.api import POOL, POOL_CAUSE, claim, open_api
from tests.support.ledger import all_text

OTHER_CAUSE = "A failover left DNS pointing at a dead replica"


async def diagnosed(api):
    await api.resolve()
    await api.resolve(id="INC-2", root_cause=OTHER_CAUSE, remedies=["Repoint the DNS record"])
    id = (await api.send_json("/api/incidents", POOL))["id"]
    path = f"/api/incidents/{id}"
    assert (await api.post(f"{path}/ruled-out", json={"cause": 1})).status_code == 422
    return id, path, await api.send_json(f"{path}/diagnose", None)


async def test_the_next_diagnosis_moves_on_until_the_cause_is_reconsidered(ledger_api):
    api = ledger_api
    id, path, first = await diagnosed(api)
    before = first["recommendation"]
    assert (await api.post(f"{path}/ruled-out", json={"cause": 3})).status_code == 422
    for _ in range(2):
        ruled_out = await api.send_json(f"{path}/ruled-out?author=Kim", {"cause": 1})
    live = await api.read(f"{path}/timeline")
    (event,) = [event for event in live["timeline"] if event["kind"] == "ruled_out"]
    assert (event["text"], event["author"]) == (before["likely_root_cause"], "Kim")
    assert live["not_diagnosed"] == "1 ruled-out cause"
    assert event["text"] in (await api.get(f"{path}/handover")).text.partition("was ruled out")[2]
    assert event["text"] not in (await api.get(f"{path}/postmortem")).text

    after = (await api.send_json(f"{path}/diagnose", None))["recommendation"]
    assert (after["citations"], after["leads"]) == (before["leads"][0]["citations"], [])
    stale = {"cause": 1, "diagnosis_id": first["id"]}
    assert (await api.post(f"{path}/ruled-out", json=stale)).status_code == 409

    async with Client(make_server(api.oncall)) as client:
        assert not (await client.call_tool("rule_out_cause", {"id": id, "cause": 1})).is_error
    none_left = (await api.send_json(f"{path}/diagnose", None))["recommendation"]
    assert (none_left["citations"], none_left["leads"]) == ([], [])
    assert "ruled out" in none_left["likely_root_cause"]

    (await api.delete(f"{path}/ruled-out/{ruled_out['key']}")).raise_for_status()
    again = (await api.send_json(f"{path}/diagnose", None))["recommendation"]
    assert again["citations"] == before["citations"]


async def test_a_ruled_out_cause_goes_with_its_deleted_incident(with_model, no_real_provider):
    reworded = {"cause": "Zanzibar's name is stale", "fix": "Edit Zanzibar", "citations": ["INC-2"]}
    with_model.queue(claim(leads=[reworded]))
    with_model.respond(claim())
    async with open_api(hindsight_url=no_real_provider) as api:
        _, path, first = await diagnosed(api)
        await api.send_json(f"{path}/ruled-out", {"cause": 2})
        await api.send_json(f"{path}/diagnose", None)
        assert "Ruled out today: Zanzibar" in with_model.requests[-1].text
        (await api.delete("/api/incidents/INC-2")).raise_for_status()
        assert "zanzibar" not in (await all_text(api)).lower()
        kept = (await api.read(f"/api/diagnoses/{first['id']}"))["recommendation"]
        assert (kept["likely_root_cause"], kept["leads"]) == (POOL_CAUSE, [])


async def test_a_ruled_out_cause_follows_a_merge(ledger_api):
    api = ledger_api
    _, path, first = await diagnosed(api)
    ruled_out = await api.send_json(f"{path}/ruled-out", {"cause": 1})
    target = (await api.send_json("/api/incidents", POOL))["id"]
    await api.send_json(f"{path}/merge", {"into": target})
    after = (await api.send_json(f"/api/incidents/{target}/diagnose", None))["recommendation"]
    assert after["citations"] == first["recommendation"]["leads"][0]["citations"]

    (await api.delete(f"/api/incidents/{target}/ruled-out/{ruled_out['key']}")).raise_for_status()
    await api.send_json(f"{path}/restore", None)
    await api.send_json(f"{path}/merge", {"into": target})
    assert (await api.read(f"/api/incidents/{target}/timeline"))["ruled_out"] == []
