"""What goes to each provider."""

import asyncio
import json
import subprocess
import sys

import pytest

from oncall_memory.llm.factory import make_gateway
from oncall_memory.llm.protocol import Prompt, Usage
from oncall_memory.text.tokens import estimate_tokens
from testkit.model_server import Completion, error
from tests.llm.questions import COMPATIBLE, FINDING, GOOD, GROQ, PROMPT, Finding, cap_of


async def test_the_prompt_goes_out_unchanged_with_schema_and_temperature(ask, model_server):
    model_server.queue(Completion(GOOD, input_tokens=31, output_tokens=17))
    reply = await ask()
    assert (reply.value, reply.failure, reply.raw) == (FINDING, None, GOOD)
    assert reply.usage == Usage(input_tokens=31, output_tokens=17)
    [request] = model_server.requests
    assert (request.instructions, request.text) == (PROMPT.instructions, PROMPT.text)
    assert request.body["temperature"] == 0.2
    assert list(request.schema["properties"]) == ["cause", "level", "steps"]
    assert not request.body.get("tools") and not request.body.get("stream")
    assert "scripted-key" in request.headers.get("x-api-key", request.headers.get("authorization"))


async def test_groq_gets_a_strict_schema_and_low_effort(model_server):
    await make_gateway(model_server.settings(GROQ)).ask(PROMPT, Finding)
    [request] = model_server.requests
    assert request.body["response_format"]["json_schema"]["strict"] is True
    assert request.schema["required"] == ["cause", "level", "steps"]
    assert request.schema["additionalProperties"] is False
    assert request.body["reasoning_effort"] == "low"
    assert "reasoning_format" not in request.body


async def test_the_fullest_request_and_its_retry_fit_groqs_free_plan(model_server):
    gateway = make_gateway(model_server.settings(GROQ))
    model_server.respond(Completion('{"cause": "di', "length"))
    await gateway.ask(
        Prompt(instructions="Go", text="disk " * (gateway.prompt_budget - 1)), Finding
    )
    first, second = model_server.requests
    assert cap_of(second) > cap_of(first)
    sent = second.instructions + second.text + json.dumps(second.schema)
    assert estimate_tokens(sent) + cap_of(second) <= 8000


@pytest.mark.parametrize("model", ["groq:llama-3.3-70b-versatile", "anthropic:unheard-of"])
async def test_a_model_without_structured_output_is_shown_the_schema(ask, model_server):
    model_server.queue(GOOD)
    assert (await ask()).value == FINDING
    assert '"steps"' in model_server.requests[0].instructions


@pytest.mark.parametrize("model", [COMPATIBLE])
async def test_a_server_that_refuses_schemas_is_asked_without_one(ask, model_server):
    model_server.queue(error(400, "This response_format type is unavailable now"), GOOD)
    assert (await ask()).value == FINDING
    assert model_server.requests[1].schema is None
    assert '"steps"' in model_server.requests[1].instructions


async def test_text_that_utf8_cannot_hold_is_still_sent(ask, model_server):
    reply = await ask(Prompt.model_construct(instructions="Go", text="disk \ud83d full\0 é"))
    assert reply.failure is None
    assert model_server.requests[0].text == "disk ? full é"


async def test_the_hook_is_awaited_before_every_request(model_server):
    calls = []

    async def before_call(tokens):
        calls.append((tokens, len(model_server.requests)))

    model_server.queue(error(503), GOOD)
    await make_gateway(model_server.settings(), before_call=before_call).ask(PROMPT, Finding)
    tokens = estimate_tokens(PROMPT.instructions + PROMPT.text) + 2000
    assert calls == [(tokens, 0), (tokens, 1)]


async def test_a_hook_that_raises_stops_the_request(model_server):
    async def before_call(tokens):
        raise LookupError

    with pytest.raises(LookupError):
        await make_gateway(model_server.settings(), before_call=before_call).ask(PROMPT, Finding)
    assert model_server.requests == []


def test_one_gateway_serves_several_event_loops(model_server):
    gateway = make_gateway(model_server.settings())
    replies = [asyncio.run(gateway.ask(PROMPT, Finding)) for _ in range(2)]
    assert [reply.failure for reply in replies] == [None, None]
    assert len(model_server.requests) == 2


WATCH_IMPORTS = """
import asyncio, sys, threading
from oncall_memory.llm.factory import make_gateway
from oncall_memory.llm.protocol import Prompt, Usage
from oncall_memory.settings import Settings

LIBRARIES = {"pydantic_ai", "groq", "openai", "anthropic"}
gateway = make_gateway(Settings())
assert not LIBRARIES & set(sys.modules)
in_thread = {}
sys.addaudithook(lambda event, args: event == "import" and in_thread.setdefault(
    args[0], threading.current_thread() is not threading.main_thread()))

async def twice():
    prompt = Prompt(instructions="Go", text="Count")
    return await asyncio.gather(gateway.ask(prompt, Usage), gateway.ask(prompt, Usage))

assert all(reply.value for reply in asyncio.run(twice()))
assert LIBRARIES & set(sys.modules) == {"pydantic_ai", "groq"}
assert in_thread["pydantic_ai"] and in_thread["groq"] and in_thread["groq.resources"]
"""


def test_libraries_load_at_the_first_question_and_off_the_event_loop(model_server):
    done = subprocess.run(
        [sys.executable, "-c", WATCH_IMPORTS],
        env=model_server.env(GROQ),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
