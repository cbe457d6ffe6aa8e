"""Decides what an import may change in a stored record. Nothing here does I/O.

It fills and updates fields. It blanks none, leaves a person's word alone, and does not take a field
back to what the same file said before another file changed it.
"""

from collections.abc import Sequence
from typing import Any

from oncall_memory.imports.exporting import as_text
from oncall_memory.imports.identity import IncomingRecord
from oncall_memory.imports.models import FieldChange, KeptField, RecordResult
from oncall_memory.imports.sources import RecordSource, fields_set_by_people
from oncall_memory.records import entries
from oncall_memory.records.action_items import with_imported
from oncall_memory.records.combining import with_notes, with_quoted_notes
from oncall_memory.records.entries import Entry
from oncall_memory.records.models import MAX_ITEMS, MAX_TEXT, Incident, Observation
from oncall_memory.records.revisions import FIELDS, Revision, corrected_fields

_SHOWN = 200  # characters of a value
_CONTEXT = 40  # characters shown before the first difference
_EXCEL_CELL = 32_767  # characters
_RESOLUTION = ("resolved_at", "root_cause", "contributing_factors", "remedies")
_SEEN = Observation.model_fields.keys() - {"service"} | {"retrospective"}


def merge(
    entry: Entry,
    revisions: Sequence[Revision],
    earlier: RecordSource | None,
    incoming: IncomingRecord,
    author: str | None,
    notes: Sequence[str],
) -> tuple[Entry, RecordResult]:
    """Update a stored incident from an imported one, and report the fields changed and kept.

    `earlier` is the previous import of the same file, `revisions` the incident's edit history, and
    `notes` the incident's timeline notes. Those, and whatever a person corrected, are kept.
    """
    stored, result = entry.incident, RecordResult("unchanged")
    persons = fields_set_by_people(entry, revisions)
    theirs = corrected_fields(incoming.past)  # corrections made in the ledger that was exported
    values = _new_values(stored, incoming, blanking=theirs)
    if notes and stored.status == "resolved" and "narrative" in values:
        values["narrative"] = with_quoted_notes(values["narrative"], stored.narrative, notes)
        if values["narrative"] == stored.narrative or len(values["narrative"] or "") > MAX_TEXT:
            del values["narrative"]
    if revisions and incoming.is_write_up:
        # What was seen at the time is what later reports are matched against.
        witnessed = _SEEN | ({"source_url"} if stored.source_url else set())
        if "title" in values:  # all else that it saw is in its text
            result.notes.append("The incident keeps the title that it had.")
        values = {
            name: value
            for name, value in values.items()
            if name not in witnessed
            and not (name in persons and _only_repeats(stored, name, value))
        }
        if _holds_only_notes(revisions):
            persons -= {"narrative"}
    if "action_items" in persons & values.keys():  # one tick must not shut out the file's new items
        items = with_imported(stored.action_items, values["action_items"])
        said = earlier.said.get("action_items") if earlier else None
        if items != stored.action_items and said != incoming.source.said.get("action_items"):
            values["action_items"], persons = items, persons - {"action_items"}
    for name, value in list(values.items()):
        change = _change(name, getattr(stored, name), value)
        if reason := _reason_to_keep(name, stored, persons, earlier, incoming):
            result.kept.append(KeptField(**dict(change), reason=reason))
            del values[name]
        else:
            result.changes.append(change)
    plain = {name: value for name, value in values.items() if name not in theirs}
    confirms = stored.trigger and stored.trigger == incoming.incident.confirmed_trigger
    if "trigger" in values or confirms:
        plain["trigger_proposed_by"] = incoming.incident.trigger_proposed_by
    if "narrative" in plain:
        confirmed = {(f.kind, f.quote): f for f in stored.findings if f.confirmed}
        fresh = [f for f in incoming.incident.findings if (f.kind, f.quote) not in confirmed]
        plain["findings"] = [*confirmed.values(), *fresh]
    corrections = {name: value for name, value in values.items() if name in theirs}
    entry = entries.revised(entry, plain, "imported", author, log_digest=incoming.log_digest)
    entry = entries.revised(entry, corrections, "corrected", author, log_digest=incoming.log_digest)
    if notes and (stored.status, entry.incident.status) == ("open", "resolved"):
        write_up = (with_notes(entry.incident.narrative, notes) or "")[:MAX_TEXT]
        entry = entries.revised(entry, {"narrative": write_up}, "noted", author)
    result.incident = entry.incident
    return entry, result


def _only_repeats(stored: Incident, name: str, value: Any) -> bool:
    """Whether an imported root cause or list of remedies only reformats the stored one."""
    if name == "remedies":
        known = {
            (outcome, word)
            for one in stored.remedies
            for outcome in (one.outcome, "FAILED" if one.failed else "UNVERIFIED")
            for word in _words(f"{one.action} ({one.note or ''})")
        }
        return {(one.outcome, word) for one in value for word in _words(one.action)} <= known
    return name == "root_cause" and _words(value) == _words(stored.root_cause)


def _holds_only_notes(revisions: Sequence[Revision]) -> bool:
    """Whether an incident's write-up is just its timeline notes, copied in when it was closed."""
    edits = [r for r in revisions if any(change.field == "narrative" for change in r.changes)]
    kinds = [revision.kind for revision in edits if revision.kind != "noted"]
    return bool(edits) and kinds[-1:] != ["corrected"]


def _new_values(
    stored: Incident, incoming: IncomingRecord, blanking: frozenset[str]
) -> dict[str, Any]:
    """Return the imported incident's values that differ from the stored ones, by field.

    A blank value counts only for the fields in `blanking`.
    """
    values = {}
    for name in FIELDS:
        old, new = getattr(stored, name), getattr(incoming.incident, name)
        if name == "extra" and name not in blanking and len(old | new) <= MAX_ITEMS:
            new = old | new
        # A spreadsheet changes line ends, and release 0.1 did not mark where an item ended.
        is_csv = incoming.origin.export == "csv"
        as_exported = is_csv and (_words(old) == _words(new) or _was_cut(old, new))
        is_given = new is not None if name == "impact_minutes" else bool(new)
        if (is_given or name in blanking) and new != old and not as_exported:
            values[name] = new
    if incoming.incident.trigger_proposed_by and stored.trigger:
        values.pop("trigger", None)  # a proposal only fills a gap
    values.pop("trigger_proposed_by", None)  # it follows the trigger
    return values


def _reason_to_keep(
    name: str,
    stored: Incident,
    persons: frozenset[str],
    earlier: RecordSource | None,
    incoming: IncomingRecord,
) -> str | None:
    if name == "status" and stored.status == "retired":
        return "The record is retired."
    if name in persons or (name == "trigger" and "trigger_proposed_by" in persons):
        return "A person gave this."
    stale = incoming.incident.status == "open" and stored.status == "resolved"
    if name in _RESOLUTION and stale and "status" in persons:
        return "A person resolved it, and in this file it is still open."
    if name == "service" and incoming.origin.assumed_service and stored.service:
        return "The service given for the import is only for records that have none."
    said = incoming.source.said.get(name)
    if said and earlier and earlier.said.get(name) == said and getattr(stored, name):
        return "It has changed since this file last said this."
    return None


def _was_cut(stored: object, exported: object) -> bool:
    """Whether the exported value is just the stored one, cut at Excel's limit for a cell."""
    text = as_text(exported)
    start = " ".join(text.split()[:-1])
    return _EXCEL_CELL - 2_000 < len(text) <= _EXCEL_CELL + 20 and (
        len(as_text(stored)) > len(text) and " ".join(_words(stored)).startswith(start)
    )


def _words(value: object) -> list[str]:
    return as_text(value).split()


def _change(name: str, old: object, new: object) -> FieldChange:
    before, after = as_text(old), as_text(new)
    start = 0
    if max(len(before), len(after)) > _SHOWN:
        pairs = enumerate(zip(before, after, strict=False))
        same = next((at for at, (a, b) in pairs if a != b), min(len(before), len(after)))
        start = max(0, same - _CONTEXT)

    def cut(text: str) -> str:
        end = start + _SHOWN
        return "…" * bool(start) + text[start:end] + "…" * (len(text) > end)

    return FieldChange(field=name, before=cut(before), after=cut(after))
