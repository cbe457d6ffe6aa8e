"""Reflect, from the setting to the prompt, with a scripted model that calls Hindsight's tools."""

import json
import re

import pytest

from testkit.histories import history
from testkit.server import Oncall, wait_until

pytestmark = pytest.mark.slow


def reflecting(request):
    """Hindsight asks for each call as JSON. The answer has a word that only recall can bring."""
    said = json.dumps(request.body["messages"])
    word, forced = re.search(r"wombat\w+", said), re.findall(r"Call `(\w+)` now", said)
    tool = forced[-1] if forced else "done" if word else "recall"
    arguments = {"reason": "to look", "query": "ENOSPC"}
    if tool == "done":
        arguments = {"answer": f"Reflected on {word and word[0]}", "answer_found": True}
    return {"call": {"name": tool, "arguments": arguments}}


def test_reflect_calls_its_tools_and_its_answer_reaches_the_prompt(model_server, tmp_path):
    model_server.respond(reflecting)
    oncall = Oncall(tmp_path, {**model_server.env(), "ONCALL_REFLECT": "true"})
    record = history(2)[1] | {"root_cause": "The wombatcache filled the disk"}
    with oncall.serve() as server:
        upload = {"files": ("a.jsonl", json.dumps(record))}
        server.client.post("/api/import", files=upload).raise_for_status()
        wait_until(lambda: not server.health()["memory"]["index"]["pending"], "it is indexed")
        server.client.post("/api/incidents/analyze", json={"title": record["title"]})
    assert "Reflected on wombatcache" in "".join(
        r.text for r in model_server.requests if "<memory>" in r.text
    )
