"""Reads a write-up that is already in the ledger for what its import did not take from it."""

from typing import Any

from oncall_memory.imports.files import SourceFile
from oncall_memory.imports.models import ReadOptions
from oncall_memory.imports.postmortems.actions import action_items
from oncall_memory.imports.postmortems.impact import impact_minutes
from oncall_memory.imports.postmortems.outline import outline_of_narrative
from oncall_memory.imports.postmortems.timeline import times_of
from oncall_memory.records.models import Incident


def facts_of(incident: Incident) -> dict[str, Any]:
    """Return the `impact_minutes` and `action_items` that the record's write-up gives."""
    sections = outline_of_narrative(incident.narrative or "")
    file = SourceFile("", b"", ReadOptions(), key="", boilerplate={})
    days = [f"{incident.occurred_at:%F}"] if incident.occurred_at else []
    entries = times_of(sections, days, file).entries
    return {
        "impact_minutes": impact_minutes(incident.title, sections, entries, file.dates),
        "action_items": action_items(sections),
    }
