"""Findings in the ledger: on import, in older homes, from a model, and in a review."""

import json
import re

import pytest

from oncall_memory.app import open_app
from oncall_memory.imports.reader import read_files
from oncall_memory.records.models import Incident, Observation
from oncall_memory.records.revisions import Actor
from oncall_memory.settings import Settings
from testkit.model_server import error
from testkit.server import eventually
from tests.support.api import open_api

CAUSE = "The outage was caused by an expired certificate on the gateway."
FAILED = "We restarted the gateway pods, but that did not help."
FIX = "Renewing the certificate resolved the issue."
SEEN = "Every request to the Gateway failed with a handshake error."
WRITE_UP = (
    f"# Gateway refuses connections\n\n## Summary\n{SEEN}\n\n## Notes\n{CAUSE} {FAILED} {FIX}\n"
)
NAME = "2026-03-04-gateway"
PATH = f"/api/incidents/{NAME}"
UNREAD = Incident(
    id=NAME,
    title="Gateway refuses connections",
    description=SEEN,
    service="gateway",
    narrative=f"## Summary\n{SEEN}\n{CAUSE}\n\n## Resolution\n{FIX}",
    remedies=[{"action": FIX, "outcome": "WORKED"}],
    retrospective=True,
)


@pytest.fixture
def eager_jobs(monkeypatch):
    """Background work is looked for often, and not every few seconds."""
    monkeypatch.setattr("oncall_memory.jobs.consumers._RECOVER_EVERY", 0.2)


async def upload(api, text=WRITE_UP, name=f"{NAME}.md"):
    response = await api.post("/api/import", files={"files": (name, text.encode())})
    return response.raise_for_status().json()


async def record(api):
    return (await api.read(PATH))["incident"]


def found(incident):
    return [(f["kind"], f["quote"], f["confirmed"]) for f in incident["findings"]]


def accepting(**quotes):
    return {"accepted": [{"kind": kind, "quote": quote} for kind, quote in quotes.items()]}


async def test_a_review_writes_what_was_accepted_and_can_be_undone(api):
    await api.resolve(service="gateway")
    await upload(api)
    before = await record(api)
    assert {("cause", CAUSE, False), ("fix", FIX, False), ("failed", FAILED, False)} <= {
        *found(before)
    }
    assert (before["root_cause"], before["remedies"]) == (None, [])
    (task,) = (await api.read("/api/review"))["items"]
    assert task["proposed_services"] == ["gateway"]

    decision = accepting(cause=CAUSE, fix=FIX) | {"service": "gateway"}
    for _ in range(2):  # a repeated request changes nothing
        after = await api.send_json(f"{PATH}/review", decision, params={"author": "sam"})
    assert (after["root_cause"], after["service"]) == (CAUSE, "gateway")
    assert [(r["action"], r["outcome"]) for r in after["remedies"]] == [(FIX, "WORKED")]
    assert found(after) == [("cause", CAUSE, True), ("fix", FIX, True)]
    assert [r["author"] for r in (await api.read(PATH))["revisions"]] == [None, "sam"]
    assert await api.read("/api/review") == {"items": [], "total": 0, "reviewed": 1, "unread": 0}

    assert await api.send_json(f"{PATH}/review/undo", None) == before
    assert (await api.read("/api/review"))["total"] == 1
    assert (await api.post(f"{PATH}/review/undo")).status_code == 409


async def test_a_persons_word_outlasts_an_edit_of_the_file(api):
    await upload(api)
    await api.send_json(f"{PATH}/review", accepting(cause=CAUSE))
    assert (await upload(api))["unchanged"] == 1
    await upload(api, WRITE_UP + "\nThe status page was updated at noon.")
    await api.read("/api/review")
    edited = await record(api)
    assert edited["root_cause"] == CAUSE
    assert [f for f in found(edited) if f[1] in (CAUSE, FAILED, FIX)] == [("cause", CAUSE, True)]


async def test_a_review_is_refused_if_it_misquotes_or_is_late(api):
    await upload(api)
    for decision in (accepting(cause="Sunspots did it."), accepting(fix=FIX, failed=FIX)):
        assert (await api.post(f"{PATH}/review", json=decision)).status_code == 422
    await api.send_json(f"{PATH}/review", accepting(fix=FIX))
    late = await api.post(f"{PATH}/review", json=accepting(), params={"expected_revision": 1})
    assert late.status_code == 409


def remedies(incident):
    return [(remedy["action"], remedy["outcome"]) for remedy in incident["remedies"]]


async def test_a_second_review_replaces_the_first_and_either_can_be_undone_later(ledger_api):
    api = ledger_api
    await upload(api)
    before = await record(api)
    await api.send_json(f"{PATH}/review", accepting(cause=SEEN, fix=FAILED))
    right = await api.send_json(f"{PATH}/review", accepting(cause=CAUSE, fix=FIX))
    assert (right["root_cause"], remedies(right)) == (CAUSE, [(FIX, "WORKED")])
    await api.send_json(f"{PATH}/remedies", {"remedies": ["Added an alert"]})
    for decision in (await api.read(PATH))["decisions"]:  # the older first
        await api.send_json(f"/api/decisions/{decision['id']}/undo", None)
    after = await record(api)
    assert (after["root_cause"], remedies(after)) == (None, [("Added an alert", "UNVERIFIED")])
    assert after["findings"] == before["findings"]
    assert (await api.read(PATH))["corrected"] == ["remedies"]
    assert (await api.read("/api/review"))["total"] == 1


async def test_a_review_settles_the_sentences_that_an_import_took_for_a_remedy(ledger_api):
    api, rest, wrong = ledger_api, "We told the customers.", "We paged the team."
    text = f"{wrong} {FIX} {rest}"
    findings = [{"kind": "fix", "quote": quote} for quote in (FIX, wrong)]
    row = {"id": NAME, "title": "Gateway", "narrative": text, "fix": text, "findings": findings}
    await upload(api, json.dumps(row | {"root_cause": "Unknown"}), "a.jsonl")
    sent = accepting(fix=FIX, cause=rest) | {"replace_cause": True}
    reviewed = await api.send_json(f"{PATH}/review", sent)
    assert remedies(reviewed) == [(rest, "UNVERIFIED"), (FIX, "WORKED")]
    assert reviewed["root_cause"] == rest
    withdrawn = {"accepted": [], "rejected": accepting(fix=FIX)["accepted"]}
    assert remedies(await api.send_json(f"{PATH}/review", withdrawn)) == [(rest, "UNVERIFIED")]


async def test_a_stored_write_up_gets_its_findings_in_the_background(eager_jobs, ledger_api):
    api = ledger_api
    await api.oncall.transfer.take([UNREAD], actor=Actor())

    async def has_findings():
        return (await record(api))["findings"]

    await eventually(has_findings, "the background job has read it")
    assert len((await api.read(PATH))["revisions"]) == 1


async def test_a_trigger_is_proposed_until_a_review_settles_it(ledger_api):
    async def trigger():
        await ledger_api.oncall.findings.catch_up()
        stored = await record(ledger_api)
        return stored["trigger"], stored["trigger_proposed_by"]

    await upload(ledger_api)
    assert await trigger() == ("expiry", "classifier")
    await ledger_api.send_json(f"{PATH}/review", {"accepted": [], "trigger": "expiry"})
    assert await trigger() == ("expiry", None)
    await ledger_api.send_json(f"{PATH}/review/undo", {})
    assert await trigger() == ("expiry", "classifier")
    await ledger_api.send_json(f"{PATH}/review", {"accepted": [], "trigger": "none"})
    await upload(ledger_api)
    assert await trigger() == (None, None)


async def test_a_stored_write_up_gets_its_impact_and_action_items(ledger_api):
    text = "Logins failed for 8 minutes.\n\n## (Afterwards) Action items\n- [x] Alert on expiry"
    old = Incident(id=NAME, title="Gateway", narrative=text, retrospective=True)
    await ledger_api.oncall.transfer.take([old], actor=Actor())
    await ledger_api.oncall.findings.catch_up()
    stored = await record(ledger_api)
    assert (stored["impact_minutes"], stored["action_items"][0]["status"]) == (8, "done")
    await ledger_api.patch(PATH, json={"impact_minutes": None})
    await ledger_api.oncall.findings.catch_up()
    assert (await record(ledger_api))["impact_minutes"] is None


async def test_a_large_import_is_read_later_and_its_precedents_first(ledger_settings):
    others = [{"title": f"Printer {n} jams", "narrative": "It was old paper."} for n in range(501)]
    lines = "\n".join(map(json.dumps, [UNREAD.model_dump(mode="json"), *others]))
    incidents = read_files([("history.jsonl", lines.encode())]).incidents
    assert not any(incident.findings for incident in incidents)
    async with open_app(Settings(), hindsight=False) as app:
        await app.transfer.take(incidents, actor=Actor())
        await app.findings.catch_up(Observation(title="Gateway handshake error"))
        assert (await app.ledger.get(NAME)).findings
        assert (await app.findings.store.counts()).unread > 480


async def test_a_model_picks_by_number_and_code_checks_its_picks(eager_jobs, with_model):
    def pick(request):
        if "Printer" in request.text:
            return error(400, "refused")
        number = {text: int(n) for n, text in re.findall(r"\[(\d+)\] (.+)", request.text)}
        both = number[SEEN]
        return {
            "cause": [99, 0, number[CAUSE]],
            "fix": [both, number[FIX]],
            "failed": [both],
            "trigger": "operator",
        }

    with_model.respond(pick)
    async with open_api() as api:
        await upload(api, WRITE_UP.replace("Gateway", "Printer"), "2026-05-01-printer.md")
        await upload(api)

        async def picked():
            findings = (await record(api))["findings"]
            return findings[0]["by"] == "model" and findings

        assert [
            (f["kind"], f["quote"]) for f in await eventually(picked, "the model has picked")
        ] == [
            ("cause", CAUSE),
            ("fix", FIX),
        ]
        stored = await record(api)
        assert (stored["trigger"], stored["trigger_proposed_by"]) == ("operator", "model")
        refused = (await api.read("/api/incidents/2026-05-01-printer"))["incident"]
        assert {finding["by"] for finding in refused["findings"]} == {"classifier"}


def test_the_command_accepts_undoes_and_picks(ledger_settings, command, tmp_path):
    (tmp_path / f"{NAME}.md").write_text(WRITE_UP)
    command("import", f"{NAME}.md", "--no-wait")
    shown = command("review", input="a\nu\n77\nw\nc2 x3 s=edge proxy\n\n").stdout
    assert "'77' is not one of the choices" in shown
    assert "Reviewed: 1. Still to review: 0." in shown
    saved = command.json("show", NAME)
    assert (saved["root_cause"], saved["service"]) == (CAUSE, "edge proxy")
    assert [(r["action"], r["outcome"]) for r in saved["remedies"]] == [(FAILED, "FAILED")]
    assert command.json("review", NAME)["findings"][0]["confirmed"]
    assert command.json("review", NAME, "--undo")["root_cause"] is None
    assert command.json("review")["total"] == 1
