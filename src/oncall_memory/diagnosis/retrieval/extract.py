"""What the history's indexes hold of an incident. It is slow to work out, so it can be stored."""

import hashlib
import inspect
import sys
from functools import cache
from importlib.metadata import version
from typing import Self

from pydantic import BaseModel

from oncall_memory.incidents import Incident
from oncall_memory.matching import profile_of, write_up_terms
from oncall_memory.text import Signature


class Extract(BaseModel):
    terms: list[str]
    title_grams: list[str]
    write_up: list[str]
    signature: Signature
    vague: bool

    @classmethod
    def of(cls, incident: Incident) -> Self:
        found = profile_of(incident)
        return cls(
            terms=found.terms,
            title_grams=found.title_grams,
            write_up=write_up_terms(incident),
            signature=found.signature,
            vague=found.vague,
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
