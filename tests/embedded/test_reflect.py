"""Reflect, from the setting to the prompt, with a scripted model that calls Hindsight's tools."""

import json
import re

from testkit.histories import history
from testkit.model_server import Response
from testkit.server import Oncall, wait_until


def calling(tool, **arguments):
    call = {"name": tool, "arguments": json.dumps(arguments)}
    message = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": f"call-{tool}", "type": "function", "function": call}],
    }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "scripted"}
    return Response(200, body | {"choices": [choice], "usage": usage})


def reflecting(request):
    """Recall, and then answer with a word that only the recalled text holds."""
    tools = {tool["function"]["name"] for tool in request.body.get("tools", [])}
    word = re.search(r"wombat\w+", json.dumps(request.body["messages"]))
    if "recall" in tools and not word:
        return calling("recall", reason="to look", query="ENOSPC")
    answer = f"Reflected on {word and word[0]}"
    return calling("done", answer=answer, answer_found=True) if "done" in tools else answer


def test_reflect_calls_its_tools_and_its_answer_reaches_the_prompt(model_server, tmp_path):
    model_server.respond(reflecting)
    oncall = Oncall(tmp_path, {**model_server.env(), "ONCALL_REFLECT": "true"})
    record = history(2)[1] | {"root_cause": "The wombatcache filled the disk"}
    with oncall.serve() as server:
        upload = {"files": ("a.jsonl", json.dumps(record))}
        server.client.post("/api/import", files=upload).raise_for_status()
        wait_until(lambda: not server.health()["memory"]["index"]["pending"], "it is indexed")
        server.client.post("/api/incidents/analyze", json={"title": record["title"]})
    assert "Reflected on wombatcache" in model_server.requests[-1].text
