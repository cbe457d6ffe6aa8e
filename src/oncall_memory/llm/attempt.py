"""One request to a provider, and what came of it."""

from dataclasses import dataclass, field
from typing import Any

from oncall_memory.llm.protocol import Failure, Prompt, Usage
from oncall_memory.llm.target import Effort


@dataclass(frozen=True, kw_only=True)
class Attempt:
    prompt: Prompt
    schema: dict[str, Any]
    cap: int
    effort: Effort
    native: bool = True  # the server enforces the schema; otherwise the prompt describes it
    terse: bool = False  # an earlier reply ran out of tokens


@dataclass(frozen=True, kw_only=True)
class Outcome:
    text: str = ""
    usage: Usage = field(default_factory=Usage)
    ran_out: bool = False
    failure: Failure | None = None
    schema_refused: bool = False
