"""What goes to a model and what comes back. Importing this loads no provider library."""

from dataclasses import dataclass, field
from typing import Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict

TEMPERATURE = 0.2

FailureKind = Literal[
    "no_model",
    "auth",  # a missing or refused key
    "rate_limit",  # a per-minute limit that outlasted the retries
    "daily_quota",  # a run pauses on this and never scores it
    "too_large",  # waiting never helps: shrink the request
    "prompt_truncated",  # the server silently dropped part of the prompt
    "cut_off",  # the reply ran out of tokens
    "empty",
    "unparsable",
    "timeout",
    "unavailable",
    "rejected",  # any other refusal by the provider
]

Answer = TypeVar("Answer", bound=BaseModel)


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Prompt(_Value):
    instructions: str
    text: str


class Failure(_Value):
    kind: FailureKind
    message: str
    retry_after: float | None = None


class Usage(_Value):
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Reply(Generic[Answer]):
    """Exactly one of `value` and `failure` is set."""

    value: Answer | None = None
    failure: Failure | None = None
    raw: str = ""
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    notes: tuple[str, ...] = ()  # how the request differed from the usual one, for the user


class Gateway(Protocol):
    @property
    def name(self) -> str:
        """The model as configured, such as `ollama:llama3`."""

    @property
    def prompt_budget(self) -> int:
        """How many tokens, by `text.estimate_tokens`, a whole prompt may take."""

    async def ask(self, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        """Never raises for a provider's fault: the failure is in the reply."""
