"""Questions about last time."""

import json

from tests.support.api import POOL, POOL_CAUSE, POOL_FIX, RESTART

PROBE = "We did not keep the default. We set the startup probe to 90 seconds."
FILLER = "\n\n".join(f"At step {n} the team looked at dashboard {n} again." for n in range(600))
NOT_SAID = "The history does not say."


async def asker(api):
    await api.resolve(narrative=f"{FILLER}\n\n## Tuning\n\n{PROBE}\n\n{FILLER.upper()}")
    other = {"id": "INC-2", "title": "Mail is delayed", "service": "mail", "fix": "Flush the queue"}
    await api.resolve(other, narrative="The startup probe of the relay was set to 5 seconds.")

    async def ask(question, seen=POOL):
        id = (await api.send_json("/api/incidents", seen))["id"]
        return await api.send_json(f"/api/incidents/{id}/ask", {"question": question})

    return ask


async def test_without_a_model_it_gives_the_best_passages_or_none(api):
    ask = await asker(api)
    for question, quote in {
        "What did we set the startup probe to last time?": PROBE,
        "What fixed it last time?": POOL_FIX,
        "What was the root cause?": POOL_CAUSE,
        "Did we try restarting the pods?": RESTART,
    }.items():
        best = (await ask(question))["sources"][0]
        assert (best["incident_id"], best["quote"], best["like_this"]) == ("INC-1", quote, True)
    for answer in (
        await ask("Which TLS cipher did we set last time?"),
        await ask("What fixed it last time?", {"title": "The office printer jams"}),
    ):
        assert (answer["answer"], answer["sources"]) == (NOT_SAID, [])
    assert (await api.post("/api/incidents/INC-1/ask", json={"question": " "})).status_code == 422
    assert (await api.post("/api/incidents/none/ask", json={"question": "Why"})).status_code == 404


async def test_a_models_answer_stands_only_on_checked_quotations(model_api, with_model):
    ask = await asker(model_api)

    async def replying(answer, *quotes):
        with_model.respond({"quotes": quotes, "answer": answer})
        return await ask("What did we set the startup probe to? password=hunter2secret")

    good = await replying("To 90 seconds.", "the Startup probe to  90 seconds", "keep the default")
    assert (good["answer"], good["answered_by"]) == ("To 90 seconds.", "model")
    assert [source["quote"] for source in good["sources"]] == [
        "We set the startup probe to 90 seconds.",
        "We did not keep the default.",
    ]
    assert "hunter2secret" not in with_model.requests[-1].text

    for bad in (
        await replying("To 9 seconds.", "We set the startup probe to 9"),
        await replying("To 120 seconds.", PROBE),
    ):
        assert (bad["answered_by"], "set aside" in bad["notes"][-1]) == ("passages", True)
        assert "120" not in bad["answer"]
    assert (await replying("Probably 30 seconds."))["answer"] == NOT_SAID

    with_model.respond("not JSON")
    failed = await ask("What did we set the startup probe to?")
    assert failed["error"]
    assert failed["sources"][0]["quote"] == PROBE


async def test_an_unreviewed_write_up_answers_by_its_findings_and_headings(api):
    said = {"cause": "A cron job held every connection.", "failed": "A failover changed nothing."}
    found = [{"kind": kind, "quote": quote} for kind, quote in said.items()]
    story = f"- We ruled out DNS as the root cause.\n- {said['cause']}\n- {said['failed']}"
    record = POOL | {"narrative": f"{story}\n\n## Time to repair\n3h 21m", "findings": found}
    (
        await api.post("/api/import", files={"files": ("a.jsonl", json.dumps(record))})
    ).raise_for_status()
    id = (await api.send_json("/api/incidents", POOL))["id"]
    for question, quotes in {
        "What was the root cause last time?": [said["cause"]],
        "Has this happened before?": [said["cause"]],
        "What did we try that didn't work?": [said["failed"]],
        "What was the time to repair?": ["3h 21m"],
        "Was there a cron job?": [said["cause"]],  # once, though it is also a finding
        "What is the checkout connection pool's licence fee in euros per seat?": [],
    }.items():
        answer = await api.send_json(f"/api/incidents/{id}/ask", {"question": question})
        assert [source["quote"] for source in answer["sources"]] == quotes, question
