"""Sends one request through pydantic-ai. It is slow to import, so do that in a thread.

Requests go straight to the model. An `Agent` would add retries of its own, change the prompt when
it asks again, and check the internet for new versions.
"""

import asyncio
import json
import ssl
import warnings
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast
from urllib.parse import urlsplit

import httpx
import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from oncall_memory.errors import InputError
from oncall_memory.llm import ollama
from oncall_memory.llm.failures import ReplyTooLargeError, read_error
from oncall_memory.llm.protocol import (
    TEMPERATURE,
    Effort,
    Failure,
    Prompt,
    ProviderRequest,
    ProviderResponse,
    Usage,
)
from oncall_memory.llm.target import ModelTarget

_CONNECT_SECONDS = 10.0
_LOOKUP_SECONDS = 2.0
# Groq has strict output for these alone, and the library closes the schema only for them.
_STRICT_ON_GROQ = ("openai/gpt-oss", "qwen/qwen3.8-")


def _provider(target: ModelTarget, http: Any) -> Provider[Any]:
    """Make pydantic-ai's provider for a model. This imports that provider's library."""
    access: dict[str, Any] = {"base_url": target.url, "api_key": target.key, "http_client": http}
    if target.provider != "openai-compatible":
        return infer_provider_class(target.provider)(**access)
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # What an unknown server most likely understands, whatever its model is called.
    profile = OpenAIModelProfile(
        supports_json_schema_output=True, openai_chat_supports_max_completion_tokens=False
    )
    return OpenAICompatibleProvider(target.provider, profile=profile, **access)


def _client_options(target: ModelTarget) -> dict[str, Any]:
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
    """Read an HTTP response's body, raising an error if it is over `most` bytes.

    A 200 response whose body holds an error is given an error status.
    """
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
    """Load the usual certificate authorities, and those that this system trusts besides."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


# Some reasoning models take no temperature. It is then left out, for every arm alike.
warnings.filterwarnings("ignore", "Sampling parameters", UserWarning, "pydantic_ai")


class Connection:
    """An HTTP connection to one model, which sends each request once and never retries."""

    def __init__(self, target: ModelTarget) -> None:
        self._target = target
        library = httpx if target.provider == "groq" else httpx2
        self._http = library.AsyncClient(**_client_options(target))
        provider = _provider(target, self._http)
        kind = "openai-chat" if target.provider.startswith("openai") else target.provider
        self._model = infer_model(f"{kind}:{target.model}", lambda _: provider)
        self._client = client = provider.client
        # These are imported on first use, which must not be on the event loop.
        _ = client.beta.messages if kind == "anthropic" else client.chat.completions
        _load_usage_tables()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def unsent_body(self, attempt: ProviderRequest) -> Any:
        """Return the JSON body that this request would post to the model, without sending it."""
        bodies = []

        async def intercept(request: Any) -> None:
            bodies.append(json.loads(request.content))
            raise RuntimeError("This request is not to be sent.")

        self._http.event_hooks["request"].append(intercept)
        try:
            outcome = await self.send(attempt)
        finally:
            self._http.event_hooks["request"].remove(intercept)
        if not bodies:
            raise InputError(outcome.failure.message if outcome.failure else "No request was made.")
        return bodies[0]

    async def send(self, attempt: ProviderRequest) -> ProviderResponse:
        """Send the request. An error of the provider is returned as a failure, never raised."""
        prompt = attempt.prompt
        request = ModelRequest.user_text_prompt(prompt.text, instructions=prompt.instructions)
        settings, parameters = self._settings(attempt), self._parameters(attempt)
        try:
            response = await model_request(
                self._model,
                [request],
                model_settings=settings,
                model_request_parameters=parameters,
                instrument=False,
            )
        except Exception as error:  # an odd body makes the libraries raise all sorts
            return read_error(error, self._target)
        outcome = _read(response)
        if self._target.provider == "ollama":
            lost = await self._lost_prompt(prompt, outcome.usage.input_tokens)
            return replace(outcome, failure=lost or outcome.failure)
        return outcome

    def _settings(self, attempt: ProviderRequest) -> ModelSettings:
        settings: dict[str, Any] = {
            "max_retries": 0,
            # It would add a paragraph that grants <system> tags in the text authority.
            "framing_announcement": "never",
        }
        if "temperature" not in attempt.refused:
            settings["temperature"] = TEMPERATURE
        if "cap" not in attempt.refused:
            settings["max_tokens"] = attempt.cap
        else:  # the cap has two names, and the library sends each provider one of them
            is_new = self._target.provider == "openai"
            other = "max_tokens" if is_new else "max_completion_tokens"
            settings["extra_body"] = {other: attempt.cap}
        if self._target.provider == "anthropic":
            # The library's newer API version takes no temperature.
            settings["extra_headers"] = {"anthropic-version": "2023-06-01"}
        if "effort" not in attempt.refused:
            settings |= self._effort(attempt.effort)
        return cast(ModelSettings, settings)

    def _effort(self, effort: Effort) -> dict[str, str]:
        """Translate a reasoning effort into the request settings that this model accepts."""
        profile, provider = self._model.profile, self._target.provider
        if profile.get("groq_supports_reasoning_disable"):  # qwen3, which has no levels
            return {"groq_reasoning_effort": "none" if effort == "low" else "default"}
        if provider == "openai-compatible" and "gpt-oss" in self._target.model:
            return {"openai_reasoning_effort": effort}
        if profile.get("groq_supports_graded_reasoning_effort"):
            # `thinking` would also send reasoning_format, which gpt-oss does not support.
            return {"groq_reasoning_effort": effort}
        if provider == "ollama":
            # There only gpt-oss has levels; other models either think or do not.
            is_off = effort == "low" and "gpt-oss" not in self._target.model
            return {"openai_reasoning_effort": "none" if is_off else effort}
        thinks = profile.get("thinking_always_enabled") or profile.get(
            "thinking_enabled_by_default"
        )
        return {"thinking": effort} if thinks and provider != "groq" else {}

    def _parameters(self, attempt: ProviderRequest) -> ModelRequestParameters:
        takes_schema = self._model.profile.get("supports_json_schema_output")
        is_native = takes_schema and "schema" not in attempt.refused
        is_ollama = self._target.provider == "ollama"
        # Strict mode would strip Ollama's bounds.
        is_strict = not is_ollama and (
            self._target.provider != "groq" or self._target.model.startswith(_STRICT_ON_GROQ)
        )
        schema = attempt.schema
        return ModelRequestParameters(
            output_mode="native" if is_native else "prompted",
            output_object=OutputObjectDefinition(
                json_schema=ollama.with_length_limits(schema, terse=attempt.terse)
                if is_ollama
                else schema,
                name="answer",
                strict=is_strict,
            ),
        )

    async def _lost_prompt(self, prompt: Prompt, read: int) -> Failure | None:
        """Return a failure if Ollama truncated the prompt. `read` is its count of input tokens."""
        context = await self._ollama_context()
        if not ollama.was_truncated(prompt, read, context):
            return None
        message = (
            f"Ollama read only {read:,} tokens and dropped the rest of the prompt. Raise "
            f"OLLAMA_CONTEXT_LENGTH where Ollama runs, or set {self._target.context_variable} to "
            f"the model's context{f' ({context})' if context else ''}."
        )
        return Failure(kind="prompt_truncated", message=message)

    async def _ollama_context(self) -> int | None:
        """Ask Ollama for the loaded model's context length in tokens. None if it is unknown."""
        url = self._target.url.removesuffix("/v1") + "/api/ps"
        name = self._target.model.lower()
        with suppress(Exception):  # a proxy may pass on /v1 alone, and old versions give no context
            async with asyncio.timeout(_LOOKUP_SECONDS):
                running = await self._client.get(url, cast_to=object, options={"max_retries": 0})
            loaded = {one["name"].lower(): one for one in running["models"]}
            return int((loaded.get(name) or loaded[f"{name}:latest"])["context_length"]) or None
        return None


def _read(response: ModelResponse) -> ProviderResponse:
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    # pydantic-ai hands on Groq's `tool_use_failed` as the call that was rejected.
    call = next((part for part in response.parts if isinstance(part, ToolCallPart)), None)
    if call and not text:
        text = json.dumps({"name": call.tool_name, "arguments": call.args})
    failure = None
    if response.finish_reason == "content_filter":
        failure = Failure(kind="rejected", message="The model or its provider declined to answer.")
    elif response.finish_reason == "error":
        failure = Failure(kind="unparsable", message="The provider found the reply invalid.")
    used = response.usage
    return ProviderResponse(
        text=text,
        usage=Usage(input_tokens=used.input_tokens, output_tokens=used.output_tokens),
        ran_out=response.finish_reason == "length",
        failure=failure,
    )


@cache
def _load_usage_tables() -> None:
    """Preload pydantic-ai's token usage tables, so the first reply does not block on them."""
    reply = {"model": "", "usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    RequestUsage.extract(reply, provider="groq", provider_url="", provider_fallback="groq")
