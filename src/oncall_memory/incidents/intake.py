"""What happens to a record on its way into the ledger: it is masked and its logs are digested."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from oncall_memory.incidents.model import MAX_NAME, Incident, Observation, validate
from oncall_memory.masking import mask
from oncall_memory.text import REMEMBERED_LOG_TOKENS, digest_logs

_REFERENCES = ("id", "group", "duplicate_of")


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
    def fingerprint(self) -> str:
        sent = self.admitted.incident.model_dump(mode="json", include={"id", *self.fields})
        return _hash([sent, self.adds_remedies])


def admit(incident: Incident) -> MaskedRecord:
    """CPU-bound on large logs, so call it off the event loop."""
    incident = masked(incident)
    return MaskedRecord(incident, digest_logs(incident.logs, REMEMBERED_LOG_TOKENS).text)


def admit_partial(record: Mapping[str, Any]) -> RecordPatch:
    sent = {name: value for name, value in record.items() if name not in ("id", "status")}
    whole = validate(Incident, {"title": "untitled", **sent, "id": record.get("id")})
    admitted = admit(whole.with_findings([]))  # they are read from the write-up, never sent
    incident = admitted.incident
    fields = set(sent) & (Incident.model_fields.keys() - {"findings"})
    adds_remedies = bool(incident.remedies) and "remedies" not in fields
    if adds_remedies:
        fields.add("remedies")
    if incident.extra:
        fields.add("extra")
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
    record = masked(validate(Incident, {"id": "-", "title": "-", field: value}))
    result: JsonValue = record.model_dump(mode="json", include={field})[field]
    return result


def shortened(seen: Observation, log_tokens: int) -> Observation:
    """What was seen, already masked, with its logs digested for keeping."""
    return seen.model_copy(update={"logs": digest_logs(seen.logs, log_tokens).text})


def subject(seen: Observation) -> str:
    """Identifies a report by its words, so that what was kept about it can be found again."""
    return _hash([seen.title, seen.service, seen.description, seen.symptoms])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
