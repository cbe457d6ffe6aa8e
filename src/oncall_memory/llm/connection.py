"""Send one request through pydantic-ai. Slow to import, so the gateway does that in a thread.

Requests go straight to the model. An `Agent` would add retries of its own, change the prompt
when it asks again, and check the internet for new versions.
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
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from oncall_memory.errors import InputError
from oncall_memory.llm import ollama
from oncall_memory.llm.attempt import Attempt, Outcome
from oncall_memory.llm.failures import ReplyTooLargeError, outcome_of
from oncall_memory.llm.protocol import TEMPERATURE, Failure, Prompt, Usage
from oncall_memory.llm.target import Effort, ModelTarget

_CONNECT_SECONDS = 10.0
_LOOKUP_SECONDS = 2.0
# Groq has strict output for these alone, and the library closes the schema only for them.
_STRICT_ON_GROQ = ("openai/gpt-oss", "qwen/qwen3.8-")


def build_model(target: ModelTarget) -> tuple[Model, Any]:
    """The model and its HTTP client, which is of httpx or httpx2."""
    build = {"groq": _groq, "anthropic": _anthropic}.get(target.provider, _openai_protocol)
    return build(target)


def _groq(target: ModelTarget) -> tuple[Model, Any]:
    from pydantic_ai.models.groq import GroqModel
    from pydantic_ai.providers.groq import GroqProvider

    http = httpx.AsyncClient(**_client_options(target))
    provider = GroqProvider(api_key=target.key, base_url=target.url, http_client=http)
    _ = provider.client.chat.completions  # imported on first use, which must not be on the loop
    return GroqModel(target.model, provider=provider), http


def _anthropic(target: ModelTarget) -> tuple[Model, Any]:
    import httpx2
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    http = httpx2.AsyncClient(**_client_options(target))
    provider = AnthropicProvider(api_key=target.key, base_url=target.url, http_client=http)
    _ = provider.client.beta.messages
    return AnthropicModel(target.model, provider=provider), http


def _openai_protocol(target: ModelTarget) -> tuple[Model, Any]:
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
    return model, http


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


# Some reasoning models take no temperature. It is then left out, for every arm alike.
warnings.filterwarnings("ignore", "Sampling parameters", UserWarning, "pydantic_ai")


class Connection:
    def __init__(self, target: ModelTarget) -> None:
        self._target = target
        self._model, self._http = build_model(target)
        self._profile = self._model.profile
        _load_usage_tables()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def unsent_body(self, attempt: Attempt) -> Any:
        """The JSON that `send` would post. The request is stopped before it leaves."""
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

    async def send(self, attempt: Attempt) -> Outcome:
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
            return outcome_of(error, self._target)
        outcome = _read(response)
        if self._target.provider == "ollama":
            lost = await self._lost_prompt(prompt, outcome.usage.input_tokens)
            return replace(outcome, failure=lost or outcome.failure)
        return outcome

    def _settings(self, attempt: Attempt) -> ModelSettings:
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
        """Keeps a model that thinks unasked from spending the whole cap on it."""
        profile, provider = self._profile, self._target.provider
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

    def _parameters(self, attempt: Attempt) -> ModelRequestParameters:
        is_native = "schema" not in attempt.refused and self._profile.get(
            "supports_json_schema_output"
        )
        is_ollama = self._target.provider == "ollama"
        # Strict mode would strip Ollama's bounds.
        is_strict = not is_ollama and (
            self._target.provider != "groq" or self._target.model.startswith(_STRICT_ON_GROQ)
        )
        schema = attempt.schema
        return ModelRequestParameters(
            output_mode="native" if is_native else "prompted",
            output_object=OutputObjectDefinition(
                json_schema=ollama.bounded(schema, terse=attempt.terse) if is_ollama else schema,
                name="answer",
                strict=is_strict,
            ),
        )

    async def _lost_prompt(self, prompt: Prompt, read: int) -> Failure | None:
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
        url = self._target.url.removesuffix("/v1") + "/api/ps"
        client = cast(Any, self._model).client
        with suppress(Exception):  # a proxy may pass on /v1 alone
            async with asyncio.timeout(_LOOKUP_SECONDS):
                running = await client.get(url, cast_to=object, options={"max_retries": 0})
            return ollama.loaded_context(running, self._target.model)
        return None


def _read(response: ModelResponse) -> Outcome:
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
    return Outcome(
        text=text,
        usage=Usage(input_tokens=used.input_tokens, output_tokens=used.output_tokens),
        ran_out=response.finish_reason == "length",
        failure=failure,
    )


@cache
def _load_usage_tables() -> None:
    """Reading the first reply's usage would load them on the event loop."""
    reply = {"model": "", "usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    RequestUsage.extract(reply, provider="groq", provider_url="", provider_fallback="groq")
