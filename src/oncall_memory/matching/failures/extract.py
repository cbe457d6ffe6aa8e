"""What the history's indexes hold of an incident. It is slow to work out, so it can be stored."""

import hashlib
import inspect
import sys
from functools import cache
from importlib.metadata import version
from typing import Self

from pydantic import BaseModel

from oncall_memory.matching.failures.boilerplate import lines_of
from oncall_memory.matching.failures.keys import mentions_in
from oncall_memory.matching.profile import (
    affirmed_terms,
    mode_terms,
    profile_of,
    telling_terms,
    write_up_of,
)
from oncall_memory.records.models import Incident
from oncall_memory.text.signature import Signature, extract_signature

_MOST_FRAMES = 5


class Extract(BaseModel):
    terms: list[str]  # of what was seen
    write_up: list[str]  # the terms of all else
    signature: Signature  # of what was seen
    explained: tuple[str, ...]  # the identifiers in its write-up
    errors: list[str]
    frames: list[str]
    lines: list[str]  # the keys of the lines of what was seen
    mentions: list[str]  # of what may be other records

    @classmethod
    def of(cls, incident: Incident) -> Self:
        seen, write_up = profile_of(incident), write_up_of(incident)
        explained = extract_signature(write_up)
        service = telling_terms(incident.service or "")
        return cls(
            terms=seen.terms,
            write_up=[*affirmed_terms(write_up), *mode_terms(explained), *service],
            signature=seen.signature,
            explained=explained.identifiers,
            errors=seen.errors,
            frames=seen.frames[:_MOST_FRAMES],
            lines=list(lines_of(incident)),
            mentions=mentions_in(f"{seen.prose}\n{write_up}"),
        )


@cache
def extractor_version() -> str:
    """A hash of the code that makes an extract, so that no stored one outlives that code."""
    sources = [inspect.getsource(sys.modules[name]) for name in _modules_used_by(__name__)]
    parts = [version("snowballstemmer"), *sorted(sources)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def _modules_used_by(start: str) -> set[str]:
    """Our modules that `start` draws on, by following what each imported, wherever it lies."""
    found, waiting = set(), {start}
    while waiting:
        found.add(name := waiting.pop())
        used = map(inspect.getmodule, vars(sys.modules[name]).values())
        waiting |= {m.__name__ for m in used if m and m.__name__.startswith("oncall_memory.")}
        waiting -= found
    return found
