"""What the gateway's tests ask, and of whom."""

from typing import Literal

from pydantic import BaseModel

from oncall_memory.llm.protocol import Prompt

GROQ = "groq:openai/gpt-oss-120b"
OLLAMA = "ollama:small"
COMPATIBLE = "openai-compatible:scripted"
MODELS = [GROQ, "openai:gpt-4o-mini", "anthropic:claude-haiku-4-5", OLLAMA, COMPATIBLE]


class Finding(BaseModel):
    cause: str
    level: Literal["high", "low"]
    steps: list[str] = []


PROMPT = Prompt(
    instructions="Reply in JSON with cause, level (high or low) and steps.",
    text="Writes fail with: no space left on device.",
)
FINDING = Finding(cause="disk full", level="high", steps=["free space"])
GOOD = FINDING.model_dump_json()


def cap_of(request):
    return request.body.get("max_tokens") or request.body["max_completion_tokens"]
