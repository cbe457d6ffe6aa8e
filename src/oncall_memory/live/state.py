"""The present state of an incident, and how one diagnosis of it differs from the last."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from oncall_memory.alerts.models import Episode, RelatedIncident
from oncall_memory.changes.models import RecentChange
from oncall_memory.diagnosis.models import Cause, Recommendation, SavedAnalysis
from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.timeline import Event

RULINGS = ("ruled_out", "reconsidered")
# The events that give a diagnosis something new to go on.
_NEWS = {
    "alert": "alert",
    "note": "note",
    "remedy": "remedy",
    "ruled_out": "ruled-out cause",
    "reconsidered": "reconsidered cause",
    "merged": "merge",
    "split": "split",
    "corrected": "correction",
}


class RuledOut(Cause):
    """A cause that people have ruled out during an incident."""

    key: str = Field(description="By which it can be reconsidered.")


class Rediagnosis(SavedAnalysis):
    """A diagnosis of an open incident, with how it differs from the one before."""

    since_last: list[str] = Field(
        default=[], description="How it differs from the incident's last. Empty for the first."
    )


class ResolutionDraft(FrozenModel):
    """The write-up and end time that an open incident would get if it were resolved now."""

    narrative: str | None = Field(description="The write-up so far, and people's notes.")
    resolved_at: datetime | None = Field(description="When the alerts stopped, if they have.")


class LiveIncident(FrozenModel):
    """An incident's present state: its record, timeline, alerts, changes and latest diagnosis."""

    incident: Incident = Field(description="With its logs digested.")
    revision: int
    timeline: list[Event] = Field(description="Oldest first.")
    episode: Episode | None
    related: list[RelatedIncident]
    changes: list[RecentChange] = Field(description="From a day before it began. Production first.")
    diagnosis: Rediagnosis | None = Field(description="The latest.")
    ruled_out: list[RuledOut] = Field(description="Causes that the next diagnosis leaves out.")
    not_diagnosed: str | None = Field(description="What came after it, such as “2 notes”.")
    resolution: ResolutionDraft


def answer_of(diagnosis: SavedAnalysis) -> Recommendation:
    """Return a diagnosis's recommendation, or its fallback one if the model call failed."""
    return diagnosis.fallback or diagnosis.recommendation


def keyed_causes(diagnosis: SavedAnalysis) -> list[RuledOut]:
    """Return a saved diagnosis's causes, best first, each with a key for ruling it out.

    The timeline stores only the key, so that deleting a past incident can still erase the text.
    """
    found = []
    for one in answer_of(diagnosis).causes:
        digest = hashlib.sha256(f"{one.cause}{one.citations[:1]}".encode()).hexdigest()[:8]
        key = f"{diagnosis.id}-{digest}"
        found.append(RuledOut(key=key, cause=one.cause, citations=one.citations))
    return found


def still_ruled_out(events: Sequence[Event], causes: dict[str, RuledOut]) -> list[RuledOut]:
    """Return the causes that a timeline's events have ruled out and not reinstated."""
    standing: dict[str, RuledOut] = {}
    for event in events:
        if event.kind == "ruled_out" and event.about in causes:
            standing[event.about] = causes[event.about]
        elif event.kind == "reconsidered":
            standing.pop(event.about or "", None)
    return list(standing.values())


def count_new_events(
    last: SavedAnalysis, events: Sequence[Event], changes: Sequence[RecentChange]
) -> str | None:
    """Count what happened since an incident's `last` diagnosis, as in “1 note, 2 remedies”.

    It counts all `events`, and the deploys that the diagnosis did not list. None if there are none.
    """
    # A remedy and its later outcome are one.
    distinct = dict.fromkeys(
        (e.kind, e.text if e.kind == "remedy" else n) for n, e in enumerate(events)
    )
    counts = Counter(_NEWS[kind] for kind, _ in distinct if kind in _NEWS)
    # By id and not by time, since a change may be recorded long after it was made.
    counts += Counter("change" for _ in {c.id for c in changes} - {c.id for c in last.changes})
    plural = {name: "remedies" if name == "remedy" else f"{name}s" for name in counts}
    return (
        ", ".join(f"{n:,} {name if n == 1 else plural[name]}" for name, n in counts.items()) or None
    )


def since_last(last: SavedAnalysis, latest: SavedAnalysis, learned: str | None) -> list[str]:
    """Describe in sentences how an incident's `latest` diagnosis differs from the `last` one.

    `learned` summarises what was recorded in between. Texts are compared literally, so a mere
    rephrasing shows as a change.
    """
    old, new = answer_of(last), answer_of(latest)
    said = []
    if added := [id for id in new.citations if id not in old.citations]:
        said.append(f"It now rests on {', '.join(added)}.")
    if dropped := [id for id in old.citations if id not in new.citations]:
        said.append(f"It no longer rests on {', '.join(dropped)}.")
    for name, before, after in (
        ("cause", old.likely_root_cause, new.likely_root_cause),
        ("fix", old.recommended_fix, new.recommended_fix),
    ):
        # A warning may have been added to it.
        if old.has_first_cause and before.casefold() not in after.casefold():
            said.append(f"The {name} was: {before}")
    if old.confidence != new.confidence:
        said.append(f"Confidence went from {old.confidence} to {new.confidence}.")
    warned = {avoid.action for avoid in old.avoid}
    said += [f"New to avoid: {avoid.action}" for avoid in new.avoid if avoid.action not in warned]
    return [
        f"Newly recorded: {learned}." if learned else "Nothing new was recorded.",
        *(said or ["The answer is the same."]),
    ]
