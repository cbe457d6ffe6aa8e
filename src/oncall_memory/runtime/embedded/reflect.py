"""The configured model, in the terms of Hindsight's settings for reflect."""

import os

from oncall_memory.settings import Settings

MODEL_SETTING = "REFLECT_LLM_MODEL"


def reflect_settings(settings: Settings) -> dict[str, str]:
    """Empty unless reflect is on and has a model that Hindsight can start with."""
    if not settings.reflect or settings.model == "none":
        return {}
    provider, _, name = settings.model.partition(":")
    key = settings.model_api_key.get_secret_value() if settings.model_api_key else None
    if provider in ("ollama", "openai-compatible"):
        key = key or "unused"
    else:
        key = key or os.environ.get(f"{provider.upper()}_API_KEY")
    if not key or (provider == "openai-compatible" and not settings.model_base_url):
        return {}
    values = {
        "REFLECT_LLM_PROVIDER": provider.removesuffix("-compatible"),
        MODEL_SETTING: name,
        "REFLECT_LLM_API_KEY": key,
        "REFLECT_LLM_TIMEOUT": str(settings.model_timeout),
        "LLM_GROQ_SERVICE_TIER": "on_demand",  # the only tier of the free plan
    }
    if settings.model_base_url:
        values["REFLECT_LLM_BASE_URL"] = settings.model_base_url
    return values
