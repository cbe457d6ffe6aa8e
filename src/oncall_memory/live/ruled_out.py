"""Causes that people have ruled out during an incident.

The timeline holds only a key to each: its text stays in the saved diagnosis, from which deleting a
past incident can still remove it.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from pydantic import Field

from oncall_memory.diagnosis.models import Cause
from oncall_memory.diagnosis.service import Diagnoses, SavedAnalysis
from oncall_memory.errors import NotFoundError
from oncall_memory.records.timeline import Event

RULINGS = ("ruled_out", "reconsidered")


class RuledOut(Cause):
    key: str = Field(description="By which it can be reconsidered.")


def keyed_causes(diagnosis: SavedAnalysis) -> list[RuledOut]:
    """A saved diagnosis's causes, best first, each with the key that ruling it out records."""
    found = []
    for one in (diagnosis.fallback or diagnosis.recommendation).causes:
        digest = hashlib.sha256(f"{one.cause}{one.citations[:1]}".encode()).hexdigest()[:8]
        key = f"{diagnosis.id}-{digest}"
        found.append(RuledOut(key=key, cause=one.cause, citations=one.citations))
    return found


async def causes_by_key(events: Sequence[Event], diagnoses: Diagnoses) -> dict[str, RuledOut]:
    """The causes that these events may name, but for any that has since been erased."""
    found: dict[str, RuledOut] = {}
    for id in {str(event.about).partition("-")[0] for event in events if event.kind in RULINGS}:
        with suppress(NotFoundError):
            if isinstance(saved := await diagnoses.load(id), SavedAnalysis):
                found |= {cause.key: cause for cause in keyed_causes(saved)}
    return found


def still_ruled_out(events: Sequence[Event], causes: dict[str, RuledOut]) -> list[RuledOut]:
    """Those that nobody has reconsidered, in the order in which they were ruled out."""
    standing: dict[str, RuledOut] = {}
    for event in events:
        if event.kind == "ruled_out" and event.about in causes:
            standing[event.about] = causes[event.about]
        elif event.kind == "reconsidered":
            standing.pop(event.about or "", None)
    return list(standing.values())
