"""An incident's search terms and errors, which are slow to extract and so can be cached."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from oncall_memory.matching.failures.boilerplate import lines_of
from oncall_memory.matching.failures.keys import mentions_in
from oncall_memory.matching.profile import failure_terms, profile_of, telling_terms, write_up_of
from oncall_memory.records.models import Incident
from oncall_memory.text.signature import Signature, extract_signature

_MOST_FRAMES = 5


class Extract(BaseModel):
    """An incident's search terms, error lines and stack frames, precomputed for matching."""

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
        original = [incident.duplicate_of.casefold()] if incident.duplicate_of else []
        return cls(
            terms=seen.terms,
            write_up=[*failure_terms(write_up, explained), *telling_terms(incident.service or "")],
            signature=seen.signature,
            explained=explained.identifiers,
            errors=seen.errors,
            frames=seen.frames[:_MOST_FRAMES],
            lines=list(lines_of(incident)),
            mentions=[*mentions_in(f"{seen.prose}\n{write_up}"), *original],
        )


@cache
def extractor_version() -> str:
    """Hash the text-analysis source code, so that cached results expire when it changes."""
    package = Path(__file__).parents[2]
    files = sorted(
        file for name in ("matching", "text") for file in package.glob(f"{name}/**/*.py")
    )
    parts = [version("snowballstemmer").encode(), *map(Path.read_bytes, files)]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]
