"""Makes gateways from settings. That loads no provider library and calls no server."""

import os
from typing import Literal
from urllib.parse import urlsplit

from pydantic import SecretStr

from oncall_memory.errors import InputError
from oncall_memory.llm.gateway import BeforeCall, ModelGateway
from oncall_memory.llm.protocol import Gateway
from oncall_memory.llm.target import ModelTarget
from oncall_memory.settings import Settings

DEFAULT_URLS = {
    "groq": "https://api.groq.com",
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "ollama": "http://127.0.0.1:11434/v1",
}
_HOSTED = ("groq", "openai", "anthropic")
_OLLAMA_CONTEXT = 4096  # its default, which a request to /v1 cannot raise
_OLLAMA_TIMEOUT = 300.0  # it loads the model first, often has no GPU, and serves one at a time
_NO_KEY = "unused"  # the client libraries insist on one


def make_gateway(settings: Settings, *, before_call: BeforeCall | None = None) -> Gateway | None:
    """Make the client for the configured language model, or None if no model is set.

    `before_call(tokens)` is awaited before each request to the provider.
    """
    target = model_target(settings)
    return ModelGateway(target, before_call) if target else None


def model_target(settings: Settings) -> ModelTarget | None:
    """Read the language model's URL, key and limits from settings. None if no model is set."""
    if settings.model == "none":
        return None
    url, key, context = settings.model_base_url, settings.model_api_key, settings.model_context
    return _target(settings, "MODEL", settings.model, url, key, context)


def make_judge(settings: Settings, *, before_call: BeforeCall | None = None) -> Gateway | None:
    """Make the client for the model that grades answers, or None if no such model is set."""
    target = judge_target(settings)
    return ModelGateway(target, before_call) if target else None


def judge_target(settings: Settings) -> ModelTarget | None:
    """Read the grading model's URL, key and limits from settings. None if it is not set.

    With no URL of its own and the same provider, it uses the main model's server.
    """
    model = settings.judge_model
    if model == "none":
        return None
    url, key, context = settings.judge_base_url, settings.judge_api_key, settings.judge_context
    if not url and model.partition(":")[0] == settings.model.partition(":")[0]:
        url, key = settings.model_base_url, key or settings.model_api_key
    return _target(settings, "JUDGE", model, url, key, context)


def without_servers(settings: Settings) -> Settings:
    """Copy the settings with placeholder model URLs, for writing batch files offline."""
    nowhere = "http://batch.invalid/v1"
    return settings.model_copy(update={"model_base_url": nowhere, "judge_base_url": nowhere})


def _target(
    settings: Settings,
    role: Literal["MODEL", "JUDGE"],
    model: str,
    url: str | None,
    secret: SecretStr | None,
    context: int | None,
) -> ModelTarget:
    provider, _, name = model.partition(":")
    key = secret.get_secret_value().strip() if secret else ""
    key_variables = f"ONCALL_{role}_API_KEY"
    if provider in _HOSTED:
        # Only for its own provider: OPENAI_API_KEY must not go to a compatible server.
        key = key or os.environ.get(f"{provider.upper()}_API_KEY", "").strip()
        key_variables = f"{provider.upper()}_API_KEY or {key_variables}"
    if not key and (url or provider not in _HOSTED):
        key = _NO_KEY
    timeout = settings.model_timeout
    if provider == "ollama":
        context = context or _OLLAMA_CONTEXT
        if "model_timeout" not in settings.model_fields_set:
            timeout = _OLLAMA_TIMEOUT
    url, query = _base_url(provider, url, f"ONCALL_{role}_BASE_URL")
    return ModelTarget(
        provider=provider,
        model=name,
        url=url,
        query=query,
        key=key if key and key.isascii() and key.isprintable() else None,
        key_variables=key_variables,
        context_variable=f"ONCALL_{role}_CONTEXT",
        context=context,
        prompt_tokens=settings.prompt_tokens,
        completion_tokens=settings.completion_tokens,
        completion_share=0.5 if "completion_tokens" in settings.model_fields_set else 0.25,
        effort=settings.reasoning_effort,
        timeout=timeout,
    )


def _base_url(provider: str, given: str | None, variable: str) -> tuple[str, str]:
    """Return the URL as the provider's library wants it, with or without /v1, and its query."""
    if not given and provider in DEFAULT_URLS:
        usual = f"{provider.upper()}_BASE_URL"
        given, variable = os.environ.get(usual) or DEFAULT_URLS[provider], usual
    url, _, query = (given or "").strip().partition("?")
    url = url.rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        example = "http://127.0.0.1:8080/v1"
        raise InputError(f"{variable}: give the server's URL, such as {example}", field=variable)
    if provider == "groq":
        return url.removesuffix("/v1").removesuffix("/openai"), query
    if provider == "anthropic":
        return url.removesuffix("/v1"), query
    return url if parts.path else f"{url}/v1", query
