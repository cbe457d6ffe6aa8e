"""A service for records that name none, from their tags and from names already known."""

from dataclasses import replace
from pathlib import PurePath

from oncall_memory.imports.batch import ImportBatch
from oncall_memory.matching.services import ServiceGuesser
from oncall_memory.records.intake import masked_id


def settle_services(batch: ImportBatch) -> dict[str, str]:
    """Give the records the services that the user chose. Returns the proposals, by id."""
    options, incidents = batch.options, list(batch.incidents.values())
    names = [*options.known_services, *(i.service for i in incidents if i.service)]
    guesser = ServiceGuesser(names, incidents)
    proposals = {}
    for incident in (incident for incident in incidents if incident.service is None):
        id = incident.id
        folder = PurePath(batch.origins[id].file).parent.name
        proposal = next(iter(guesser.propose(incident, folder)), None)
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
