"""One request to a provider, and what came of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from oncall_memory.llm.protocol import Failure, Prompt, Usage
from oncall_memory.llm.target import Effort

# What a request can do without, or say in another way, if a server refuses it.
Parameter = Literal["schema", "temperature", "cap", "effort"]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    prompt: Prompt
    schema: dict[str, Any]
    cap: int
    effort: Effort
    refused: frozenset[Parameter] = frozenset()
    terse: bool = False  # an earlier reply ran out of tokens


@dataclass(frozen=True, kw_only=True)
class Outcome:
    text: str = ""
    usage: Usage = field(default_factory=Usage)
    ran_out: bool = False
    failure: Failure | None = None
    refused: Parameter | None = None
    largest_cap: int | None = None  # the server's own limit, when the cap was over it
