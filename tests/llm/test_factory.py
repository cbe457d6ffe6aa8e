"""From settings to a server and a key."""

import pytest

from oncall_memory.errors import InputError
from oncall_memory.llm.factory import make_gateway, make_judge
from oncall_memory.settings import Settings
from testkit.model_server import ModelServer
from tests.llm.questions import COMPATIBLE, GROQ, OLLAMA, PROMPT, Finding


def test_no_model_gives_no_gateway():
    assert make_gateway(Settings()) is None
    assert make_judge(Settings(model=GROQ)) is None


@pytest.mark.parametrize("key", [None, "two\nlines", "clé"])
async def test_a_missing_or_unsendable_key_is_named(model_server, monkeypatch, key):
    monkeypatch.setenv("GROQ_BASE_URL", model_server.origin)
    reply = await make_gateway(Settings(model=GROQ, model_api_key=key)).ask(PROMPT, Finding)
    assert (reply.failure.kind, model_server.requests) == ("auth", [])
    assert "GROQ_API_KEY" in reply.failure.message


async def test_a_groq_key_alone_selects_groq(model_server, monkeypatch):
    monkeypatch.setenv("GROQ_BASE_URL", model_server.origin)
    monkeypatch.setenv("GROQ_API_KEY", "from-the-environment\n")
    gateway = make_gateway(Settings())
    await gateway.ask(PROMPT, Finding)
    assert gateway.name == GROQ
    assert model_server.requests[0].headers["authorization"] == "Bearer from-the-environment"


@pytest.mark.parametrize("model", [COMPATIBLE, OLLAMA])
async def test_openais_key_goes_to_no_other_server(ask, model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "only-for-openai")
    assert (await ask(model_api_key=None)).value
    assert "only-for-openai" not in str(model_server.requests[0].headers)


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/chat/completions"])
async def test_the_url_may_be_written_in_any_usual_way(ask, model_server, path):
    assert (await ask(model_base_url=model_server.origin + path)).value


@pytest.mark.parametrize("url", [None, "localhost:8080", "ftp://models", "http://", "http://a:b"])
def test_a_bad_url_is_named(url):
    with pytest.raises(InputError, match="ONCALL_MODEL_BASE_URL"):
        make_gateway(Settings(model=COMPATIBLE, model_base_url=url))


async def test_a_local_server_is_not_asked_through_a_proxy(ask, no_real_provider, monkeypatch):
    monkeypatch.setenv("http_proxy", no_real_provider)
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    assert (await ask()).value


async def test_a_judge_of_the_same_provider_shares_server_and_key(model_server):
    await make_judge(model_server.settings(judge_model="openai-compatible:big")).ask(
        PROMPT, Finding
    )
    [request] = model_server.requests
    assert request.body["model"] == "big"
    assert request.headers["authorization"] == "Bearer scripted-key"


async def test_a_judge_elsewhere_does_not_get_the_models_key(model_server):
    with ModelServer() as elsewhere:
        settings = model_server.settings(judge_model=COMPATIBLE, judge_base_url=elsewhere.url)
        assert (await make_judge(settings).ask(PROMPT, Finding)).value
    assert "scripted-key" not in str(elsewhere.requests[0].headers)
    assert model_server.requests == []
