"""Which model to call, where, and within which limits."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import BaseModel

from oncall_memory.llm.parsing import storable
from oncall_memory.llm.protocol import Effort, Failure, Prompt, ProviderRequest
from oncall_memory.masking.secrets import mask
from oncall_memory.text.wording import clip

_TEMPLATE_TOKENS = 150  # what a chat template adds to a prompt
_LONGEST_MESSAGE = 600
_SHORTEST_KEY = 8  # a shorter one is a stand-in such as "none", and a common word


@dataclass(frozen=True, kw_only=True)
class ModelTarget:
    """A model, the server and key by which it is reached, and its limits."""

    provider: str
    model: str
    url: str
    query: str = field(default="", repr=False)  # of every request, such as Azure's api-version
    key: str | None = field(repr=False)  # None when one is needed and missing
    key_variables: str  # where the user sets the key
    context_variable: str
    context: int | None
    prompt_tokens: int
    completion_tokens: int
    completion_share: float  # the most of a known context that a reply may take
    effort: Effort
    timeout: float

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def host(self) -> str:
        """The server's host and port, without any credentials in its URL."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def completion_cap(self) -> int:
        """The most tokens that a reply may take."""
        if self.context is None:
            return self.completion_tokens
        return min(self.completion_tokens, int(self.context * self.completion_share))

    @property
    def prompt_budget(self) -> int:
        """The most tokens that a prompt may take, so that the reply still fits."""
        if self.context is None:
            return self.prompt_tokens
        return min(self.prompt_tokens, self.context - self.completion_cap - _TEMPLATE_TOKENS)

    @property
    def largest_reply(self) -> int:
        """The size limit, in bytes, on the model server's HTTP response."""
        return 200_000 + 50 * self.completion_tokens

    def larger_cap(self, prompt_tokens: int) -> int:
        """Return a higher reply token limit, for retrying after a reply was cut off."""
        whole = self.prompt_budget + self.completion_cap * 3 // 2
        if self.context is not None:
            whole = min(whole, self.context - _TEMPLATE_TOKENS)
        return max(self.completion_cap, min(2 * self.completion_cap, whole - prompt_tokens))

    def first_request(self, prompt: Prompt, schema: type[BaseModel]) -> ProviderRequest:
        """Build the initial request for a prompt, with the default token limit and effort."""
        return ProviderRequest(
            prompt=Prompt(instructions=storable(prompt.instructions), text=storable(prompt.text)),
            schema=schema.model_json_schema(),
            cap=self.completion_cap,
            effort=self.effort,
        )

    def presentable(self, failure: Failure) -> Failure:
        """Copy a failure with its message fit to show: one line, the model named, no secrets."""
        # Secrets go first: one that is cut in half would no longer be recognised.
        text = " ".join(self.without_secrets(f"{self.name}: {failure.message}").split())
        message = clip("".join(filter(str.isprintable, text)), _LONGEST_MESSAGE)
        return failure.model_copy(update={"message": message})

    def without_secrets(self, text: str) -> str:
        """Mask secrets in text from the model server, including this model's key and password."""
        text = storable(text)
        for secret in (self.key, urlsplit(self.url).password):
            if secret and len(secret) >= _SHORTEST_KEY:
                text = text.replace(secret, "[MASKED:api_key]")
        return mask(text)
