import pytest

from oncall_memory.llm import gateway
from oncall_memory.llm.factory import make_gateway
from tests.llm.questions import MODELS, PROMPT, Finding


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(gateway, "FIRST_BACKOFF", 0.001)


@pytest.fixture(params=MODELS, ids=lambda model: model.partition(":")[0])
def model(request):
    return request.param


@pytest.fixture
def ask(model_server, model):
    """Ask the scripted server, once as each provider."""

    async def ask(prompt=PROMPT, **settings):
        return await make_gateway(model_server.settings(model, **settings)).ask(prompt, Finding)

    return ask
