"""Providers' errors, over HTTP, as each provider."""

import asyncio

import pytest

from oncall_memory.llm.factory import make_gateway
from oncall_memory.settings import Settings
from testkit.model_server import DROP, HANG, Response, daily_quota, error, too_large
from tests.llm.questions import FINDING, GOOD, GROQ, PROMPT, Finding, cap_of

PER_MINUTE = "Rate limit reached on tokens per minute (TPM): Limit 8000, Used 7000, Requested 2500."
NO_TOKENS_LEFT = "max completion tokens reached before generating a valid document"


def invalid_json(generated):
    return error(
        400, "Failed to generate", code="json_validate_failed", failed_generation=generated
    )


# The response, the failure's kind, and the requests that it takes to give up.
LASTING = {
    "per minute": (error(429, PER_MINUTE, retry_after=0), "rate_limit", 6),
    "tokens per day": (daily_quota(), "daily_quota", 1),
    "requests per day": (error(429, "on requests per day (RPD)", retry_after=0), "daily_quota", 1),
    "413": (too_large(), "too_large", 1),
    "too large as 429": (error(429, "Request too large for gpt on (TPM)"), "too_large", 1),
    "llama.cpp context": (error(400, "no", type="exceed_context_size_error"), "too_large", 1),
    "anthropic context": (error(400, "prompt is too long: 9 tokens > 8 maximum"), "too_large", 1),
    "ollama context": (error(400, "the input length exceeds the context length"), "too_large", 1),
    "invalid JSON": (invalid_json('{"cause": }'), "unparsable", 2),
    "out of tokens": (invalid_json(NO_TOKENS_LEFT), "cut_off", 2),
    "tool call": (error(400, code="tool_use_failed", failed_generation="x(1)"), "unparsable", 2),
    "498": (error(498, code="capacity_exceeded"), "unavailable", 3),
    "500": (error(500), "unavailable", 3),
    "502 page": (Response(502, "<html>Bad Gateway</html>"), "unavailable", 3),
    "503": (error(503), "unavailable", 3),
    "529": (error(529, "Overloaded"), "unavailable", 3),
    "dropped": (DROP, "unavailable", 3),
    "login page": (Response(200, "<html>Sign in</html>"), "unavailable", 3),
    "401": (error(401, "Invalid API Key", code="invalid_api_key"), "auth", 1),
    "403": (error(403), "auth", 1),
    "404": (Response(404, {"error": "model 'small' not found"}), "rejected", 1),
    "400": (Response(400, ["odd"]), "rejected", 1),
}


@pytest.mark.parametrize("case", LASTING)
async def test_a_lasting_error_is_a_typed_failure(ask, model, model_server, case):
    response, kind, requests = LASTING[case]
    model_server.respond(response)
    reply = await ask()
    assert (reply.value, reply.failure.kind) == (None, kind)
    assert len(model_server.requests) == requests
    assert reply.failure.message.startswith(model)


async def test_passing_errors_are_outlasted(ask, model_server):
    model_server.queue(error(429, PER_MINUTE, retry_after=0), error(498), DROP, "", GOOD)
    assert (await ask()).value == FINDING


@pytest.mark.parametrize("body", [{}, [], {"choices": []}, {"choices": [{}], "content": [1]}])
async def test_a_success_that_holds_no_completion_is_a_failure(ask, model_server, body):
    model_server.respond(Response(200, body))
    assert (await ask()).failure.kind in ("empty", "unavailable")


async def test_retry_after_is_waited_out(ask, model_server):
    model_server.queue(error(429, PER_MINUTE, retry_after=0.2), GOOD)
    reply = await ask()
    assert reply.value == FINDING
    assert reply.seconds >= 0.2


@pytest.mark.parametrize(
    ("response", "kind", "wait"),
    [
        (error(429, PER_MINUTE, retry_after=4000), "rate_limit", 4000),
        (daily_quota(778), "daily_quota", 778),
        (error(429, "(TPD). Please try again in 12m57.5s."), "daily_quota", 777.5),
    ],
)
async def test_a_long_wait_is_handed_to_the_caller(ask, model_server, response, kind, wait):
    model_server.respond(response)
    failure = (await ask()).failure
    assert (failure.kind, failure.retry_after, len(model_server.requests)) == (kind, wait, 1)


@pytest.mark.parametrize("model", ["openai:gpt-4o-mini"])
async def test_an_empty_account_is_a_quota_not_a_rate_limit(ask, model_server):
    model_server.respond(error(429, "Check your billing", code="insufficient_quota"))
    assert (await ask()).failure.kind == "daily_quota"


@pytest.mark.parametrize("model", [GROQ])
async def test_reasoning_that_used_every_token_gets_less_effort_and_more_room(ask, model_server):
    model_server.queue(invalid_json(NO_TOKENS_LEFT), GOOD)
    assert (await ask(reasoning_effort="high")).value == FINDING
    sent = [(each.body["reasoning_effort"], cap_of(each)) for each in model_server.requests]
    assert sent == [("high", 2000), ("low", 4000)]


async def test_the_generation_that_the_provider_refused_is_kept(ask, model_server):
    model_server.respond(invalid_json('{"cause": }'))
    assert (await ask()).raw == '{"cause": }'


async def test_a_hanging_server_times_out(ask, model_server):
    model_server.respond(HANG)
    failure = (await ask(model_timeout=0.2)).failure
    assert failure.kind == "timeout"
    assert "ONCALL_MODEL_TIMEOUT" in failure.message


async def test_retries_share_one_time_limit(model_server):
    model_server.respond(Response(503, delay=0.3))
    reply = await make_gateway(model_server.settings(model_timeout=0.5)).ask(PROMPT, Finding)
    assert reply.failure.kind == "timeout"
    assert len(model_server.requests) <= 2


async def test_cancelling_is_not_taken_for_a_failure(ask, model_server):
    arrived, loop = asyncio.Event(), asyncio.get_running_loop()
    model_server.respond(lambda request: (loop.call_soon_threadsafe(arrived.set), HANG)[1])
    task = asyncio.create_task(ask())
    await arrived.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_server_that_is_down_is_named_without_its_password(model, no_real_provider):
    url = no_real_provider.replace("//", "//ops:open-sesame@")
    reply = await make_gateway(Settings(model=model, model_base_url=url)).ask(PROMPT, Finding)
    assert reply.failure.kind == "unavailable"
    assert no_real_provider.removeprefix("http://") in reply.failure.message
    assert "sesame" not in reply.failure.message


@pytest.mark.parametrize("status", [200, 400, 401, 500])
async def test_an_echoed_key_is_in_no_message(ask, model_server, status):
    echo = "You sent correct-horse-battery \x1b[2J" + "and more " * 500
    model_server.respond(echo if status == 200 else error(status, echo))
    reply = await ask(model_api_key="correct-horse-battery")
    assert "horse" not in repr(reply)
    assert "You sent" in reply.raw + reply.failure.message
    assert reply.failure.message.isprintable() and len(reply.failure.message) <= 600
