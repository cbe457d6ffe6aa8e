"""A service for records that name none, from their tags and from names already known."""

import re
from collections.abc import Iterable
from dataclasses import replace

from oncall_memory.imports.batch import ImportBatch
from oncall_memory.records.intake import masked_id
from oncall_memory.records.models import MAX_NAME, Incident
from oncall_memory.records.names import service_key

_SERVICE_TAG = re.compile(
    r"(?i)(?:service|svc|app|application|component|system|area|category)\s*(?:::?|[/=])\s*(\S.*)"
)
_WORD = re.compile(r"[^\W_]+(?:[._-][^\W_]+)*")  # whole, so `payments-api-v2` is one word
_LONGEST_NAME = 4  # words
_SEARCHED = 2_000  # characters of a description


def settle_services(batch: ImportBatch) -> dict[str, str]:
    """Give the records the services that the user chose. Returns the proposals, by id."""
    options, incidents = batch.options, list(batch.incidents.values())
    names = [*options.known_services, *(i.service for i in incidents if i.service)]
    known = {service_key(name): name for name in reversed(names)}
    known.pop(None, None)
    proposals = {}
    for incident in (incident for incident in incidents if incident.service is None):
        id, proposal = incident.id, _propose(incident, known)
        accepted = proposal if options.accept_services else None
        # A preview shows ids masked.
        confirmed = options.services and options.services.get(masked_id(id) or "")
        if service := confirmed or accepted or options.service:
            # The id stays, so importing again with another service makes no second record.
            batch.incidents[id] = incident.model_copy(update={"service": service})
            batch.origins[id] = replace(batch.origins[id], assumed_service=not confirmed)
        if proposal and service in (None, accepted):
            proposals[id] = proposal
    return proposals


def _propose(incident: Incident, known: dict[str | None, str]) -> str | None:
    for tag in incident.tags:
        if (named := _SERVICE_TAG.fullmatch(tag)) and len(named[1]) <= MAX_NAME:
            return known.get(service_key(named[1]), named[1])
    if not known:
        return None
    seen = " ".join([incident.description, *incident.symptoms])[:_SEARCHED]
    for phrases in (incident.tags, _phrases(incident.title), _phrases(seen)):
        if name := next((known[k] for k in map(service_key, phrases) if k in known), None):
            return name
    return None


def _phrases(text: str) -> Iterable[str]:
    """From the start of the text, the longer first."""
    words = _WORD.findall(text)
    for start in range(len(words)):
        for length in range(_LONGEST_NAME, 0, -1):
            yield " ".join(words[start : start + length])
