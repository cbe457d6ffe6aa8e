"""Fixes that release 0.1 stored as WORKED only because they stood under "Resolution".

Their stored values stay as they are. Diagnoses see them as UNVERIFIED until a person reviews them.
"""

import re
from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.records import rows
from oncall_memory.records.models import Incident, Remedy
from oncall_memory.records.revisions import Revision

# That importer wrote a section's text straight under its heading.
_RESOLUTION = re.compile(
    r"(?im)^## .{0,60}(?:solution|resolved|fix|recovery|mitigation|workaround|actions taken).*\n"
    r"(?:\n## .*\n)*."
)


async def guesses(
    connection: AsyncConnection, incidents: Sequence[Incident]
) -> dict[str, list[Remedy]]:
    """By incident id, the remedies whose WORKED nobody stated."""
    suspects = {incident.id: found for incident in incidents if (found := _suspects(incident))}
    revisions = await rows.load_revisions(connection, suspects) if suspects else {}
    return {
        key: imported
        for key, remedies in suspects.items()
        if (imported := [r for r in remedies if _came_by_import(r, revisions.get(key, []))])
    }


async def without_guesses(
    connection: AsyncConnection, incidents: Sequence[Incident]
) -> list[Incident]:
    """The records as diagnoses should see them, with each guessed WORKED as UNVERIFIED."""
    guessed = await guesses(connection, incidents)

    def doubted(incident: Incident) -> Incident:
        remedies = [unverified(r) if r in guessed[incident.id] else r for r in incident.remedies]
        return incident.model_copy(update={"remedies": remedies})

    return [doubted(incident) if incident.id in guessed else incident for incident in incidents]


def unverified(remedy: Remedy) -> Remedy:
    return remedy.model_copy(update={"outcome": "UNVERIFIED"})


def _suspects(incident: Incident) -> list[Remedy]:
    """A guess has no note, and is made of the sentences that follow such a heading."""
    worked = [r for r in incident.remedies if r.outcome == "WORKED" and r.note is None]
    heading = _RESOLUTION.search(incident.narrative) if worked and incident.narrative else None
    if not heading:
        return []
    below = heading.string[heading.start() :]
    return [
        remedy
        for remedy in worked
        if all(
            part in below for part in re.split(r"(?<=[.!?]) |\n", remedy.action, maxsplit=20)[:20]
        )
    ]


def _came_by_import(remedy: Remedy, revisions: Sequence[Revision]) -> bool:
    """Whether the revision in which the remedy first appears is an import."""
    value = remedy.model_dump(mode="json")
    edits = [(r.kind, c) for r in revisions for c in r.changes if c.field == "remedies"]
    first = edits[0][1].before if edits else [value]
    states = [(revisions[0].kind, first)] if revisions else []
    states += [(kind, change.after) for kind, change in edits]
    origins = (
        kind for kind, remedies in states if isinstance(remedies, list) and value in remedies
    )
    return next(origins, None) == "imported"
