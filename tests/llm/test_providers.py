"""Where providers differ from the protocol that they claim, against a stand-in for each."""

import asyncio

import pytest

from oncall_memory.embedded.reflect import reflect_settings
from oncall_memory.llm.factory import make_gateway
from oncall_memory.settings import Settings
from testkit.model_server import Completion, Response, error
from tests.llm.questions import COMPATIBLE, FINDING, GOOD, GROQ, OLLAMA, PROMPT, Finding, cap_of


def like_azure(request):
    if "max_tokens" in request.body:
        said = "Unsupported parameter: 'max_tokens' is not supported with this model."
        return error(400, f"{said} Use 'max_completion_tokens' instead.", param="max_tokens")
    if "temperature" in request.body:
        return error(400, "Unsupported value: only the default (1) is.", param="temperature")
    return GOOD


async def test_refused_parameters_are_changed_for_every_call_alike(model_server):
    model_server.respond(like_azure)
    gateway = make_gateway(model_server.settings(COMPATIBLE))
    first, second = await asyncio.gather(gateway.ask(PROMPT, Finding), gateway.ask(PROMPT, Finding))
    assert first.value == second.value == FINDING
    assert first.notes == second.notes
    assert ["temperature" in first.notes[0], "cap on tokens" in first.notes[1]] == [True, True]
    answered = [r.body for r in model_server.requests if like_azure(r) == GOOD]
    assert answered[0] == answered[1] and answered[0]["max_completion_tokens"] == 2000

    asked = len(model_server.requests)
    await gateway.ask(PROMPT, Finding)
    assert len(model_server.requests) == asked + 1


async def test_a_refusal_that_no_change_cures_is_a_failure_and_changes_no_later_call(model_server):
    gateway = make_gateway(model_server.settings(COMPATIBLE))
    model_server.queue(*[error(400, "Invalid input: 'CPU temperature is high'")] * 2, GOOD)
    assert (await gateway.ask(PROMPT, Finding)).failure.kind == "rejected"
    later = await gateway.ask(PROMPT, Finding)
    assert (later.value, later.notes) == (FINDING, ())
    assert model_server.requests[2].body["temperature"] == 0.2


async def test_the_query_of_a_base_url_goes_with_the_request(model_server):
    model_server.queue(GOOD)
    url = f"{model_server.url}/chat/completions?api-version=2026-01-01"
    reply = await make_gateway(model_server.settings(model_base_url=url)).ask(PROMPT, Finding)
    assert reply.value == FINDING
    assert model_server.requests[0].query == "api-version=2026-01-01"


@pytest.mark.parametrize(
    ("model", "effort"),
    [
        ("ollama:qwen3", "none"),
        ("ollama:gpt-oss:20b", "low"),
        ("openai:gpt-5.5", "low"),
        ("groq:qwen/qwen3-32b", "none"),
        ("openai-compatible:openai/gpt-oss-20b", "low"),
        ("openai:gpt-4o-mini", None),
    ],
)
async def test_a_model_that_thinks_unasked_is_told_how_much(ask, model_server, effort):
    await ask()
    assert model_server.requests[0].body.get("reasoning_effort") == effort


@pytest.mark.parametrize(
    ("model", "is_strict"),
    [
        (GROQ, True),
        ("groq:qwen/qwen3.8-27b", True),
        ("groq:qwen/qwen3.6-27b", False),
        ("groq:moonshotai/kimi-k2-instruct", False),
    ],
)
async def test_groq_is_asked_for_strict_output_only_with_a_closed_schema(
    ask, model_server, is_strict
):
    await ask()
    sent = model_server.requests[0].body["response_format"]["json_schema"]
    assert sent["strict"] == (sent["schema"].get("additionalProperties") is False) == is_strict


@pytest.mark.parametrize("model", [OLLAMA])
async def test_on_ollama_the_setting_that_the_error_names_has_an_effect(ask, model_server):
    await ask()
    await ask(completion_tokens=1800)
    assert [cap_of(request) for request in model_server.requests] == [1024, 1800]


@pytest.mark.parametrize("model", [COMPATIBLE])
@pytest.mark.parametrize(("per", "kind"), [("PerDay", "daily_quota"), ("PerMinute", "rate_limit")])
async def test_geminis_errors_are_read(ask, model_server, per, kind):
    details = [{"violations": [{"quotaId": f"GenerateRequests{per}PerProjectPerModel"}]}]
    inner = {"code": 429, "message": "Quota exceeded. Please retry in 41.5s.", "details": details}
    model_server.respond(Response(429, [{"error": inner}]))
    failure = (await ask(model_timeout=30)).failure
    assert (failure.kind, failure.retry_after) == (kind, 41.5)


@pytest.mark.parametrize("model", [GROQ])
async def test_a_limit_on_output_lowers_the_cap_and_not_the_prompt(ask, model_server):
    said = "Request too large on output tokens per minute (OTPM): Limit 1000, Requested 2000"
    model_server.queue(error(413, said, code="rate_limit_exceeded"), GOOD)
    reply = await ask()
    assert reply.value == FINDING and "1,000 tokens" in reply.notes[0]
    assert [cap_of(request) for request in model_server.requests] == [2000, 1000]


@pytest.mark.parametrize("model", [COMPATIBLE])
async def test_an_error_inside_a_200_is_that_error(ask, model_server):
    model_server.respond(Response(200, {"error": {"code": 401, "message": "No such key"}}))
    failure = (await ask()).failure
    assert failure.kind == "auth" and "No such key" in failure.message


async def test_an_enormous_reply_is_not_read(ask, model_server):
    model_server.respond(Completion("disk " * 1_000_000))
    reply = await ask()
    assert "larger than 300 kB" in reply.failure.message
    assert (reply.raw, len(model_server.requests)) == ("", 1)


@pytest.mark.parametrize(
    ("model", "variable", "url"),
    [
        ("openai:gpt-4o-mini", "OPENAI_BASE_URL", "http://127.0.0.1:9/v1"),
        (GROQ, "GROQ_BASE_URL", "http://127.0.0.1:9/openai/v1"),
        ("anthropic:claude-haiku-4-5", "ANTHROPIC_BASE_URL", "http://127.0.0.1:9"),
    ],
)
def test_reflect_goes_through_the_gateway_that_diagnoses_use(monkeypatch, model, variable, url):
    monkeypatch.setenv(variable, "http://127.0.0.1:9")
    settings = Settings(model=model, model_api_key="a-key", reflect=True)
    assert reflect_settings(settings)["REFLECT_LLM_BASE_URL"] == url
