"""Masks, digests and shortens records on their way into the ledger and out of it."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import BaseModel, JsonValue

from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import (
    MAX_NAME,
    Incident,
    Observation,
    Remedy,
    validate,
    validate_fields,
)
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS, digest_logs

_REFERENCES = ("id", "group", "duplicate_of")
_LARGE = 1_000_000  # characters, from which work on a text is worth starting a process for
_SHOWN = 10_000  # characters of one field, in a list or a diagnosis
_SHOWN_ITEMS = 100
_SHORTEST_ITEM = 200
_LONG_FIELDS = (
    *("description", "symptoms", "source_url", "root_cause"),
    *("contributing_factors", "remedies", "tags"),
)

Result = TypeVar("Result")


@dataclass(frozen=True)
class MaskedRecord:
    """An incident that is ready to store: secrets masked, and a short digest of its logs."""

    incident: Incident
    log_digest: str

    @property
    def remembered(self) -> Incident:
        """The incident as it is indexed, with its logs replaced by their short digest."""
        return self.incident.model_copy(update={"logs": self.log_digest})


@dataclass(frozen=True)
class RecordPatch:
    """A partial update of an incident: new values, and the names of the fields to change."""

    admitted: MaskedRecord
    fields: frozenset[str]
    adds_remedies: bool

    @property
    def content(self) -> list[object]:
        """The patch's values as JSON, which are hashed to recognise a retried request."""
        sent = self.admitted.incident.model_dump(mode="json", include={"id", *self.fields})
        return [sent, self.adds_remedies]


async def offloaded(size: int, work: Callable[..., Result], *arguments: object) -> Result:
    """Run `work(*arguments)` in a thread, or in a process if `size`, in characters, is large.

    `work` must be a module-level function. A regular expression holds the GIL, so on a large text a
    thread would still block every other request for seconds.
    """
    if size < _LARGE:
        return await asyncio.to_thread(work, *arguments)
    from anyio import to_process

    return await to_process.run_sync(work, *arguments, cancellable=True)


def size_of(value: object) -> int:
    """Count the characters of text in a JSON value or a record."""
    if isinstance(value, BaseModel | Mapping):
        value = list(dict(value).values())
    if isinstance(value, list):
        return sum(map(size_of, value))
    return len(value) if isinstance(value, str) else 0


def admit(incident: Incident) -> MaskedRecord:
    """Prepare an incident for storage: mask its secrets and make a short digest of its logs.

    This is slow on large logs, so run it through `offloaded`.
    """
    incident = masked(incident)
    return MaskedRecord(incident, digest_logs(incident.logs, REMEMBERED_LOG_TOKENS).text)


async def digest_of(logs: str) -> str:
    """Shorten logs, whose secrets are already masked, to the lines that get indexed."""
    return (await offloaded(len(logs), digest_logs, logs, REMEMBERED_LOG_TOKENS)).text


async def admit_patch(record: Mapping[str, Any]) -> RecordPatch:
    """Validate submitted incident fields and mask their secrets, off the event loop."""
    try:
        size = size_of(record)
    except RecursionError:  # which validation reports
        size = 0
    return await offloaded(size, _admit_patch, dict(record))


async def admit_remedies(remedies: Sequence[Remedy]) -> RecordPatch:
    """Validate remedies, mask their secrets, and return a patch that adds them to a record."""
    return replace(await admit_patch({"remedies": list(remedies)}), adds_remedies=True)


def _admit_patch(record: Mapping[str, Any]) -> RecordPatch:
    sent = {name: value for name, value in record.items() if name not in ("id", "status")}
    whole = validate(Incident, {"title": "untitled", **sent, "id": record.get("id")})
    admitted = admit(whole.with_findings([]))  # they are read from the write-up, never sent
    incident = admitted.incident
    fields = set(sent) & (Incident.model_fields.keys() - {"findings"})
    adds_remedies = bool(incident.remedies) and "remedies" not in fields
    if adds_remedies:
        fields.add("remedies")
    fields |= {name for name in ("extra", "rulings") if getattr(incident, name)}
    return RecordPatch(admitted, frozenset(fields), adds_remedies)


def masked(incident: Incident) -> Incident:
    """Return the incident with secrets masked, also in its id and references to other ids."""
    safe = incident.masked()
    safe = safe.with_findings(safe.findings)  # a quote cut from a secret must not outlive it
    if safe == incident:
        return incident
    record = dict(safe) | {name: masked_id(getattr(incident, name)) for name in _REFERENCES}
    # A hash of the unmasked content would let someone test guesses at the secret.
    if incident.id == validate(Incident, dict(incident) | {"id": ""}).id:
        record["id"] = ""
    return validate(Incident, record)  # a mask can be longer than what it hides


def masked_id(name: str | None) -> str | None:
    """Mask any secret in an id, and if so append a hash to keep different ids distinct."""
    if name is None or (safe := mask(name)) == name:
        return name
    return f"{safe[: MAX_NAME - 9]}-{_hash(name)[:8]}"


def masked_value(field: str, value: JsonValue) -> JsonValue:
    """Validate the value of one incident field, and return it with secrets masked."""
    record = validate_fields({field: value})
    record = record.masked() if field == "findings" else masked(record)  # it has no write-up here
    result: JsonValue = record.model_dump(mode="json", include={field})[field]
    return result


def shortened(seen: Observation, log_tokens: int) -> Observation:
    """Return an incident report with its logs cut to a digest of at most `log_tokens`."""
    return seen.model_copy(update={"logs": digest_logs(seen.logs, log_tokens).text})


def masked_and_shortened(seen: Observation, log_tokens: int) -> tuple[Observation, Observation]:
    """Mask an incident report's secrets, and return it with full logs and with short logs.

    Masking comes first, since shortening could leave a secret unrecognisable.
    """
    safe = seen.masked()
    return safe, shortened(safe, log_tokens)


def abridged(incident: Incident) -> Incident:
    """Return an incident with its long fields, except the write-up, truncated for display."""
    long = {name for name in _LONG_FIELDS if not _fits(getattr(incident, name), _SHOWN)}
    if not long:
        return incident
    fields = incident.model_dump(mode="json", include=long)
    if len(fields.get("remedies", ())) > _SHOWN_ITEMS:
        fields["remedies"].sort(key=lambda remedy: remedy["outcome"] == "UNVERIFIED")
    cut = {name: clipped(value, _SHOWN) for name, value in fields.items()}
    short = validate_fields(cut)
    return incident.model_copy(update={name: getattr(short, name) for name in long})


def clipped(value: Any, size: int) -> Any:
    """Cut a JSON value to about `size` characters. A text that was cut ends in an ellipsis."""
    if _fits(value, size):
        return value
    if isinstance(value, str):
        return f"{value[: size - 1]}…"
    if isinstance(value, dict):
        return dict(zip(value, clipped(list(value.values()), size), strict=False))
    items = value[:_SHOWN_ITEMS]
    share = size if size_of(items) <= size else max(size // len(items), _SHORTEST_ITEM)
    return [clipped(item, share) for item in items]


def _fits(value: object, size: int) -> bool:
    return size_of(value) <= size and not (isinstance(value, list) and len(value) > _SHOWN_ITEMS)


def subject(seen: Observation) -> str:
    """Hash an incident report's text, to make the key for its saved diagnoses and feedback."""
    return _hash([seen.title, seen.service, seen.description, seen.symptoms])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
