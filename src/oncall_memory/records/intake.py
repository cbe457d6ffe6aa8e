"""What happens to a record on its way in and out: it is masked, digested and cut to size."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, JsonValue

from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import MAX_NAME, Incident, Observation, validate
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
    """A masked record, fit to store."""

    incident: Incident
    log_digest: str

    @property
    def remembered(self) -> Incident:
        """The record as memory knows it, with digested logs."""
        return self.incident.model_copy(update={"logs": self.log_digest})


@dataclass(frozen=True)
class RecordPatch:
    """A record of which only `fields` were sent."""

    admitted: MaskedRecord
    fields: frozenset[str]
    adds_remedies: bool

    @property
    def content(self) -> list[object]:
        """What was sent, for telling a retry from another request."""
        sent = self.admitted.incident.model_dump(mode="json", include={"id", *self.fields})
        return [sent, self.adds_remedies]


async def offloaded(size: int, work: Callable[..., Result], *arguments: object) -> Result:
    """Run `work` on `size` characters off the event loop. It must be a module's own function.

    A regular expression holds the interpreter's lock, so in a thread it would still stop every
    other request for seconds.
    """
    if size < _LARGE:
        return await asyncio.to_thread(work, *arguments)
    from anyio import to_process

    return await to_process.run_sync(work, *arguments, cancellable=True)


def size_of(value: object) -> int:
    """The characters of text in a JSON value or a record."""
    if isinstance(value, BaseModel | Mapping):
        value = list(dict(value).values())
    if isinstance(value, list):
        return sum(map(size_of, value))
    return len(value) if isinstance(value, str) else 0


def admit(incident: Incident) -> MaskedRecord:
    """CPU-bound on large logs, so call it through `offloaded`."""
    incident = masked(incident)
    return MaskedRecord(incident, digest_logs(incident.logs, REMEMBERED_LOG_TOKENS).text)


async def digest_of(logs: str) -> str:
    """Return the lines of masked logs that memory keeps."""
    return (await offloaded(len(logs), digest_logs, logs, REMEMBERED_LOG_TOKENS)).text


async def admit_patch(record: Mapping[str, Any]) -> RecordPatch:
    """Check and mask some fields of a record."""
    try:
        size = size_of(record)
    except RecursionError:  # which validation reports
        size = 0
    return await offloaded(size, _admit_patch, dict(record))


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
    """Ids that differ only in a masked part stay distinct."""
    if name is None or (safe := mask(name)) == name:
        return name
    return f"{safe[: MAX_NAME - 9]}-{_hash(name)[:8]}"


def masked_value(field: str, value: JsonValue) -> JsonValue:
    """One field's value, checked and masked as it would be in a record."""
    record = validate(Incident, {"id": "-", "title": "-", field: value})
    record = record.masked() if field == "findings" else masked(record)  # it has no write-up here
    result: JsonValue = record.model_dump(mode="json", include={field})[field]
    return result


def shortened(seen: Observation, log_tokens: int) -> Observation:
    """What was seen, already masked, with its logs digested for keeping."""
    return seen.model_copy(update={"logs": digest_logs(seen.logs, log_tokens).text})


def masked_and_shortened(seen: Observation, log_tokens: int) -> tuple[Observation, Observation]:
    """Masked before it is shortened: a cut could leave a secret unrecognisable."""
    safe = seen.masked()
    return safe, shortened(safe, log_tokens)


def abridged(incident: Incident) -> Incident:
    """With each long field cut to what a list or a diagnosis shows. The write-up stays whole."""
    long = {name for name in _LONG_FIELDS if not _fits(getattr(incident, name), _SHOWN)}
    if not long:
        return incident
    fields = incident.model_dump(mode="json", include=long)
    if len(fields.get("remedies", ())) > _SHOWN_ITEMS:
        fields["remedies"].sort(key=lambda remedy: remedy["outcome"] == "UNVERIFIED")
    cut = {name: clipped(value, _SHOWN) for name, value in fields.items()}
    short = validate(Incident, {"id": "-", "title": "-", **cut})
    return incident.model_copy(update={name: getattr(short, name) for name in long})


def clipped(value: Any, size: int) -> Any:
    """A JSON value of about `size` characters. A cut text ends in an ellipsis."""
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
    """Identifies a report by its words, so that what was kept about it can be found again."""
    return _hash([seen.title, seen.service, seen.description, seen.symptoms])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
