"""Passes the configured language model to Hindsight's "reflect" (question answering) feature."""

from oncall_memory.errors import InputError
from oncall_memory.llm.factory import model_target
from oncall_memory.settings import Settings

MODEL_SETTING = "REFLECT_LLM_MODEL"


def reflect_settings(settings: Settings) -> dict[str, str]:
    """Return the settings that give Hindsight's "reflect" feature the configured model.

    The result is empty if that feature is off or no usable model is set.
    """
    try:
        target = model_target(settings) if settings.reflect else None
    except InputError:  # reported when the model is first needed
        return {}
    if target is None or target.key is None:
        return {}
    # Always the address that diagnoses use, so that reflect cannot go around a company's gateway.
    url = f"{target.url}/openai/v1" if target.provider == "groq" else target.url
    return {
        "REFLECT_LLM_PROVIDER": target.provider.removesuffix("-compatible"),
        MODEL_SETTING: target.model,
        "REFLECT_LLM_BASE_URL": f"{url}?{target.query}" if target.query else url,
        "REFLECT_LLM_API_KEY": target.key,
        "REFLECT_LLM_TIMEOUT": str(settings.model_timeout),
        "LLM_GROQ_SERVICE_TIER": "on_demand",  # the only tier of the free plan
    }
