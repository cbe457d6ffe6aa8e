"""A service for records that name none, from their tags and from names already known."""

import re
from collections.abc import Iterable, Sequence

from oncall_memory.incidents import MAX_NAME, Incident, service_key
from oncall_memory.integrations.importers.reading import ReadOptions

_SERVICE_TAG = re.compile(
    r"(?i)(?:service|svc|app|application|component|system|area|category)\s*(?:::?|[/=])\s*(\S.*)"
)
_WORD = re.compile(r"[^\W_]+(?:[._-][^\W_]+)*")  # whole, so `payments-api-v2` is one word
_LONGEST_NAME = 4  # words
_SEARCHED = 2_000  # characters of a description


def settle_services(
    incidents: Sequence[Incident], options: ReadOptions
) -> tuple[list[Incident], dict[str, str]]:
    """The records with the services that the user gave, and proposals for those still without."""
    names = [*options.known_services, *(i.service for i in incidents if i.service)]
    known = {service_key(name): name for name in reversed(names)}
    known.pop(None, None)
    settled, proposals = [], {}
    for incident in incidents:
        if incident.service is None:
            proposal = _propose(incident, known)
            accepted = proposal if options.accept_services else None
            if service := options.services.get(incident.id) or accepted or options.service:
                # The id stays, so importing again with another service makes no second record.
                incident = incident.model_copy(update={"service": service})
            elif proposal:
                proposals[incident.id] = proposal
        settled.append(incident)
    return settled, proposals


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
