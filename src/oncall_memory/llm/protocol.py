"""What goes to a model and what comes back. Importing this loads no provider library."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, Self, TypeVar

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

Effort = Literal["low", "medium", "high"]
# What a request can do without, or say in another way, if a server refuses it.
Parameter = Literal["schema", "temperature", "cap", "effort"]

Answer = TypeVar("Answer", bound=BaseModel)


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Prompt(_Value):
    """A prompt for a language model: the system instructions and the user message."""

    instructions: str
    text: str


class Failure(_Value):
    """Why a model gave no answer, and in how many seconds it is worth asking again."""

    kind: FailureKind
    message: str
    retry_after: float | None = None


class Usage(_Value):
    """The tokens that a model read and wrote."""

    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
        )


@dataclass(frozen=True, kw_only=True)
class Reply(Generic[Answer]):
    """A model's answer or its failure. Exactly one of `value` and `failure` is set."""

    value: Answer | None = None
    failure: Failure | None = None
    raw: str = ""
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    notes: tuple[str, ...] = ()  # how the request differed from the usual one, for the user


@dataclass(frozen=True, kw_only=True)
class ProviderRequest:
    """One request to a model provider: the prompt, the reply's schema and its token limit."""

    prompt: Prompt
    schema: dict[str, Any]
    cap: int  # on the reply's tokens
    effort: Effort
    refused: frozenset[Parameter] = frozenset()
    terse: bool = False  # an earlier reply ran out of tokens


@dataclass(frozen=True, kw_only=True)
class ProviderResponse:
    """A model provider's response to one request: unparsed text and usage, or a failure."""

    text: str = ""
    usage: Usage = field(default_factory=Usage)
    ran_out: bool = False
    failure: Failure | None = None
    refused: Parameter | None = None
    largest_cap: int | None = None  # the server's own limit, when the cap was over it

    @classmethod
    def failed(cls, kind: FailureKind, message: str, retry_after: float | None = None) -> Self:
        return cls(failure=Failure(kind=kind, message=message, retry_after=retry_after))


class Gateway(Protocol):
    """The interface of a language model client."""

    @property
    def name(self) -> str:
        """The model as configured, such as `ollama:llama3`."""

    @property
    def prompt_budget(self) -> int:
        """How many tokens, by `text.estimate_tokens`, a whole prompt may take."""

    async def ask(self, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        """Ask the model for an answer in this schema. Errors are returned in the reply."""
