"""What Ollama needs beyond the OpenAI protocol: bounded replies, and a check for lost prompts."""

import re
from typing import Any

from oncall_memory.llm.protocol import Prompt
from oncall_memory.text.tokens import estimate_tokens

_BOUNDS = {"string": ("maxLength", 600), "array": ("maxItems", 6)}
# Tokenisers split text at least this finely before they look anything up.
_COARSE_PIECE = re.compile(r"[^\w\n]?[^\W\d]+|\d{1,3}|[^\w\s]+")
_KEPT_TOKENS = 8  # Ollama keeps a few from the very start


def with_length_limits(schema: dict[str, Any], *, terse: bool) -> dict[str, Any]:
    """Copy a JSON schema, adding maximum lengths so that a small model cannot ramble.

    `terse` cuts the limits to a third.
    """
    result = dict(schema)
    for name in schema.keys() & {"properties", "$defs"}:
        result[name] = {
            key: with_length_limits(part, terse=terse) for key, part in schema[name].items()
        }
    if "anyOf" in schema:
        result["anyOf"] = [with_length_limits(part, terse=terse) for part in schema["anyOf"]]
    if isinstance(schema.get("items"), dict):
        result["items"] = with_length_limits(schema["items"], terse=terse)
    if "properties" in schema:
        result["required"] = list(schema["properties"])
    is_free = schema.keys().isdisjoint({"enum", "const", "format", "pattern"})
    if is_free and (bound := _BOUNDS.get(str(schema.get("type")))):
        keyword, most = bound
        least = schema.get(keyword.replace("max", "min"), 0)
        result.setdefault(keyword, max(least, most // 3 if terse else most))
    return result


def was_truncated(prompt: Prompt, read: int, context: int | None) -> bool:
    """Whether Ollama truncated the prompt, judging by `read`, its count of input tokens."""
    text = f"{prompt.instructions}\n{prompt.text}"
    fewest = 0.75 * min(len(_COARSE_PIECE.findall(text)), len(text) / 4)
    if 0 < read < fewest:
        return True
    if context is None:
        return False
    # Some versions cut a long prompt to the whole context, and others to half of it.
    is_half = abs(read - context // 2) <= _KEPT_TOKENS and estimate_tokens(text) > 0.8 * context
    return read >= context - 1 or is_half
