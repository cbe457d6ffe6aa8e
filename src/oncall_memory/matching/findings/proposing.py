"""Adds to incidents the cause, fix and trigger that classifiers find in their postmortems."""

from collections.abc import Callable, Container
from functools import lru_cache

from oncall_memory.matching.findings.classifier import fitted_classifier
from oncall_memory.matching.findings.triggers import evidence, fitted_triggers
from oncall_memory.records.models import Finding, Incident

_MOST_AT_ONCE = 500  # records
_MOST_CHARACTERS_AT_ONCE = 2_000_000


@lru_cache(maxsize=512)  # an import reads its files twice: for the preview, and to store them
def find_in_write_up(write_up: str) -> tuple[Finding, ...]:
    """Find a postmortem's sentences that may state the cause, the fix and failed remedies."""
    return tuple(fitted_classifier().find(write_up))


def with_trigger(incident: Incident) -> Incident:
    """Guess an incident's trigger, such as a release, from its postmortem if none is set."""
    if incident.trigger or not incident.narrative:
        return incident
    told = evidence(incident.title, incident.narrative, fitted_classifier())
    trigger = fitted_triggers().propose(told)
    proposal = {"trigger": trigger, "trigger_proposed_by": "classifier"}
    return incident.model_copy(update=proposal) if trigger else incident


def with_proposals_if_few(
    incidents: list[Incident], exported: Container[str], progress: Callable[[int, int], None]
) -> list[Incident]:
    """Add guessed cause and fix sentences and triggers to incidents, if the import is small.

    A large import is returned unchanged and analysed later. Incidents whose ids are in `exported`
    came from this product's own export, and keep their trigger.
    """
    size = sum(len(incident.narrative or "") for incident in incidents)
    if not size or len(incidents) > _MOST_AT_ONCE or size > _MOST_CHARACTERS_AT_ONCE:
        return incidents
    read: list[Incident] = []
    for incident in incidents:
        progress(len(read), len(incidents))
        if incident.narrative and not incident.findings:
            incident = incident.with_findings(find_in_write_up(incident.narrative))
        read.append(incident if incident.id in exported else with_trigger(incident))
    return read
