"""What the history's indexes hold of an incident. It is slow to work out, so it can be stored."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from oncall_memory import text
from oncall_memory.diagnosis import profile
from oncall_memory.incidents import Incident
from oncall_memory.text import Signature


class Extract(BaseModel):
    terms: list[str]
    title_grams: list[str]
    write_up: list[str]
    signature: Signature
    vague: bool

    @classmethod
    def of(cls, incident: Incident) -> Self:
        found = profile.profile_of(incident)
        return cls(
            terms=found.terms,
            title_grams=found.title_grams,
            write_up=profile.write_up_terms(incident),
            signature=found.signature,
            vague=found.vague,
        )


@cache
def extractor_version() -> str:
    """Changes with the code that makes an extract, so that no stored one outlives it."""
    files = [Path(__file__), Path(profile.__file__), *Path(text.__file__).parent.glob("*.py")]
    parts = [version("snowballstemmer").encode(), *map(Path.read_bytes, sorted(files))]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]
