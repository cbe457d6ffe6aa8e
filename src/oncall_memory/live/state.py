"""The present state of an incident, and how one diagnosis of it differs from the last."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from oncall_memory.alerts.models import Episode, RelatedIncident
from oncall_memory.changes.models import RecentChange
from oncall_memory.diagnosis.models import Recommendation
from oncall_memory.diagnosis.service import SavedAnalysis
from oncall_memory.live.ruled_out import RuledOut
from oncall_memory.records.models import FrozenModel, Incident
from oncall_memory.records.timeline import Event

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


class Rediagnosis(SavedAnalysis):
    since_last: list[str] = Field(
        default=[], description="How it differs from the incident's last. Empty for the first."
    )


class Prefill(FrozenModel):
    """What the timeline gives a resolution, beyond the record's own fields and remedies."""

    narrative: str | None = Field(description="The write-up so far, and people's notes.")
    resolved_at: datetime | None = Field(description="When the alerts stopped, if they have.")


class LiveIncident(FrozenModel):
    incident: Incident = Field(description="With its logs digested.")
    revision: int
    timeline: list[Event] = Field(description="Oldest first.")
    episode: Episode | None
    related: list[RelatedIncident]
    changes: list[RecentChange] = Field(description="From a day before it began. Production first.")
    diagnosis: Rediagnosis | None = Field(description="The latest.")
    ruled_out: list[RuledOut] = Field(description="Causes that the next diagnosis leaves out.")
    not_diagnosed: str | None = Field(description="What came after it, such as “2 notes”.")
    resolution: Prefill


def answer_of(diagnosis: SavedAnalysis) -> Recommendation:
    """The answer to act on: the precedents' if the model failed."""
    return diagnosis.fallback or diagnosis.recommendation


def news(
    last: SavedAnalysis, events: Sequence[Event], changes: Sequence[RecentChange]
) -> str | None:
    """What `last` did not know, counted: “1 note, 2 remedies”. `events` are those after it."""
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


def since_last(last: SavedAnalysis, latest: SavedAnalysis, between: Sequence[Event]) -> list[str]:
    """How a diagnosis differs from the last, in sentences.

    They are compared by their words, so a model that only rephrases is shown as having changed.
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
    learned = news(last, between, latest.changes)
    return [
        f"New since the last diagnosis: {learned}." if learned else "Nothing new was recorded.",
        *(said or ["The answer is the same."]),
    ]
