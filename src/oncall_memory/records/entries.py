"""A record with its bookkeeping, and the rules by which it changes. Nothing here does I/O."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from oncall_memory.errors import ConflictError, InputError
from oncall_memory.records.combining import with_remedies
from oncall_memory.records.intake import MaskedRecord, RecordPatch
from oncall_memory.records.models import MAX_ITEMS, Incident
from oncall_memory.records.revisions import Kind, Revision, corrected_fields, differences

# A key of `extra`: the day on which a connector no longer found the record at its source.
MISSING_AT_SOURCE = "missing_at_source"

_TIME = "%Y-%m-%d %H:%M UTC"


@dataclass(frozen=True)
class Entry(MaskedRecord):
    """A stored incident, with its revision number and the fields that people have edited."""

    corrected: frozenset[str]
    revision: int
    created_at: datetime
    updated_at: datetime
    unsaved: tuple[Revision, ...] = ()  # empty when there is nothing to write


def created(
    record: MaskedRecord, kind: Kind, author: str | None, past: Sequence[Revision] = ()
) -> Entry:
    """Wrap a new incident as a ledger `Entry`, ready to save, with its first revision.

    `past` is the revision history of a record that is imported from an export.
    """
    history = tuple(past) or (Revision(number=1, at=datetime.now(UTC), kind=kind, author=author),)
    return Entry(
        record.incident,
        record.log_digest,
        corrected=corrected_fields(history),
        revision=len(history),
        created_at=history[0].at,
        updated_at=history[-1].at,
        unsaved=history,
    )


def revised(
    entry: Entry,
    values: dict[str, Any],
    kind: Kind,
    author: str | None,
    *,
    log_digest: str = "",
) -> Entry:
    """Return a stored incident with `values` applied, adding a revision if any differ.

    If `values` has new logs, pass their shortened form as `log_digest`.
    """
    incident = entry.incident.model_copy(update=values)
    incident = incident.with_findings(incident.findings)
    changes = differences(entry.incident, incident)
    if not changes:  # findings alone make no revision: nobody said anything new
        return replace(entry, incident=incident)
    revision = Revision(
        number=entry.revision + 1, at=datetime.now(UTC), kind=kind, author=author, changes=changes
    )
    return Entry(
        incident,
        log_digest if "logs" in values else entry.log_digest,
        corrected=entry.corrected | corrected_fields([revision]),
        revision=revision.number,
        created_at=entry.created_at,
        updated_at=revision.at,
        unsaved=(*entry.unsaved, revision),
    )


def overwritten(entry: Entry, sent: RecordPatch) -> list[str]:
    """List the stored incident's fields whose content a patch would replace or remove."""
    found = []
    for name, new in sorted(sent_values(entry, sent).items()):
        old = getattr(entry.incident, name)
        if name.startswith("trigger") and not entry.incident.confirmed_trigger:
            continue  # a proposal is nobody's word
        if name == "remedies":  # a verdict or a note may be added to one
            old, new = ([remedy.action.casefold() for remedy in side] for side in (old, new))
        if isinstance(old, dict):
            old, new = list(old.items()), list(new.items())
        lost = any(item not in new for item in old) if isinstance(old, list) else old != new
        if isinstance(old, str) and isinstance(new, str) and f"\n{old}\n" in f"\n{new}\n":
            continue  # lines were added to it
        if old and lost and (new or not name.endswith("_at")):
            found.append(name)
    return found


def expect(entry: Entry | None, revision: int | None) -> None:
    """Raise `ConflictError` if the incident is not at the expected `revision`.

    A missing incident counts as revision 0. A `revision` of None skips the check.
    """
    if revision is None or revision == (entry.revision if entry else 0):
        return
    if entry is None:
        raise ConflictError("This record no longer exists. Nothing was saved.")
    raise ConflictError(
        f"{entry.incident.id} is at revision {entry.revision}, not {revision}: it was last changed "
        f"at {entry.updated_at:%Y-%m-%d %H:%M} UTC. Nothing was saved; read it again first."
    )


def doubts(incident: Incident, known_ids: Container[str]) -> list[str]:
    """Return a warning for each likely mistake in an incident, such as a future date."""
    found = []
    start, end, link = incident.occurred_at, incident.resolved_at, incident.duplicate_of
    if start and end and end < start:
        found.append(f"It ends ({end:{_TIME}}) before it starts ({start:{_TIME}}).")
    tomorrow = datetime.now(UTC) + timedelta(days=1)  # room for a wrong time zone
    if start and start > tomorrow:
        found.append(f"It starts in the future ({start:{_TIME}}), so no diagnosis will use it.")
    elif end and end > tomorrow:
        found.append(f"It ends in the future ({end:{_TIME}}).")
    if link == incident.id:
        found.append("It is marked as a recurrence of itself.")
    elif link and link not in known_ids:
        found.append(f"It is marked as a recurrence of {link}, which is not in the ledger.")
    if since := incident.extra.get(MISSING_AT_SOURCE):
        found.append(f"Its source has not held it since {since}, so its link may be dead.")
    return found


def corrected(entry: Entry, sent: RecordPatch, author: str | None) -> Entry:
    """Return a stored incident with a person's correction applied as a new revision."""
    values = sent_values(entry, sent)
    kind: Kind = "remedy_added" if sent.adds_remedies and len(values) == 1 else "corrected"
    return revised(entry, values, kind, author, log_digest=sent.admitted.log_digest)


def sent_values(entry: Entry, sent: RecordPatch) -> dict[str, Any]:
    """Return, by field name, the values that a patch would give a stored incident."""
    values = {name: getattr(sent.admitted.incident, name) for name in sent.fields}
    if sent.adds_remedies:
        values["remedies"] = with_remedies(entry.incident.remedies, values["remedies"])
    if "trigger" in values:  # sending a trigger confirms it
        values.setdefault("trigger_proposed_by", None)
    if values.get("extra"):
        values["extra"] = entry.incident.extra | values["extra"]
    for name in ("remedies", "extra"):
        if len(values.get(name, ())) > MAX_ITEMS:
            raise InputError(f"{name}: a record holds at most {MAX_ITEMS:,}", field=name)
    return values


def touches_memory(entry: Entry) -> bool:
    """Whether an incident's unsaved revisions require an update of the Hindsight index."""
    earlier = (c.before for r in entry.unsaved for c in r.changes if c.field == "status")
    return "resolved" in (entry.incident.status, *earlier)
