"""Which model to call, where, and within which limits."""

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from oncall_memory.masking.secrets import mask

Effort = Literal["low", "medium", "high"]

_TEMPLATE_TOKENS = 150  # what a chat template adds to a prompt
_SHORTEST_KEY = 8  # a shorter one is a stand-in such as "none", and a common word


@dataclass(frozen=True, kw_only=True)
class ModelTarget:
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
        """The server, without any credentials in its URL."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def completion_cap(self) -> int:
        if self.context is None:
            return self.completion_tokens
        return min(self.completion_tokens, int(self.context * self.completion_share))

    @property
    def prompt_budget(self) -> int:
        if self.context is None:
            return self.prompt_tokens
        return min(self.prompt_tokens, self.context - self.completion_cap - _TEMPLATE_TOKENS)

    @property
    def largest_reply(self) -> int:
        """In bytes: far more than the cap allows, so only a server that ignores it gets there."""
        return 200_000 + 50 * self.completion_tokens

    def larger_cap(self, prompt_tokens: int) -> int:
        """For a second try. By default the request stays under Groq's free 8,000 tokens."""
        whole = self.prompt_budget + self.completion_cap * 3 // 2
        if self.context is not None:
            whole = min(whole, self.context - _TEMPLATE_TOKENS)
        return max(self.completion_cap, min(2 * self.completion_cap, whole - prompt_tokens))

    def without_secrets(self, text: str) -> str:
        """Servers echo keys, also in shapes that masking would not know."""
        for secret in (self.key, urlsplit(self.url).password):
            if secret and len(secret) >= _SHORTEST_KEY:
                text = text.replace(secret, "[MASKED:api_key]")
        return mask(text)
