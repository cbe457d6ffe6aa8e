"""The cause categories of a history, and those that name no cause."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from oncall_memory.evaluation.replay.vocabulary import AREAS, BOILERPLATE
from oncall_memory.incidents import Incident, category_key, service_key
from oncall_memory.text import terms


def categories(incidents: Iterable[Incident]) -> dict[str, int]:
    """Each category in its commonest spelling, with its count, commonest first."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for incident in incidents:
        if incident.category and (key := category_key(incident.category)):
            spellings[key][incident.category] += 1
    counts = {max(sorted(seen), key=seen.__getitem__): seen.total() for seen in spellings.values()}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def service_keys(incidents: Iterable[Incident]) -> set[str | None]:
    return {service_key(incident.service) for incident in incidents} - {None}


def not_a_cause(category: str, services: Collection[str | None]) -> str | None:
    """A warning if the label says where an incident happened instead of why."""
    words = set(terms(category_key(category) or ""))
    if service_key(category) in services:
        kind = "the name of a service"
    elif words & AREAS and words <= AREAS | BOILERPLATE:
        kind = "an area"
    else:
        return None
    return (
        f"“{category}” is {kind}, not a cause: it can be guessed from the symptoms with no "
        "diagnosis. A cause category says why, such as expired_credential or bad_config."
    )


def category_warnings(incidents: Collection[Incident]) -> list[str]:
    services = service_keys(incidents)
    return [text for name in categories(incidents) if (text := not_a_cause(name, services))]
