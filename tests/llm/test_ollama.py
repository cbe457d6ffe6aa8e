"""Ollama's small context and silent truncation: scripted, and on a real server."""

import json

import httpx
import pytest

from oncall_memory.llm.factory import make_gateway
from oncall_memory.llm.protocol import Prompt
from oncall_memory.settings import Settings
from oncall_memory.text.tokens import estimate_tokens
from testkit.model_server import Completion
from tests.llm.questions import FINDING, GOOD, OLLAMA, PROMPT, Finding, cap_of

SEEN = {"title": "Checkout times out waiting for a database connection", "service": "checkout"}
PAST = {**SEEN, "id": "INC-1", "root_cause": "The pool was too small", "fix": "Enlarge the pool"}


def words(count):
    return Prompt(instructions=PROMPT.instructions, text="disk full again " * (count // 3))


@pytest.fixture
def model():
    return OLLAMA


@pytest.mark.parametrize(("setting", "context"), [(None, 4096), (2048, 2048), (8192, 8192)])
async def test_prompt_and_reply_fit_the_context(model_server, setting, context):
    gateway = make_gateway(model_server.settings(OLLAMA, model_context=setting))
    model_server.respond(Completion("{", "length"))
    await gateway.ask(words(gateway.prompt_budget - 20), Finding)
    assert len(model_server.requests) == 2
    for request in model_server.requests:
        size = estimate_tokens(request.instructions + request.text) + cap_of(request)
        assert context * 0.75 < size < context
        assert "max_tokens" in request.body  # it ignores max_completion_tokens


@pytest.mark.parametrize(
    ("sent", "read", "context"),
    [(2400, 500, None), (2400, 2048, 2048), (2400, 2047, 2048), (1800, 1026, 2048)],
)
async def test_an_answer_to_part_of_the_prompt_is_a_failure(ask, model_server, sent, read, context):
    model_server.loaded = {"other:latest": 512, "small:latest": context}
    model_server.queue(Completion(GOOD, input_tokens=read))
    reply = await ask(words(sent))
    assert (reply.value, reply.failure.kind, reply.raw) == (None, "prompt_truncated", GOOD)
    assert "OLLAMA_CONTEXT_LENGTH" in reply.failure.message
    assert (reply.usage.input_tokens, len(model_server.requests)) == (read, 1)


@pytest.mark.parametrize(
    ("prompt", "read"),
    [
        (words(2100), 2048),  # half the context by chance
        (words(2100), 0),
        (Prompt(instructions="Go", text=("=" * 80 + "\n") * 30), 70),
        (Prompt(instructions="Go", text="1700000000000 " * 200), 1200),
    ],
)
async def test_a_thrifty_tokeniser_is_not_taken_for_truncation(ask, model_server, prompt, read):
    model_server.loaded = {"small:latest": 4096}
    model_server.queue(Completion(GOOD, input_tokens=read))
    assert (await ask(prompt)).value == FINDING


async def test_a_model_that_rambles_is_held_to_tighter_bounds(ask, model_server):
    model_server.queue(Completion('{"cause": "disk disk disk', "length"), GOOD)
    assert (await ask()).value == FINDING
    first, second = (request.schema["properties"] for request in model_server.requests)
    assert (first["cause"]["maxLength"], first["steps"]["maxItems"]) == (600, 6)
    assert (second["cause"]["maxLength"], second["steps"]["maxItems"]) == (200, 2)
    assert "maxLength" not in first["level"]


def real(ollama, name):
    return make_gateway(Settings(model=name, model_base_url=ollama.base_url))


async def test_a_real_model_gives_a_valid_answer(ollama):
    gateway = real(ollama, ollama.model)
    for _ in range(2):  # the second time, Ollama has the prompt cached
        reply = await gateway.ask(PROMPT, Finding)
        assert reply.failure is None
        assert reply.value == Finding.model_validate_json(reply.raw)
        assert reply.usage.input_tokens > 20 and reply.usage.output_tokens > 5


async def test_real_truncation_is_caught(ollama):
    narrow = {"model": "narrow", "from": ollama.model.partition(":")[2], "stream": False}
    url = ollama.base_url.removesuffix("/v1") + "/api/create"
    body = narrow | {"parameters": {"num_ctx": 256}}
    httpx.post(url, json=body, timeout=120, trust_env=False).raise_for_status()
    reply = await real(ollama, "ollama:narrow").ask(words(270), Finding)  # only just too long
    assert reply.failure.kind == "prompt_truncated"
    assert "(256)" in reply.failure.message


def test_a_real_model_diagnoses_through_the_command(oncall, ollama):
    """It is too small to be right, so only the form is checked."""
    oncall.run("resolve", "-", input=json.dumps(PAST))
    model = {
        "ONCALL_MODEL": ollama.model,
        "ONCALL_MODEL_BASE_URL": ollama.base_url,
        "ONCALL_MODEL_TIMEOUT": "400",
    }
    diagnosis = oncall.json("diagnose", "-", input=json.dumps(SEEN), env=model)

    answer, exchange = diagnosis["recommendation"], diagnosis["exchange"]
    assert answer["error"] is None, exchange["raw_reply"]
    assert answer["answered_by"] == "model"
    assert answer["likely_root_cause"].strip()
    assert set(answer["citations"]) <= {"INC-1"}
    assert PAST["root_cause"] in exchange["memory_block"]
    assert exchange["usage"]["output_tokens"] > 0
