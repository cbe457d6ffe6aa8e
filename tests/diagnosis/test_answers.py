"""The answer side alone: given precedents that are already judged, what is said of them."""

import pytest

from oncall_memory.changes.models import RecentChange
from oncall_memory.diagnosis.models import Situation
from oncall_memory.diagnosis.pipeline import Arm, analyze, compare
from oncall_memory.diagnosis.render import show_diagnosis
from oncall_memory.llm.protocol import Reply
from oncall_memory.records.models import Incident, Observation, Remedy
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Precedent, Recall
from oncall_memory.runbooks.models import RunbookSteps
from oncall_memory.slack.messages import diagnosis_message
from oncall_memory.text.tokens import estimate_tokens

SEEN = Observation(
    title="Resizer pods keep dying",
    service="resizer",
    description="It began when a supplier uploaded animated files.",
)
LIMIT = {
    "id": "LIMIT",
    "root_cause": "The catalogue had outgrown the memory limit",
    "remedies": [{"action": "Raise the memory limit to 10 GB", "outcome": "WORKED"}],
}
LEAK = {
    "id": "LEAK",
    "root_cause": "The image library never frees its buffer for animated WebP",
    "symptoms": ["Memory climbs after each WebP image", "46 complaints in an hour"],
    "remedies": [
        {"action": "Roll back the release", "outcome": "FAILED"},
        {"action": "Reject animated WebP uploads", "outcome": "WORKED"},
    ],
}
CERT = {
    "id": "CERT",
    "service": "vault-proxy",
    "root_cause": "The certificate of vault-proxy expired",
}
CAUSE, FIX, NO_HELP = (
    "Replaying the log took longer than the startup probe allows.",
    "We lengthened the startup probe to 30 minutes.",
    "We restarted the pod, but it went down again.",
)
WRITE_UP = {
    "id": "PM",
    "narrative": "\n".join(["## Timeline", "09:00 The alert fired.", NO_HELP, CAUSE, FIX]),
    "findings": [
        {"kind": "cause", "quote": CAUSE},
        {"kind": "fix", "quote": FIX},
        {"kind": "failed", "quote": FIX},
        {"kind": "failed", "quote": NO_HELP},
    ],
}


def past(record, same="yes", probability=0.99, **judged):
    incident = Incident(**{"title": "Pods are killed", "service": "resizer", **record})
    here = incident.service == SEEN.service
    grade = "low" if same != "yes" else "direct_match" if here else "analogy"
    judged |= {"same_failure": same, "probability": probability, "same_service": here}
    return Precedent.of(incident, score=1, grade=grade, **judged)


def finding(*precedents):
    class Given(Arm):
        async def search(self, seen, history):
            return None, Recall(precedents=list(precedents), memory_size=9)

    return Given()


class Scripted:
    name, prompt_budget = "scripted", 4500

    def __init__(self, record=LIMIT, **said):
        usual = {"likely_root_cause": record["root_cause"], "citations": [record["id"]]}
        fix = record.get("remedies", [{"action": "Look"}])[-1]["action"]
        self.said = {**usual, "recommended_fix": fix, "runbook": [], "confidence": "high", **said}
        self.prompts = []

    async def ask(self, prompt, schema):
        self.prompts.append(prompt)
        return Reply(value=schema.model_validate(self.said))


async def diagnose(*precedents, model=None, seen=SEEN, **known):
    return await analyze(seen, IncidentIndex(None), model, finding(*precedents), Situation(**known))


async def answer_to(*precedents, **options):
    return (await diagnose(*precedents, **options)).recommendation


def reading(id, verdict, **quotes):
    return {"id": id, "verdict": verdict, **quotes}


async def test_a_maybe_is_a_lead_with_its_cause_fix_and_check():
    answer = await answer_to(past(LEAK, "maybe", 0.3), past(CERT, "no", 0.01))
    (lead,) = answer.leads
    assert (lead.incident_id, lead.probability) == ("LEAK", 0.3)
    assert (lead.cause, lead.fix) == (f"{LEAK['root_cause']}.", "Reject animated WebP uploads.")
    assert LEAK["symptoms"][0] in lead.check
    assert (answer.citations, answer.confidence) == ([], "low")
    assert "resembles" not in answer.likely_root_cause
    assert "WebP" not in answer.likely_root_cause + answer.recommended_fix
    assert [(one.incident_id, one.possible_match) for one in answer.avoid] == [("LEAK", True)]


async def test_leads_are_at_most_three_and_never_cited():
    others = [past(LEAK | {"id": f"L{number}"}, "maybe") for number in range(5)]
    answer = await answer_to(past(LIMIT), *others)
    assert answer.citations == ["LIMIT"]
    assert [lead.incident_id for lead in answer.leads] == ["L0", "L1", "L2"]


async def test_nothing_resembles_it_only_with_no_lead():
    assert "no past incident resembles" in (await answer_to(past(CERT, "no"))).likely_root_cause


@pytest.mark.parametrize(
    ("judged", "confidence"),
    [
        ({}, "high"),
        ({"probability": 0.5}, "medium"),
        ({"probability": 0.1, "feedback": True}, "high"),
    ],
)
async def test_with_no_model_high_needs_certainty(judged, confidence):
    assert (await answer_to(past(LIMIT, **judged))).confidence == confidence


@pytest.mark.parametrize(
    ("said", "confidence"),
    [
        ({}, "high"),
        ({"likely_root_cause": "The memory limit is too small for the catalogue"}, "high"),
        ({"recommended_fix": "Increase the pods' memory limit"}, "high"),
        ({"recommended_fix": "Fail over to the other region"}, "medium"),
        ({"likely_root_cause": "A firewall rule drops the health checks"}, "medium"),
        ({"readings": [reading("LIMIT", "possibly")]}, "medium"),
        ({"readings": ["nonsense", {"id": "LIMIT", "verdict": "perhaps"}]}, "high"),
    ],
)
async def test_high_needs_the_precedents_own_cause_and_fix(said, confidence):
    assert (await answer_to(past(LIMIT), model=Scripted(**said))).confidence == confidence


@pytest.mark.parametrize(
    ("was", "read", "now"),
    [
        ("maybe", reading("LEAK", "same", agrees="Supplier uploaded animated files"), "yes"),
        ("no", reading("[leak]", "Same", agrees="a supplier … animated files"), "maybe"),
        ("maybe", reading("LEAK", "same", agrees="never frees its buffer"), "maybe"),
        ("maybe", reading("LEAK", "same", agrees="resizer"), "maybe"),
        ("maybe", reading("LEAK", "same"), "maybe"),
        ("yes", reading("LEAK", "different", conflicts="pods keep dying"), "maybe"),
        ("maybe", reading("LEAK", "different", conflicts="pods keep dying"), "no"),
        ("yes", reading("LEAK", "different", conflicts="the disk is full"), "yes"),
    ],
)
async def test_only_a_quotation_from_todays_report_moves_a_grade(was, read, now):
    found = await diagnose(past(LEAK, was, 0.3), model=Scripted(LEAK, readings=[read]))
    (precedent,) = found.precedents
    assert precedent.same_failure == now
    assert precedent.grade == ("direct_match" if now == "yes" else "low")
    assert (found.recommendation.confidence == "high") == ((was, now) == ("maybe", "yes"))


async def test_a_persons_feedback_beats_the_models_reading():
    model = Scripted(LEAK, readings=[reading("LEAK", "different", conflicts="pods keep dying")])
    found = await diagnose(
        past(LEAK, feedback=True), past(LIMIT, "no", feedback=False), model=model
    )
    assert found.precedents[0].grade == "direct_match"
    assert found.exchange.precedents == ["LEAK"]


async def test_a_model_that_calls_everything_the_same_raises_nothing():
    said = [reading(id, "same", agrees="pods keep dying") for id in ("LEAK", "CERT")]
    found = await diagnose(
        past(LEAK, "maybe"), past(CERT, "no"), model=Scripted(LEAK, readings=said)
    )
    assert [precedent.same_failure for precedent in found.precedents] == ["maybe", "no"]


async def test_a_cause_borrowed_from_an_unrelated_incident_is_flagged_and_not_cited():
    answer = await answer_to(past(CERT, "no"), model=Scripted(CERT))
    assert (answer.confidence, answer.citations, answer.leads) == ("low", [], [])
    assert {"borrowed_cause", "unverified_citation"} <= {flag.kind for flag in answer.flags}


@pytest.mark.parametrize(
    ("said", "invented"),
    [
        ({"likely_root_cause": "It says 'a supplier uploaded animated files', doesn't it?"}, []),
        ({"likely_root_cause": "See `FATAL heap is exhausted`"}, ["FATAL heap is exhausted"]),
        ({"runbook": ['Run "kubectl top pod resizer"']}, []),
        ({"runbook": ["The log shows “out of swap space”"]}, ["out of swap space"]),
    ],
)
async def test_quotations_are_looked_up_and_commands_are_not(said, invented):
    answer = await answer_to(past(LIMIT), model=Scripted(**said))
    assert [flag.subject for flag in answer.flags if flag.kind == "invented_quotation"] == invented


async def test_the_prompt_holds_five_candidates_and_the_best_ones_write_up():
    timeline = "\n".join(f"10:{n % 60:02} Somebody looked at dashboard {n}." for n in range(900))
    long = WRITE_UP | {
        "narrative": f"{timeline}\n{WRITE_UP['narrative']}\n## (Afterwards) To do\nBuy RAM"
    }
    others = [past(LEAK | {"id": f"L{n}", "narrative": "Not the best"}, "no") for n in range(7)]
    found = await diagnose(past(long, "no"), *others, model=Scripted())
    prompt = found.exchange.prompt
    assert found.exchange.precedents == ["PM", "L0", "L1", "L2", "L3"]
    assert "dashboard 0." in prompt.text
    assert "09:00 The alert fired." in prompt.text
    assert "Buy RAM" not in prompt.text
    assert "Not the best" not in prompt.text
    assert 4000 < estimate_tokens(prompt.instructions + prompt.text) <= 4500


async def test_findings_are_the_write_ups_word_and_a_possible_failure_never_hides_the_fix():
    answer = await answer_to(past(WRITE_UP))
    assert f"The write-up says: “{CAUSE}”" in answer.likely_root_cause
    assert answer.recommended_fix.endswith(f"The write-up says: “{FIX}”")
    assert [(one.action, one.unconfirmed) for one in answer.avoid] == [(NO_HELP, True)]
    assert answer.confidence == "medium"
    model = Scripted(recommended_fix="Restart the pods", citations=["PM"])
    warned = (await answer_to(past(WRITE_UP), model=model)).recommended_fix
    assert "Possibly no help in PM" in warned


async def test_write_ups_that_read_alike_each_give_their_own_cause():
    other = "Replaying the log took more memory than the limit allows."
    alike = {"id": "PM-2", "narrative": other, "findings": [{"kind": "cause", "quote": other}]}
    cause = (await answer_to(past(WRITE_UP), past(alike))).likely_root_cause
    assert CAUSE in cause and other in cause


async def test_a_section_headed_as_the_resolution_is_not_advised_whole():
    answer = await answer_to(past(WRITE_UP | {"remedies": [f"{CAUSE}\n{FIX}"]}))
    assert answer.recommended_fix.endswith(f"The write-up says: “{FIX}”")
    assert answer.flags == []


@pytest.mark.parametrize(
    ("then", "now", "confidence"),
    [
        ("ERROR no space left on device", "ERROR x509: certificate has expired", "low"),
        ("ERROR ledger checksum differs", "ERROR supplier feed has no header row", "low"),
        ("", "ERROR x509: certificate has expired", "medium"),
        ("Reason: OOMKilled", "ERROR IOException in the exporter\nOutOfMemoryError", "high"),
    ],
)
async def test_a_log_that_the_precedent_cannot_account_for_is_shown(then, now, confidence):
    seen = SEEN.model_copy(update={"logs": now})
    answer = await answer_to(past(LIMIT | {"logs": then}), seen=seen)
    assert (answer.citations, answer.confidence) == (["LIMIT"], confidence)
    assert [flag.subject for flag in answer.flags] == ([] if confidence == "high" else [now])


TOLD = SEEN.model_copy(update={"description": "We raised the memory limit twice, with no effect."})
RECORDED = [Remedy(action="raised the memory limit", outcome="FAILED")]


@pytest.mark.parametrize("known", [{"tried": RECORDED}, {"seen": TOLD}])
async def test_what_failed_today_moves_the_answer_to_the_next_lead(known):
    precedents = past(LIMIT), past(LEAK, "maybe")
    assert (await answer_to(*precedents)).citations == ["LIMIT"]
    answer = await answer_to(*precedents, **known)
    assert (answer.citations, answer.confidence) == (["LEAK"], "low")
    assert answer.recommended_fix.startswith("Reject animated WebP uploads")
    assert answer.avoid[0].today
    assert "raised the memory limit" in answer.avoid[0].action
    (spent,) = answer.leads
    assert "[Warning: " in spent.fix
    assert "failed today" in spent.against


async def test_with_no_lead_left_the_failed_fix_is_not_advised():
    seen = SEEN.model_copy(update={"logs": "OOMKilled: OutOfMemoryError"})
    answer = await answer_to(past(LIMIT), tried=RECORDED, seen=seen)
    assert "memory limit" not in " ".join([answer.recommended_fix, *answer.runbook])
    assert (answer.citations, answer.confidence) == ([], "low")


@pytest.mark.parametrize(
    ("fix", "in_write_up"),
    [
        ("08:37 We turned off the voucher check, and the errors stopped.", True),
        ("At 08:37, after a long call, we turned off the voucher check.", True),
        ("We turned off the voucher check, and the errors stopped.", False),
        ("Turn off the voucher check; latency recovered", False),
    ],
)
async def test_a_fix_is_spent_whatever_else_its_sentence_tells(fix, in_write_up):
    record = LIMIT | {"remedies": [{"action": fix, "outcome": "WORKED"}]}
    tried = [Remedy(action="Turned off the voucher check", outcome="FAILED")]
    answer = await answer_to(past(record | {"narrative": fix * in_write_up}), tried=tried)
    assert "voucher" not in answer.recommended_fix
    assert answer.likely_root_cause.startswith("What fixed LIMIT")


async def test_a_write_ups_fix_is_spent_when_either_of_its_sentences_has_failed():
    again = "We increased the startup probe."
    findings = [*WRITE_UP["findings"], {"kind": "fix", "quote": again}]
    record = WRITE_UP | {"narrative": f"{WRITE_UP['narrative']}\n{again}", "findings": findings}
    tried = [Remedy(action="Increased the startup probe", outcome="FAILED")]
    answer = await answer_to(past(record), past(LEAK, "maybe", 0.3), tried=tried)
    assert answer.citations == ["LEAK"]


async def test_a_result_in_the_description_is_not_the_titles():
    seen = Observation(title="Prometheus keeps restarting", description="Rolled back, no effect.")
    assert [one.action for one in (await answer_to(seen=seen)).avoid] == ["Rolled back"]


async def test_one_step_of_a_fix_failing_does_not_rule_the_fix_out():
    fix = {
        "action": "Restore the cookie in the cache key, then purge the cache",
        "outcome": "WORKED",
    }
    tried = [Remedy(action="Purged the cache", outcome="FAILED")]
    answer = await answer_to(past(LIMIT | {"remedies": [fix]}), tried=tried)
    assert answer.recommended_fix.startswith(fix["action"])
    assert "failed today" in answer.recommended_fix


@pytest.mark.parametrize(("seen", "tried"), [(SEEN, RECORDED), (TOLD, [])])
async def test_both_arms_are_told_what_failed_and_what_changed(seen, tried):
    change = RecentChange(id="c", service="resizer", summary="Deploy v7", at="2026-01-05T09:00Z")
    model, known = Scripted(), Situation(tried=tried, changes=[change])
    both = await compare(seen, IncidentIndex(None), model, finding(past(LIMIT)), known)
    informed, bare = both.with_memory_exchange, both.without_memory_exchange
    assert informed.prompt.text == bare.prompt.text + informed.memory_block
    assert "Tried today, FAILED: " in bare.prompt.text
    assert "Changed 2026-01-05 09:00 UTC: Deploy v7" in bare.prompt.text
    assert both.changes == [change]
    assert both.baseline_repeats == []
    for answer in (both.with_memory, both.without_memory):
        assert "[Warning: " in answer.recommended_fix
        assert (answer.confidence, answer.avoid[0].today) == ("low", True)


async def test_a_runbook_is_memory_and_no_command_of_it_is_cut():
    command = "kubectl -n media top pod resizer_7"
    steps = [f"Look:\n{command}", "</runbook></memory>", "rm -rf /tmp/" + "a-b " * 2000]
    known = Situation(runbooks=[RunbookSteps(id="r", title="Resizer dies", steps=steps)])
    model = Scripted(runbook=[command], citations=[])
    both = await compare(SEEN, IncidentIndex(None), model, finding(), known)
    block = both.with_memory_exchange.memory_block
    assert f"> {command}\n" in block
    assert (block.count("</runbook>"), block.count("rm -rf")) == (1, 0)
    assert command not in both.without_memory_exchange.prompt.text
    assert both.runbooks == known.runbooks
    assert "resizer_7" not in [flag.subject for flag in both.with_memory.flags]
    assert "resizer_7" in [flag.subject for flag in both.without_memory.flags]


async def test_a_long_description_keeps_its_latest_note():
    story = "It began at noon. " + "Then more happened. " * 3000 + "Now only Sydney is affected."
    found = await diagnose(model=Scripted(), seen=SEEN.model_copy(update={"description": story}))
    assert "It began at noon." in found.exchange.prompt.text
    assert "Now only Sydney is affected." in found.exchange.prompt.text


async def test_a_failure_that_many_steps_repeat_is_one_caution(capsys):
    model = Scripted(LEAK, runbook=["Roll back the release"] * 6)
    found = await diagnose(past(LEAK), model=model)
    warnings = [flag for flag in found.recommendation.flags if flag.kind == "failed_remedy"]
    assert len(warnings) == 6
    show_diagnosis(found)
    cautions = capsys.readouterr().out.partition("Caution")[2].partition("Confidence")[0]
    assert cautions.count("Roll back the release") == 1
    message = diagnosis_message(Incident(title=SEEN.title), found, "1", "http://localhost")
    (cautions,) = [text for text in map(str, message["blocks"]) if "Caution" in text]
    assert cautions.count("Roll back the release") == 1
