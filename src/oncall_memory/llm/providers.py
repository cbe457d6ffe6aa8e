"""A pydantic-ai model for each provider. Only the provider in use has its library imported."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

import httpx
from pydantic_ai.models import Model

from oncall_memory.llm.failures import ReplyTooLargeError
from oncall_memory.llm.target import Target

Close = Callable[[], Awaitable[None]]

_CONNECT_SECONDS = 10.0


def build_model(target: Target) -> tuple[Model, Close]:
    """The model, and what closes its connections."""
    build = {"groq": _groq, "anthropic": _anthropic}.get(target.provider, _openai_protocol)
    return build(target)


def _groq(target: Target) -> tuple[Model, Close]:
    from pydantic_ai.models.groq import GroqModel
    from pydantic_ai.providers.groq import GroqProvider

    http = httpx.AsyncClient(**_client_options(target))
    provider = GroqProvider(api_key=target.key, base_url=target.url, http_client=http)
    _ = provider.client.chat.completions  # imported on first use, which must not be on the loop
    return GroqModel(target.model, provider=provider), http.aclose


def _anthropic(target: Target) -> tuple[Model, Close]:
    import httpx2
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    http = httpx2.AsyncClient(**_client_options(target))
    provider = AnthropicProvider(api_key=target.key, base_url=target.url, http_client=http)
    _ = provider.client.beta.messages
    return AnthropicModel(target.model, provider=provider), http.aclose


def _openai_protocol(target: Target) -> tuple[Model, Close]:
    import httpx2
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    http = httpx2.AsyncClient(**_client_options(target))
    access: dict[str, Any] = {"base_url": target.url, "api_key": target.key, "http_client": http}
    model: OpenAIChatModel
    if target.provider == "openai":
        model = OpenAIChatModel(target.model, provider=OpenAIProvider(**access))
    elif target.provider == "ollama":
        model = OllamaModel(target.model, provider=OllamaProvider(**access))
    else:
        # What an unknown server most likely understands, whatever its model is called.
        profile = OpenAIModelProfile(
            supports_json_schema_output=True, openai_chat_supports_max_completion_tokens=False
        )
        provider = OpenAICompatibleProvider(target.provider, profile=profile, **access)
        model = OpenAIChatModel(target.model, provider=provider)
    _ = model.client.chat.completions
    return model, http.aclose


def _client_options(target: Target) -> dict[str, Any]:
    is_local = urlsplit(target.url).hostname in ("127.0.0.1", "localhost", "::1")
    return {
        # The gateway bounds the whole call, so only connecting has a limit here.
        "timeout": (_CONNECT_SECONDS, None, None, None),
        "params": target.query,
        "event_hooks": {"response": [partial(_receive, target.largest_reply)]},
        "verify": _certificates(),
        "trust_env": not is_local,  # a company's proxy cannot reach this machine's loopback
    }


async def _receive(most: int, response: Any) -> None:
    """Read a response before the provider's library does, which would take any amount."""
    chunks = response.aiter_bytes()

    async def bounded() -> AsyncIterator[bytes]:
        size = 0
        async for chunk in chunks:
            if (size := size + len(chunk)) > most:
                raise ReplyTooLargeError(f"The reply is larger than {most // 1000:,} kB.")
            yield chunk

    response.aiter_bytes = bounded
    await response.aread()
    del response.aiter_bytes
    # A router that has already sent 200 can only put its upstream's error in the body.
    with suppress(ValueError, RecursionError):
        match response.status_code, response.json():
            case 200, {"error": {"code": int(code)}} if 400 <= code < 600:
                response.status_code = code
            case 200, {"error": {"message": str()}}:
                response.status_code = 502


@cache
def _certificates() -> ssl.SSLContext:
    """The usual authorities, and those that this system trusts besides."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context
